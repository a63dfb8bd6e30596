"""Each transformer's `unet_config` at a given size."""

from __future__ import annotations

from typing import Any, NamedTuple

from .encoders import TAPS, WIDTH

Config = dict[str, Any]


class Size(NamedTuple):
    width: int
    heads: int
    depth: int
    text: int
    """The channels of the text encoder's embedding."""

    @property
    def head(self) -> int:
        return self.width // self.heads

    @property
    def axes(self) -> list[int]:
        """A head's channels, shared among the rotations for time, height and width."""
        side = self.head // 16 * 6
        return [self.head - 2 * side, side, side]


def flux(size: Size) -> Config:
    """The first half of the blocks are double, and the rest single."""
    from comfy.ldm.flux.model import FluxParams  # older hosts' has fewer fields

    return {
        "in_channels": 16,
        "out_channels": 16,
        "vec_in_dim": WIDTH,
        "context_in_dim": size.text,
        "hidden_size": size.width,
        "mlp_ratio": 4.0,
        "num_heads": size.heads,
        "depth": (size.depth + 1) // 2,
        "depth_single_blocks": size.depth // 2,
        "axes_dim": size.axes,
        "theta": 10000,
        "patch_size": 2,
        "qkv_bias": True,
    } | ({"txt_ids_dims": []} if "txt_ids_dims" in FluxParams.__dataclass_fields__ else {})


def flux2(size: Size) -> Config:
    config = flux(size)
    return config | {
        "in_channels": 128,
        "out_channels": 128,
        "patch_size": 1,
        "mlp_ratio": 3.0,
        "axes_dim": [size.head // 4] * 4,
        **({"txt_ids_dims": [3]} if "txt_ids_dims" in config else {}),
        "global_modulation": True,
        "mlp_silu_act": True,
        "qkv_bias": False,
        "ops_bias": False,
        "guidance_embed": True,
        "vec_in_dim": None,
        "default_ref_method": "index",
        "ref_index_scale": 10.0,
    }


def klein(size: Size) -> Config:
    return flux2(size) | {"guidance_embed": False}


def chroma(size: Size) -> Config:
    from comfy.ldm.chroma.model import ChromaParams

    config = flux(size) | {
        "in_channels": 64,
        "out_channels": 64,
        "in_dim": 64,
        "out_dim": size.width,
        "hidden_dim": 64,
        "n_layers": 1,
    }
    fields = ChromaParams.__dataclass_fields__  # older hosts have fewer
    return {key: value for key, value in config.items() if key in fields}


def sd3(size: Size) -> Config:
    """SD3's heads always have 64 channels. Its first block also has 3.5's self-attention."""
    text = {"in_features": size.text, "out_features": size.width}
    return {
        "depth": size.width // 64,
        "num_blocks": size.depth,
        "patch_size": 2,
        "input_size": None,
        "adm_in_channels": 2 * WIDTH,
        "pos_embed_max_size": 96,
        "num_patches": 96 * 96,
        "qk_norm": "rms",
        "x_block_self_attn_layers": [0],
        "context_embedder_config": {"target": "torch.nn.Linear", "params": text},
    }


def qwen(size: Size) -> Config:
    return {
        "num_layers": size.depth,
        "attention_head_dim": size.head,
        "num_attention_heads": size.heads,
        "joint_attention_dim": size.text,
        "axes_dims_rope": size.axes,
    }


def lumina2(size: Size) -> Config:
    return {
        "patch_size": 2,
        "in_channels": 16,
        "dim": size.width,
        "cap_feat_dim": size.text,
        "n_layers": size.depth,
        "n_heads": size.heads,
        "n_kv_heads": max(size.heads // 3, 1),
        "qk_norm": True,
        "axes_dims": size.axes,
        "axes_lens": [300, 512, 512],
        "multiple_of": 16,
        "ffn_dim_multiplier": 4.0,
    }


def zimage(size: Size) -> Config:
    return lumina2(size) | {
        "n_kv_heads": size.heads,
        "ffn_dim_multiplier": 8 / 3,
        "z_image_modulation": True,
        "time_scale": 1000.0,
        "pad_tokens_multiple": 32,
        "rope_theta": 256.0,
    }


def krea2(size: Size) -> Config:
    return {
        "features": size.width,
        "heads": size.heads,
        "kvheads": max(size.heads // 4, 1),
        "layers": size.depth,
        "tdim": 32,
        "txtdim": WIDTH,
        "txtlayers": len(TAPS),
        "txtheads": 2,
        "txtkvheads": 2,
    }


def wan(size: Size) -> Config:
    return {
        "dim": size.width,
        "ffn_dim": 4 * size.width,
        "num_heads": size.heads,
        "num_layers": size.depth,
        "text_dim": size.text,
        "freq_dim": 32,
    }


def wan5b(size: Size) -> Config:
    return wan(size) | {"in_dim": 48}


def anima(size: Size) -> Config:
    return {
        "max_img_h": 240,
        "max_img_w": 240,
        "max_frames": 128,
        "in_channels": 16,
        "out_channels": 16,
        "patch_spatial": 2,
        "patch_temporal": 1,
        "model_channels": size.width,
        "num_blocks": size.depth,
        "num_heads": size.heads,
        "pos_emb_cls": "rope3d",
        "crossattn_emb_channels": size.text,
        "use_adaln_lora": True,
        "adaln_lora_dim": 16,
        "rope_enable_fps_modulation": False,
    }


def pixart(size: Size) -> Config:
    return {
        "hidden_size": size.width,
        "depth": size.depth,
        "num_heads": size.heads,
        "caption_channels": size.text,
        "micro_condition": False,
        "pe_interpolation": 1,
    }


def ltxv(size: Size) -> Config:
    return {
        "cross_attention_dim": size.width,
        "attention_head_dim": size.head,
        "num_attention_heads": size.heads,
        "caption_channels": size.text,
        "num_layers": size.depth,
    }


def h3(size: Size) -> Config:
    return {
        "hidden_size": size.width,
        "num_layers": size.depth,
        "num_attention_heads": size.heads,
        "attention_head_dim": size.head,
        "ffn_hidden_size": size.width,
        "text_dim": size.text,
        "time_embed_hidden_size": 64,
        "time_embed_dim": 32,
        "rope_inv_freq_len": 4,
    }
