"""Where a prompt's objects stand among the text encoder's tokens.

A layout is all that sampling knows about the text. Positions count through the whole
conditioning, chunk after chunk.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Kind = Literal["start", "text", "end", "pad"]


@dataclass(frozen=True)
class Word:
    """A word of the prompt, and the positions of the tokens that spell it."""

    text: str
    positions: tuple[int, ...]


@dataclass(frozen=True)
class Subject:
    """An object that should appear in the picture, and the words that describe it."""

    noun: Word
    modifiers: tuple[Word, ...] = ()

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
    subjects: tuple[Subject, ...]
    """The objects, the main ones first."""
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
