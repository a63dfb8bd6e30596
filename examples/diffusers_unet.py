"""FRAP's places on a diffusers SD1.x pipeline, with no ComfyUI. See docs/core.md."""

from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention

from frap_core.attention import Layers, mean_attention
from frap_core.bias import Bias, widened
from frap_core.claims import Claims
from frap_core.maps import WordMaps
from frap_core.placing import Places
from frap_core.prompt import read
from frap_core.settings import PRESETS, Settings


class PlacingProcessor:
    """Cross-attention that keeps each layer's queries and keys, and adds `bias` to its logits.
    Row 0 of the batch is the empty prompt's, and row 1 the prompt's."""

    def __init__(self, latent: torch.Tensor) -> None:
        sizes = [[-(-side // 2**n) for side in latent.shape[2:]] for n in range(4)]
        self.sizes = {height * width: (height, width) for height, width in sizes}
        self.bias: Bias | None = None
        self.seen: dict[Any, Layers] = {}

    def __call__(self, attn: Any, pixels: Any, encoder_hidden_states: Any, **_: Any) -> Any:
        text, size = encoder_hidden_states, self.sizes[pixels.shape[1]]
        q, k, v = attn.to_q(pixels), attn.to_k(text), attn.to_v(text)
        self.seen[attn] = Layers(q[None, 1:], k[None, 1:], attn.heads, size)
        q, k, v = (t.unflatten(2, (attn.heads, -1)).transpose(1, 2) for t in (q, k, v))
        width = v.shape[-1]
        if self.bias:
            by_key = torch.stack([0 * self.bias.tokens.T, self.bias.tokens.T])
            q, k, v = widened(q, k, v, self.bias.by_pixel(1, *size), by_key)
        output = scaled_dot_product_attention(q, k, v)[..., :width]
        return attn.to_out[0](output.transpose(1, 2).flatten(2))


@torch.no_grad()
def sample(
    pipe: Any,
    text: str,
    latent: torch.Tensor,
    objects: str = "",
    steps: int = 50,
    cfg: float = 7.5,
    settings: Settings = PRESETS["fast"],
) -> torch.Tensor:
    """Denoise `latent` (1, 4, h, w), which is unit noise, with an empty negative prompt."""
    unet, scheduler = pipe.unet, pipe.scheduler
    ids = pipe.tokenizer(text, padding="max_length", truncation=True).input_ids
    layout = read(text, pipe.tokenizer.convert_ids_to_tokens(ids), objects).layout
    prompt, empty = pipe.encode_prompt(text, unet.device, 1, do_classifier_free_guidance=True)
    words = WordMaps(layout, unet.device)
    places, found = Places(words, settings), None

    # The five cross-attention layers at a quarter of the latent's side.
    blocks = [*unet.down_blocks[2].attentions, *unet.up_blocks[1].attentions]
    layers = [block.transformer_blocks[0].attn2 for block in blocks]
    processor, own = PlacingProcessor(latent), unet.attn_processors
    unet.set_attn_processor({name: processor if "attn2" in name else own[name] for name in own})

    scheduler.set_timesteps(steps, device=unet.device)
    latent = latent * scheduler.init_noise_sigma
    try:
        for t in scheduler.timesteps:
            placing = places.acts and t > 999 * (1 - settings.weights_until)
            processor.bias = places.bias(found) if placing else None
            both = scheduler.scale_model_input(torch.cat([latent, latent]), t)
            plain, wanted = unet(both, t, torch.cat([empty, prompt])).sample.chunk(2)
            latent = scheduler.step(plain + cfg * (wanted - plain), t, latent).prev_sample
            if placing:
                maps = torch.stack([words.raw(mean_attention([processor.seen[a]])) for a in layers])
                found = places.find(Claims(maps[:, :, None], words.objects), found)
    finally:
        unet.set_attn_processor(own)
    return latent
