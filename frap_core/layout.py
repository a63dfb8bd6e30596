"""Where a prompt's objects stand among the text encoder's tokens.

A layout is all that sampling knows about the text. Positions count through the whole
conditioning, chunk after chunk.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal

Kind = Literal["start", "text", "end", "pad", "template"]
Role = Literal["independent", "belongs", "scene"]
"""A thing by itself; a part, garment or held thing of another; or a setting or background."""
Side = Literal["left", "right", "above", "below"]


@dataclass(frozen=True)
class Word:
    """A word of the prompt, and the positions of the tokens that spell it."""

    text: str
    positions: tuple[int, ...]


@dataclass(frozen=True)
class Object:
    """An object that should appear in the picture, and the words that describe it."""

    noun: Word
    modifiers: tuple[Word, ...] = ()
    role: Role = "independent"
    owner: int | None = None
    """For one that belongs: the index of the object that it belongs to, if that is named."""
    number: int | None = 1
    """How many the prompt asks for. None for a plural of unknown number, or for stuff."""
    push: float = 1.0
    """How much harder the user wants it: 1.5 for "cross*1.5"."""
    sides: tuple[tuple[Side, int], ...] = ()
    """Where the prompt puts it: ("left", 2) is left of object 2. "On" is "above"."""

    @property
    def positions(self) -> list[int]:
        return [position for word in (self.noun, *self.modifiers) for position in word.positions]


@dataclass(frozen=True)
class Layout:
    """One prompt, token by token."""

    tokens: tuple[str, ...]
    """A readable label for each position: "<start>", "an", "orange", "<end>", "<pad>"."""
    kinds: tuple[Kind, ...]
    """Each position's role. Every chunk opens with "start"; embedding vectors are "text"."""
    subjects: tuple[Object, ...]
    """The objects, the main ones first. Saved traces and users' programs fix this name."""
    held: frozenset[int] = frozenset()
    """Text positions whose weight stays 1: negated words, and words that the user weighted down."""

    @property
    def words(self) -> tuple[Word, ...]:
        """Every object's noun, then every object's modifiers: the order of the word maps."""
        nouns = tuple(subject.noun for subject in self.subjects)
        return nouns + tuple(word for subject in self.subjects for word in subject.modifiers)

    @property
    def owners(self) -> tuple[int, ...]:
        """For each modifier in `words`, the index of its object."""
        return tuple(i for i, subject in enumerate(self.subjects) for _ in subject.modifiers)

    def word_indices(self, index: int) -> list[int]:
        """Where an object's noun and its modifiers are in `words`."""
        return [index, *range(*self._modifier_starts[index : index + 2])]

    @cached_property
    def _modifier_starts(self) -> list[int]:
        return [*accumulate((len(s.modifiers) for s in self.subjects), initial=len(self.subjects))]
