"""Train the small model: `python -m dev.shapes.train FOLDER`. A rerun continues."""

from __future__ import annotations

import argparse
import random
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from dev.training import Plan, fit, trainable

from . import codec, model, scenes

STEPS = 2500  # longer training removes the faults that the model is there to show
COOLDOWN = 800
BATCH = 32
LEARNING_RATE = 3e-3

CAPTIONS = 16384
OBJECT_COUNTS = (1, 2, 2, 3, 3, 3, 4, 4)
UNCAPTIONED = 0.1  # of pictures, for classifier-free guidance
LEFT_OUT = 0.07  # of captioned objects
LEFT_OUT_AFTER = 1500  # steps
START_SHARE = 0.85  # of cross-attention, on the start token
START_PENALTY = 0.5
MAX_LOSS_WEIGHT = 16.0


class Data:
    """Captions, encoded once, with a fresh picture each time one is drawn."""

    def __init__(self) -> None:
        rng = random.Random(0)
        self.scenes = [scenes.random_scene(rng.choice(OBJECT_COUNTS), rng) for _ in range(CAPTIONS)]
        self.contexts = encode([scene.text for scene in self.scenes] + [""])

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Latents as the VAE gives them, and their conditioning."""
        rng, left_out = random.Random(step), LEFT_OUT if step > LEFT_OUT_AFTER else 0
        chosen = rng.sample(range(CAPTIONS), BATCH)
        pictures = torch.stack([picture(self.scenes[index], left_out, rng) for index in chosen])
        captions = [-1 if rng.random() < UNCAPTIONED else index for index in chosen]
        return codec.to_latent(pictures), self.contexts[captions]


def encode(texts: list[str]) -> Tensor:
    """What CLIP Text Encode gives, in batches. -> (text, 77, width)."""
    clip = model.load_clip()
    ids = [[token for token, _ in clip.tokenize(text)["l"][0]] for text in texts]
    with torch.inference_mode():
        encoder = clip.cond_stage_model.clip_l
        parts = [encoder.encode(ids[at : at + 64])[0] for at in range(0, len(ids), 64)]
    return torch.cat(parts).cpu()


def picture(scene: scenes.Scene, left_out: float, rng: random.Random) -> Tensor:
    shown = [glyph for glyph in scene.objects if not left_out or rng.random() >= left_out]
    cells = rng.sample(range(scenes.ROWS * scenes.COLUMNS), len(shown))
    return scenes.draw(dict(zip(cells, shown, strict=True)))


def predict(unet: nn.Module, x: Tensor, timesteps: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
    """The predicted noise, and the start token's share of attention as (layer, image, pixel)."""
    shares = []

    def attend(q: Tensor, k: Tensor, v: Tensor, options: dict[str, Any]) -> Tensor:
        q, k, v = (t.unflatten(2, (options["n_heads"], -1)).transpose(1, 2) for t in (q, k, v))
        attention = (q * q.shape[-1] ** -0.5 @ k.mT).softmax(dim=-1)
        shares.append(attention[..., 0].float().mean(dim=1))
        return (attention @ v).transpose(1, 2).flatten(2)

    layers = dict.fromkeys([("input", 2), ("output", 0), ("output", 1)], attend)
    with torch.autocast("cpu", torch.bfloat16):
        noise = unet(x, timesteps, text, transformer_options={"patches_replace": {"attn2": layers}})
    return noise.float(), torch.stack(shares)


def losses(unet: nn.Module, base: Any, latents: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
    """The denoising loss, which stresses the noise levels that settle a scene, and the penalty."""
    timesteps = (999 * ((torch.arange(BATCH) + torch.rand(BATCH)) / BATCH) ** 0.75).round()
    sigma = base.model_sampling.sigma(timesteps).view(-1, 1, 1, 1)
    noise = torch.randn_like(latents)
    x = base.model_sampling.calculate_input(sigma, base.process_latent_in(latents) + sigma * noise)
    predicted, shares = predict(unet, x, timesteps, text)
    weight = (1 + sigma**2).clamp(max=MAX_LOSS_WEIGHT)
    return (weight * (predicted - noise) ** 2).mean(), ((shares - START_SHARE) ** 2).mean()


def train(folder: Path, steps: int) -> None:
    base = model.untrained_model().model
    unet, data = trainable(base.diffusion_model), Data()

    def loss_at(step: int) -> Tensor:
        denoising, penalty = losses(unet, base, *data.batch(step))
        return denoising + START_PENALTY * penalty

    fit(unet, loss_at, Plan(steps, COOLDOWN, LEARNING_RATE), folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the checkpoint and model.safetensors")
    parser.add_argument("--steps", type=int, default=STEPS)
    arguments = parser.parse_args()
    train(arguments.folder, arguments.steps)


if __name__ == "__main__":
    main()
