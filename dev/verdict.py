"""What a judge says of a batch of pictures."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

FAULTS = ("missing", "wrong_colour", "extra", "broken", "misplaced", "wrong_look")


class Found(NamedTuple):
    """A whole object in a picture."""

    noun: str
    colour: str
    centre: tuple[float, float]
    """(y, x), as shares of the picture's height and width."""
    area: float
    """Its box, as a share of the picture."""


@dataclass(frozen=True)
class Verdict:
    """One value a picture. `missing` and `wrong_colour` never hold together."""

    missing: Tensor
    """Bool: the picture has too few of something, in any colour."""
    wrong_colour: Tensor
    """Bool: everything is there, but something is not in its colour."""
    extra: Tensor
    """How many objects are there beyond those asked for."""
    broken: Tensor
    """Above 0 where there are marks that make no object. They stand in for none."""
    misplaced: Tensor
    """Bool: a thing is off its owner, or on the wrong side of another."""
    wrong_look: Tensor
    """Bool: a size, a pattern, the style or the background is not as asked."""
    found: list[list[Found]]
    absent: list[tuple[str, ...]]
    """The nouns that make `missing` hold, as the prompt spells them."""

    @property
    def failed(self) -> Tensor:
        """Bool: the picture has any fault."""
        return sum((getattr(self, fault) for fault in FAULTS), self.missing) > 0
