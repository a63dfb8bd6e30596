"""FRAP's adaptive weights on a diffusers SD1.x pipeline, with no ComfyUI. See docs/core.md."""

from contextlib import ExitStack
from typing import Any

import torch

from frap_core.attention import Layers
from frap_core.maps import WordMaps
from frap_core.objective import Objective
from frap_core.prompt import read
from frap_core.settings import PRESETS, Settings
from frap_core.weights import TokenWeights, keys_only_gradient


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
    weights = TokenWeights(layout, prompt, empty, settings, steps)
    objective = Objective(WordMaps(layout, unet.device), settings)

    # The five cross-attention layers at a quarter of the latent's side, in the order they run.
    blocks = [*unet.down_blocks[2].attentions, *unet.up_blocks[1].attentions]
    layers = [block.transformer_blocks[0].attn2 for block in blocks]
    size = -(-latent.shape[2] // 4), -(-latent.shape[3] // 4)
    directions = torch.stack([layer.to_k(weights.direction.to(unet.dtype)) for layer in layers])

    scheduler.set_timesteps(steps, device=unet.device)
    latent = latent * scheduler.init_noise_sigma
    queries: list[torch.Tensor] = []
    with ExitStack() as hooks:
        for layer in layers:  # row 0 is the empty prompt's, and row 1 the prompt's
            keep = layer.to_q.register_forward_hook(lambda _, __, q: queries.append(q[1:]))
            hooks.enter_context(keep)
        for t in scheduler.timesteps:
            adapting = layout.subjects and t > 999 * (1 - settings.weights_until)
            embedding = weights.embed() if adapting else prompt
            queries.clear()
            both = scheduler.scale_model_input(torch.cat([latent, latent]), t)
            plain, wanted = unet(both, t, torch.cat([empty, embedding])).sample.chunk(2)
            latent = scheduler.step(plain + cfg * (wanted - plain), t, latent).prev_sample
            if adapting:
                keys = torch.stack([layer.to_k(embedding) for layer in layers])
                seen = Layers(torch.stack(queries), keys, layers[0].heads, size)
                weights.update(keys_only_gradient(objective, [seen], [directions])[1])
    return latent
