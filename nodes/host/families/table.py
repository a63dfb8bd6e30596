"""The one table of supported models."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from comfy.model_base import BaseModel

from ....frap_core.errors import FrapError


@dataclass(frozen=True)
class Family:
    name: str
    configs: tuple[str, ...]
    """Its classes in `comfy.supported_models`, by name, because older hosts lack some."""
    attention: Literal["unet", "joint", "cross"]
    """Where text meets the picture: a UNet's cross-attention, one sequence of both, or a
    transformer's cross-attention."""
    lists: tuple[str, ...]
    """The network's lists of blocks. Blocks are numbered from 0, through all of them."""
    patch: int = 2
    """The side of one image token, in latent pixels."""
    read: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """By the model's number of blocks, those known to locate objects. Any other is a guess."""
    pads_left: bool = False
    """Whether the host puts padding before the text."""
    softmax_over_padding: bool = True
    """Whether end and padding tokens take part in the paper's second softmax."""

    @property
    def has_gradient(self) -> bool:
        """Whether weights can scale embeddings and follow a gradient, and latents be nursed."""
        return self.attention == "unet"


_UNET = ("input_blocks", "output_blocks")
_FLUX = ("double_blocks", "single_blocks")
FAMILIES = (
    Family("SD1.x", ("SD15",), "unet", _UNET),
    Family("SD2.x", ("SD20",), "unet", _UNET, softmax_over_padding=False),
    Family("SDXL", ("SDXL", "SDXLRefiner"), "unet", _UNET),
    Family("SD3", ("SD3",), "joint", ("joint_blocks",)),
    # ConceptAttention reads double blocks 15 to 18, and FreeFuse 18.
    Family("Flux.1", ("Flux", "FluxSchnell"), "joint", _FLUX, read={57: (15, 16, 17, 18)}),
    # FreeFuse reads single block 6 of Klein 4B, and single block 3 of Klein 9B.
    Family("Flux.2", ("Flux2",), "joint", _FLUX, 1, {25: (11,), 32: (11,)}, pads_left=True),
    Family("Chroma", ("Chroma",), "joint", _FLUX),
    Family("Qwen-Image", ("QwenImage",), "joint", ("transformer_blocks",)),
    # FreeFuse reads block 18.
    Family("Z-Image", ("ZImage",), "joint", ("layers",), read={30: (18,)}),
    Family("Lumina 2", ("Lumina2",), "joint", ("layers",)),
    Family("Krea 2", ("Krea2",), "joint", ("blocks",)),
    Family("Anima", ("Anima",), "cross", ("blocks",)),
    Family("Wan", ("WAN21_T2V", "WAN22_T2V"), "cross", ("blocks",)),
)


def family_of(model: BaseModel) -> Family:
    """A UNet's variants (inpainting, distilled) count as it. A transformer's may lay out their
    tokens in another way, so they do not."""
    own, *bases = (kind.__name__ for kind in type(getattr(model, "model_config", model)).__mro__)
    for family in FAMILIES:
        if {own, *(bases if family.attention == "unet" else ())} & set(family.configs):
            if all(hasattr(model.diffusion_model, name) for name in family.lists):
                return family
            own = f"{family.name} inside {type(model.diffusion_model).__name__}, a closed engine"
            break
    *names, last = (family.name for family in FAMILIES)
    raise FrapError(
        f"FRAP works with {', '.join(names)} and {last} models, and this one is {own}. Load a "
        f"supported model, or bypass the FRAP nodes."
    )


def require_gradient(model: BaseModel, what: str, cure: str) -> None:
    if not (family := family_of(model)).has_gradient:
        raise FrapError(
            f"{what} works only with SD1.x, SD2.x and SDXL, and this model is {family.name}. {cure}"
        )
