"""Train one of the world's models: `python -m dev.world.train NAME FOLDER`. A rerun continues."""

from __future__ import annotations

import argparse
import copy
import dataclasses
import random
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from dev.shapes import codec
from dev.training import Plan, fit, trainable

from . import model, pictures, scenes

if TYPE_CHECKING:
    from comfy.model_base import BaseModel
    from comfy.sd1_clip import SDTokenizer

# The UNets stop early: longer training removes the faults that they are there to show.
PLANS = {
    "clip": Plan(steps=700, cooldown=400, rate=1e-2),
    "world": Plan(steps=2000, cooldown=1, rate=5e-3),
    "world_held_out": Plan(steps=2000, cooldown=1, rate=5e-3, seed=1),
    "flux": Plan(steps=7000, cooldown=2500, rate=5e-3),
}
BATCH = 32
CAPTIONS = 6144
MIX = [*scenes.KINDS, "three", "three", "four", "plural", "worn"]
UNCAPTIONED = 0.1  # of a UNet's pictures, for classifier-free guidance

SETTLING, SPREAD = 1.7, 0.7  # the log-normal of noise over ink at which a scene is decided
ANY_LEVEL = 0.15  # of pictures take their noise level evenly from the whole schedule
NEIGHBOURS = ((-1, 0), (1, 0), (0, -1), (0, 1))
MEMORY = 0.7  # of each word, in the next token's embedding


def captions(seed: int) -> list[scenes.Scene]:
    rng = random.Random(f"training {seed}")
    return [scenes.KINDS[rng.choice(MIX)](rng) for _ in range(CAPTIONS)]


def token_ids(tokenizer: SDTokenizer, texts: list[str]) -> list[list[int]]:
    rows = (tokenizer.tokenize_with_weights(text)[0] for text in texts)
    return [[token for token, _ in row] for row in rows]


def encode(name: str, texts: list[str]) -> Tensor:
    """What CLIP Text Encode gives, in batches. -> (text, token, width)."""
    clip, part = (model.load_t5(), "t5xxl") if name == "flux" else (model.load_clip(), "clip_l")
    distinct = {text: i for i, text in enumerate(dict.fromkeys(texts))}
    ids = token_ids(getattr(clip.tokenizer, part), list(distinct))
    with torch.inference_mode():
        encoder = getattr(clip.cond_stage_model, part)
        parts = [encoder.encode(ids[at : at + 32])[0] for at in range(0, len(ids), 32)]
    return torch.cat(parts).cpu()[[distinct[text] for text in texts]]


def train_clip(plan: Plan, folder: Path) -> None:
    """Teach each token to recall the words before it, the nearest best. No picture is seen."""
    clip = model.untrained_clip()
    from comfy.ldm.modules.attention import attention_pytorch as attention

    text_model = copy.deepcopy(clip.cond_stage_model.clip_l.transformer.text_model).cpu()
    text_model.requires_grad_(False).encoder.requires_grad_()
    ids = torch.tensor(token_ids(clip.tokenizer.clip_l, [s.text for s in captions(plan.seed)]))
    _, words = ids.unique(return_inverse=True)
    codes = nn.init.orthogonal_(torch.empty(int(words.max()) + 1, model.TEXT_WIDTH))
    back = torch.arange(77)[:, None] - torch.arange(77)
    recall, causal = torch.where(back >= 0, MEMORY**back, 0), torch.where(back >= 0, 0, -torch.inf)

    def loss_at(step: int) -> Tensor:
        chosen, length = torch.randint(CAPTIONS, (BATCH,)), 77 if step % 4 == 0 else 24
        wanted = nn.functional.layer_norm(recall @ codes[words[chosen]], [model.TEXT_WIDTH])
        x = text_model.embeddings(ids[chosen])[:, :length]
        for layer in text_model.encoder.layers:  # the layer's own sums are in place
            x = x + layer.self_attn(layer.layer_norm1(x), causal[:length, :length], attention)
            x = x + layer.mlp(layer.layer_norm2(x))
        return (text_model.final_layer_norm(x) - wanted[:, :length]).square().mean()

    fit(text_model.encoder, loss_at, plan, folder)


def noise_levels(base: BaseModel, flow: bool) -> tuple[Tensor, Tensor]:
    """A batch of sigmas, mostly those at which a scene is decided, and each one's weight."""
    table = base.model_sampling.sigmas
    ink = codec.GAIN * base.latent_format.scale_factor
    levels = (table / (1 - table) if flow else table) / ink
    quantiles = (torch.arange(BATCH) + torch.rand(BATCH).clamp(1e-3, 1 - 1e-3)) / BATCH
    wanted = SETTLING * (SPREAD * torch.special.ndtri(quantiles)).exp()
    index = torch.searchsorted(levels, wanted).clamp(max=len(table) - 1)
    index = index.where(torch.rand(BATCH) > ANY_LEVEL, torch.randint(len(table), (BATCH,)))
    return table[index], (1 + 0.5 / levels[index].clamp(min=0.02) ** 2) / ink**2


def train_denoiser(name: str, plan: Plan, folder: Path) -> None:
    flow = name == "flux"
    base = (model.untrained_flux if flow else model.untrained_unet)(plan.seed).model
    network, sampling = trainable(base.diffusion_model), base.model_sampling
    if flow:
        _prepare_flux(network)
    asked, cache = captions(plan.seed), folder / "contexts.pt"
    if not cache.exists():
        folder.mkdir(parents=True, exist_ok=True)
        torch.save(encode(name, [scene.text for scene in asked] + [""]), cache)
    contexts = torch.load(cache)
    forward = torch.compile(network._forward, dynamic=False)  # type: ignore[arg-type]

    def loss_at(step: int) -> Tensor:
        rng = random.Random(plan.seed << 24 | step)
        chosen = rng.sample(range(CAPTIONS), BATCH)
        drawn = [
            pictures.draw(pictures.arrange(asked[i], rng), asked[i].background) for i in chosen
        ]
        clean = base.process_latent_in(codec.to_latent(torch.from_numpy(np.stack(drawn))))
        text = contexts[[i if flow or rng.random() > UNCAPTIONED else -1 for i in chosen]]
        sigma, weight = noise_levels(base, flow)
        x = sampling.noise_scaling(sigma.view(-1, 1, 1, 1), torch.randn_like(clean), clean)
        inputs = sampling.calculate_input(sigma, x), sampling.timestep(sigma).float(), text
        denoised = sampling.calculate_denoised(sigma, forward(*inputs, transformer_options={}), x)
        return (weight * (denoised - clean).square().mean(dim=(1, 2, 3))).mean()

    fit(network, loss_at, plan, folder)


@torch.no_grad()
def _prepare_flux(network: nn.Module) -> None:
    """Start with T5's small outputs at unit size, and with heads that see neighbouring patches."""
    network.get_parameter("txt_in.weight").mul_(5)
    unturned = model.FLUX["axes_dim"][0]  # the channels of a head that RoPE leaves alone
    for name, parameter in network.named_parameters():
        if "query_norm" in name or "key_norm" in name:
            parameter[:unturned], parameter[unturned:] = 1.3, 2.5
    for name, module in network.named_modules():
        if isinstance(module, nn.LayerNorm):  # autograd needs the input, which Flux overwrites
            module.register_forward_pre_hook(lambda _, inputs: inputs[0].clone())
        elif name.endswith(("qkv", "linear1")):
            _aim_heads(module, NEIGHBOURS * ("txt_attn" not in name))


def _aim_heads(qkv: nn.Module, offsets: tuple[tuple[int, int], ...]) -> None:
    """Point a head at each offset, as a convolution does. Flux is slow to find this by itself."""
    width, heads, (unturned, turned, _) = (
        model.FLUX[key] for key in ("hidden_size", "num_heads", "axes_dim")
    )
    weight, bias = (p[: 2 * width].unflatten(0, (2, heads, -1)) for p in qkv.parameters())
    weight[:, :, unturned:] *= 0.2
    speeds = model.FLUX["theta"] ** -(torch.arange(0, turned, 2) / turned)
    for head, offset in enumerate(offsets):
        angles = torch.tensor([(0, 0), offset])[..., None] * -speeds  # (query or key, axis, pair)
        bias[:, head, unturned:] = 2 * torch.stack([angles.cos(), angles.sin()], -1).flatten(1)
        weight[:, head, :unturned] *= 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PLANS)
    parser.add_argument("folder", type=Path, help="for the checkpoint and model.safetensors")
    parser.add_argument("--steps", type=int, help="in place of the model's own number")
    arguments = parser.parse_args()
    plan = PLANS[arguments.name]
    if arguments.steps:
        plan = dataclasses.replace(
            plan, steps=arguments.steps, cooldown=min(plan.cooldown, arguments.steps)
        )
    torch.manual_seed(plan.seed)
    torch.set_flush_denormal(True)
    if arguments.name == "clip":
        train_clip(plan, arguments.folder)
    else:
        train_denoiser(arguments.name, plan, arguments.folder)


if __name__ == "__main__":
    main()
