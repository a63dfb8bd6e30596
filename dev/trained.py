"""The trained test models by name, behind one interface."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor

from . import host
from .shapes import judge as shapes_judge
from .shapes import model as shapes
from .shapes import scenes as shapes_scenes
from .shapes.codec import ZOOM
from .verdict import Verdict
from .world import judge as world_judge
from .world import model as world
from .world import pictures
from .world import scenes as world_scenes

if TYPE_CHECKING:
    from comfy.model_patcher import ModelPatcher
    from comfy.sd import CLIP, VAE

Scene = shapes_scenes.Scene | world_scenes.Scene
"""Either has `text`, its prompt."""


@dataclass(frozen=True)
class TrainedModel:
    loader: Callable[[Path], tuple[ModelPatcher, CLIP, VAE]]
    weights: Path
    width: int
    height: int
    cfg: float
    scheduler: str
    kinds: tuple[str, ...]
    """The kinds of prompt that it was trained on."""
    prompts: Callable[[str, int, int], Sequence[Scene]]
    """Seeded scenes: (kind, count, seed)."""
    judge: Callable[[Tensor, Any], Verdict]
    """A LATENT's "samples" against one of its scenes, or one for each picture."""
    steps: int = 20

    def load(self, weights: Path | None = None) -> tuple[ModelPatcher, CLIP, VAE]:
        """(MODEL, CLIP, VAE), with the shipped weights or those of a training run."""
        return self.loader(weights or self.weights)

    def empty_latent(self, batch: int = 1) -> dict[str, Tensor]:
        size = {"width": self.width, "height": self.height}
        return host.call("EmptyLatentImage", **size, batch_size=batch)[0]


_COUNTS = {"one": 1, "two": 2, "three": 3, "four": 4}
_WORLD = TrainedModel(
    loader=world.load_unet,
    weights=world.WEIGHTS / "world.safetensors",
    width=pictures.SIDE * ZOOM,
    height=pictures.SIDE * ZOOM,
    cfg=2.0,
    scheduler="normal",
    kinds=tuple(world_scenes.KINDS),
    prompts=world_scenes.prompts,
    judge=world_judge.judge,
)

MODELS = {
    "shapes": TrainedModel(
        loader=shapes.load,
        weights=shapes.WEIGHTS,
        width=shapes.WIDTH,
        height=shapes.HEIGHT,
        cfg=shapes.GUIDANCE,
        scheduler="normal",
        kinds=tuple(_COUNTS),
        prompts=lambda kind, count, seed: shapes_scenes.prompts(count, _COUNTS[kind], seed),
        judge=shapes_judge.judge,
    ),
    "world": _WORLD,
    "flux": replace(
        _WORLD,
        loader=world.load_flux,
        weights=world.WEIGHTS / "flux.safetensors",
        cfg=1.0,
        scheduler="simple",
    ),
    # Nothing may be tuned on this one: it shows what carries over to a model that was not seen.
    "world_held_out": replace(_WORLD, weights=world.WEIGHTS / "world_held_out.safetensors"),
}
