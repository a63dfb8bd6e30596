"""FRAP's constants and variants, and the presets that fix them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, fields
from typing import Any

from .errors import FrapError


def choice(options: tuple[str, ...], help: str) -> Any:
    """A setting with named options, the first being the default."""
    return field(default=options[0], metadata={"options": options, "help": help})


def number(default: float, low: float, high: float, help: str) -> Any:
    return field(default=default, metadata={"range": (low, high), "help": help})


def switch(default: bool, help: str) -> Any:
    return field(default=default, metadata={"help": help})


def text(help: str) -> Any:
    return field(default="", metadata={"help": help})


@dataclass(frozen=True)
class Checked:
    """Settings that refuse a value outside their options or range."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            options = setting.metadata.get("options")
            if options and value not in options:
                raise FrapError(f'{setting.name} is "{value}". Use one of: {", ".join(options)}.')
            span = setting.metadata.get("range")
            if span and not span[0] <= value <= span[1]:
                raise FrapError(f"{setting.name} is {value}. Use {span[0]} to {span[1]}.")


@dataclass(frozen=True)
class Settings(Checked):
    """The defaults are the `fast` preset.

    These fields are the settings node's widgets, which saved workflows store by position: add new
    ones at the end.
    """

    weights_mode: str = choice(
        ("placed", "adaptive", "static", "off"),
        "placed: each object's words get more attention in a place of their own. The next two "
        "scale the words' embeddings, on SD1.x, SD2.x and SDXL only. adaptive: each token's weight "
        "follows the loss. static: objects and modifiers get weights_static. off: the plain "
        "prompt, leaving only the choice of noise.",
    )
    weights_tokens: str = choice(
        ("objects", "all"),
        "objects: an object and its modifiers share one weight, and other words keep theirs. all: "
        "every token has its own, as in the paper.",
    )
    weights_gradient: str = choice(
        ("keys_only", "exact"),
        "keys_only: through the attention keys, nearly free. exact: back through the UNet, as the "
        "paper does, which takes more time and memory.",
    )
    weights_step_size: float = number(
        4.0, 0.0, 100.0, "How fast weights move: the paper's η, at 50 steps."
    )
    weights_updates: int = number(
        1, 1, 6, "Updates a step. Each one past the first runs the prompt through the UNet again."
    )
    weights_until: float = number(
        0.5, 0.0, 1.0, "Weights act until this share of the noise schedule: 0.5 is 25 of 50 steps."
    )
    weights_range: float = number(
        0.2, 0.0, 1.0, "At strength 1, an adaptive weight stays within this distance of 1."
    )
    weights_static: float = number(1.4, 0.0, 3.0, "The weight that the static mode gives.")

    loss_presence: str = choice(
        ("log_peak", "mean_peak", "worst_peak", "total_variation", "none"),
        "Not for placed. How objects count as present: by the logarithm of their raw attention "
        "peaks, by the mean of their sharpened peaks (the paper), by the weakest alone, or by "
        "total variation.",
    )
    loss_binding: str = choice(
        ("contrast", "overlap", "jensen_shannon", "kullback_leibler", "none"),
        "Not for placed. How a modifier counts as bound: by how much more its map is like its "
        "object's than the other objects', by overlap with its object's (the paper), or by a "
        "divergence from it.",
    )
    loss_binding_weight: float = number(
        1.0, 0.0, 100.0, "How much binding counts beside presence: the paper's λ."
    )
    loss_sharpness: float = number(
        100.0, 1.0, 1000.0, "Attention is multiplied by this before the second softmax."
    )
    loss_main_objects: int = number(
        6,
        0,
        64,
        "Objects after this many count for little in the loss, so that a long list does "
        "not drown the main subjects. 0: all count alike.",
    )

    selection_until: float = number(
        0.6, 0.01, 0.95, "Candidate noises are judged at this share of the noise schedule."
    )
    selection_steps: int = number(
        2, 0, 20, "Coarse Euler steps that take a candidate there. 0: the sampler's own steps."
    )
    selection_batched: bool = switch(
        False,
        "Run as many candidates at once as fit in memory. Off: one at a time, which needs no more "
        "memory than plain sampling.",
    )
    selection_budget: float = number(
        0.0,
        0.0,
        4.0,
        "Above 0, try as many noises as cost this share of a plain run's time, up to 32, unless "
        "candidates is 1 or asks for more.",
    )
    selection_with_fresh_noise: bool = switch(
        True,
        "Also choose when the sampler adds fresh noise at each step (ancestral, SDE, LCM). In the "
        "placed mode that noise waits until weights_until, so that it does not undo the choice.",
    )

    places_inside: float = number(
        1.5, 0.0, 5.0, "placed: added to an object's attention logits at the heart of its place."
    )
    places_outside: float = number(3.0, 0.0, 5.0, "placed: taken from them far from its place.")
    places_size: float = number(
        1.1, 0.5, 3.0, "placed: how wide a place is, against the area that its object claims."
    )
    blocks: str = text(
        "The blocks whose attention is read, counted from 0, as in 12, 15-18. Empty: those of the "
        "model's family. FRAP Inspect shows each block's maps."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.block_numbers()

    def block_numbers(self) -> list[int]:
        numbers: list[int] = []
        for part in re.split(r"[,;\s]+", re.sub(r"\s*-\s*", "-", self.blocks)):
            found = re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", part)
            span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
            if part and not span:
                raise FrapError(f'"{part}" in blocks is no block. Write numbers, as in 12, 15-18.')
            numbers += span
        return numbers

    @property
    def name(self) -> str:
        """The preset that these settings equal, or "custom"."""
        return next((name for name, preset in PRESETS.items() if preset == self), "custom")


PRESETS = {
    "fast": Settings(),
    "paper": Settings(
        weights_mode="adaptive",
        weights_tokens="all",
        weights_gradient="exact",
        weights_step_size=1.0,
        weights_updates=1,
        weights_until=0.5,
        weights_range=0.4,
        loss_presence="mean_peak",
        loss_binding="overlap",
        loss_binding_weight=1.0,
        loss_sharpness=100.0,
        loss_main_objects=0,
        selection_until=0.3,
        selection_steps=0,
        selection_batched=True,
        selection_budget=0.0,
        selection_with_fresh_noise=True,
    ),
    "strong": Settings(selection_steps=3, selection_budget=0.85),
}


def resolve(preset: str, settings: Settings | None = None) -> Settings:
    """`settings` where given, else the preset of that name."""
    if settings is not None:
        return settings
    if preset not in PRESETS:
        raise FrapError(f'There is no preset "{preset}". Use one of: {", ".join(PRESETS)}.')
    return PRESETS[preset]
