"""How each family is loaded and sampled, unless the command line says otherwise."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from dev import checkpoints
from frap_core.errors import FrapError


@dataclass(frozen=True)
class Recipe:
    """What every method's pictures share."""

    steps: int
    cfg: float
    sampler_name: str = "euler"
    scheduler: str = "simple"
    width: int = 1024
    height: int = 1024
    shift: float | None = None
    """A flow model's, where it is not the model's own."""
    negative: str = ""


PAPERS = Recipe(50, 7.5, "ddim", "ddim_uniform")
EVERYDAY_UNET = Recipe(20, 7.0, "euler", "normal")
UNETS = {"SD15", "SD20", "SDXL"}
TRANSFORMERS = {
    "ZImage": ("lumina2", Recipe(8, 1.0, "res_multistep")),
    "Lumina2": ("lumina2", Recipe(30, 4.0, "res_multistep", shift=4.0)),
    "Krea2": ("krea2", Recipe(8, 1.0)),
    "Flux2": ("flux2", Recipe(20, 1.0)),
    "FluxSchnell": ("flux", Recipe(4, 1.0)),
    "Flux": ("flux", Recipe(20, 1.0)),
    "Chroma": ("chroma", Recipe(26, 3.5, scheduler="beta")),
    "QwenImage": ("qwen_image", Recipe(20, 4.0, shift=3.1)),
    "SD3": ("sd3", Recipe(20, 4.0, scheduler="sgm_uniform")),
    "Anima": ("stable_diffusion", Recipe(30, 4.0)),
    "WAN21_T2V": ("wan", Recipe(30, 6.0, "uni_pc", width=832, height=480)),
    "WAN22_T2V": ("wan", Recipe(20, 5.0, "uni_pc", width=1280, height=704)),
}
"""By the name of the host's configuration: *Load CLIP*'s type, and sampling after its templates."""
KLEIN_STEPS = 4


def family_name(model: Any) -> str:
    """The model's key in `UNETS` or `TRANSFORMERS`."""
    names = [kind.__name__ for kind in type(model.model.model_config).__mro__]
    for name in names:
        if name in UNETS or name in TRANSFORMERS:
            return name
    raise FrapError(
        f"FRAP does not run on {names[0]} models. docs/compatibility.md lists those that it does."
    )


def clip_type(model: Any) -> str:
    name = family_name(model)
    return "stable_diffusion" if name in UNETS else TRANSFORMERS[name][0]


def default_recipe(model: Any, as_in_the_papers: bool) -> Recipe:
    name = family_name(model)
    if name in UNETS:
        side = checkpoints.native_side(model)
        return replace(PAPERS if as_in_the_papers else EVERYDAY_UNET, width=side, height=side)
    recipe = TRANSFORMERS[name][1]
    is_klein = name == "Flux2" and not model.model.model_config.unet_config.get("guidance_embed")
    return replace(recipe, steps=KLEIN_STEPS) if is_klein else recipe
