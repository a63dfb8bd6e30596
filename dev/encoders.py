"""The transformers' text encoders: ComfyUI's own classes, narrowed and filled from a seed."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

import torch

from . import host, vocabularies
from .models import fill

if TYPE_CHECKING:
    from comfy.sd import CLIP

WIDTH = 32
"""The channels of each encoder."""
TAPS = [1, 2, 3]
"""The layers that are read, by an encoder that joins several."""


@dataclass(frozen=True)
class Encoder:
    """Names in a module of `comfy.text_encoders`."""

    module: str
    tokenizer: str
    factory: str
    width: int = WIDTH
    """The channels of the embedding."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    vocabulary: Callable[[], bytes] | None = None


_JOINED = len(TAPS) * WIDTH
ENCODERS = {
    "flux": Encoder("flux", "FluxTokenizer", "flux_clip"),
    "t5": Encoder("pixart_t5", "PixArtTokenizer", "pixart_te"),
    "ltxv": Encoder("lt", "LTXVT5Tokenizer", "ltxv_te"),
    "sd3": Encoder("sd3_clip", "SD3Tokenizer", "sd3_clip", 4096),
    "umt5": Encoder("wan", "WanT5Tokenizer", "te", vocabulary=vocabularies.umt5),
    "gemma2": Encoder(
        "lumina2", "LuminaTokenizer", "te", vocabulary=lambda: vocabularies.gemma(107)
    ),
    "gemma3": Encoder(
        "lumina2",
        "NTokenizer",
        "te",
        arguments={"model_type": "gemma3_4b"},
        vocabulary=lambda: vocabularies.gemma(106),
    ),
    "mistral": Encoder("flux", "Flux2Tokenizer", "flux2_te", _JOINED, {}, vocabularies.mistral),
    "klein": Encoder("flux", "KleinTokenizer", "klein_te", _JOINED),
    "klein9b": Encoder("flux", "KleinTokenizer8B", "klein_te", _JOINED, {"model_type": "qwen3_8b"}),
    "qwen": Encoder("qwen_image", "QwenImageTokenizer", "te"),
    "zimage": Encoder("z_image", "ZImageTokenizer", "te"),
    "krea2": Encoder("krea2", "Krea2Tokenizer", "te", _JOINED),
    "anima": Encoder("anima", "AnimaTokenizer", "te"),
    "h3": Encoder("minimax", "MiniMaxH3Tokenizer", "te"),
}
_LANGUAGE_MODELS = (
    *("gemma2_2b", "gemma3_4b", "mistral3_24b", "qwen25_7b"),
    *("qwen3_06b", "qwen3_4b", "qwen3_8b", "qwen3vl_4b", "qwen3vl_32b"),
)


def _shapes(encoder: Encoder) -> dict[str, Any]:
    """The options that narrow each of ComfyUI's encoders."""
    wide = {"hidden_size": WIDTH, "intermediate_size": 2 * WIDTH}
    clip = wide | {"projection_dim": WIDTH, "num_attention_heads": 2, "num_hidden_layers": 3}
    t5 = {"d_model": WIDTH, "d_ff": 2 * WIDTH, "d_kv": 16, "num_heads": 2, "num_layers": 3}
    llama = wide | {"num_attention_heads": 1, "num_key_value_heads": 1, "num_hidden_layers": 4}
    small = {"vocab_size": 1024} if encoder.vocabulary else {}
    shapes = {"clip_l": clip, "clip_g": clip, "t5xxl": t5, "umt5xxl": t5 | small}
    shapes |= dict.fromkeys(_LANGUAGE_MODELS, llama | small)
    return {f"{name}_model_config": shape for name, shape in shapes.items()}


def _module(name: str) -> ModuleType:
    host.start()
    return importlib.import_module(f"comfy.text_encoders.{name}")


def available(name: str) -> bool:
    """Whether this ComfyUI has the encoder."""
    encoder = ENCODERS[name]
    exists = (host.comfyui_dir() / "comfy" / "text_encoders" / f"{encoder.module}.py").exists()
    return exists and hasattr(_module(encoder.module), encoder.tokenizer)


@functools.cache
def _tokenizer(name: str, embeddings: str | None) -> Any:
    """Loading a vocabulary costs more than all the rest, and a tokenizer has no state."""
    encoder = ENCODERS[name]
    made = encoder.vocabulary and encoder.vocabulary()
    stored = made and torch.frombuffer(bytearray(made), dtype=torch.uint8)
    data: dict[str, Any] = {"spiece_model": stored, "tekken_model": stored}
    if name == "mistral" and not hasattr(_module("flux"), "from_tekken_json"):
        data["mistral3_24b_tokenizer_class"] = _older_mistral
    return getattr(_module(encoder.module), encoder.tokenizer)(embeddings, data)


def _older_mistral(**_: object) -> Any:
    """ComfyUI 0.3.75's Mistral3Tokenizer, around a vocabulary that it need not convert."""
    from comfy.sd1_clip import SDTokenizer

    ready = SimpleNamespace(from_pretrained=lambda _: vocabularies.mistral_tokenizer())
    padding = {"pad_token": 11, "pad_left": True, "pad_to_max_length": False}
    return SDTokenizer(
        "",
        10**8,
        embedding_key="mistral3_24b",
        tokenizer_class=ready,
        has_end_token=False,
        **padding,
    )


def random_encoder(name: str, seed: int = 0, embeddings: str | None = None, **parts: Any) -> CLIP:
    """The CLIP of a row of ENCODERS. `parts` go to ComfyUI's factory: `t5=False` for SD3."""
    encoder = ENCODERS[name]
    stock = getattr(_module(encoder.module), encoder.factory)(**{**encoder.arguments, **parts})
    from comfy import sd, supported_models_base

    def narrowed(**options: Any) -> Any:
        model = stock(**options)
        for part in model.children():
            _narrow(part)
        if name == "sd3" and model.t5xxl is not None:  # ComfyUI pads SD3's CLIP to T5's real width
            model.t5xxl.transformer.encoder.final_layer_norm.register_forward_hook(
                lambda _, __, out: torch.nn.functional.pad(out, (0, encoder.width - WIDTH))
            )
        return model

    target = supported_models_base.ClipTarget(lambda **_: _tokenizer(name, embeddings), narrowed)
    with torch.inference_mode():
        clip = sd.CLIP(target, model_options=_shapes(encoder) | {"dtype": torch.float32})
        fill(clip.cond_stage_model, seed)
        for key, weight in clip.cond_stage_model.named_parameters():
            if key.endswith(("shared.weight", "embed_tokens.weight")):
                weight.mul_(WIDTH**0.5)  # unit size, so that a token still shows in the output
    return clip


def _narrow(part: Any) -> None:
    """What no option reaches: the layers that are read, and the tower that reads pictures."""
    if isinstance(part.layer, list):
        part.layer, part.options_default = TAPS, (TAPS, *part.options_default[1:])
    if (visual := getattr(part.transformer, "visual", None)) is None:
        return
    made = {"dtype": torch.float32, "ops": part.operations}
    shape = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_heads": 2}
    if hasattr(visual, "deepstack_visual_indexes"):
        shape |= {"depth": 1, "out_hidden_size": WIDTH}
        config = (
            _module("qwen3vl").QWEN3VL_VISION_COMMON | shape | {"deepstack_visual_indexes": [0]}
        )
        part.transformer.visual = type(visual)(config, **made)
    else:
        part.transformer.visual = type(visual)(
            output_hidden_size=WIDTH, num_layers=1, **shape, **made
        )
