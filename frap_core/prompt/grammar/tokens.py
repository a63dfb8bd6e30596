"""A sentence's words, and patterns over their parts of speech."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal, get_args

from ..lexicon import SURE, Lexeme, lookup
from ..syntax import Term

Part = Literal[
    "noun",
    "adjective",
    "number",
    "determiner",
    "possessive",  # 's
    "verb",
    "participle",
    "be",
    "adverb",
    "preposition",
    "of",
    "conjunction",
    "relative",  # which
    "pronoun",
    "other",
    "comma",
    "edge",  # past either end of the sentence
    "open",  # not yet settled
]
_CODES = {part: chr(0xE000 + i) for i, part in enumerate(get_args(Part))}


@dataclass(eq=False)
class Token:
    """A word or a comma, and what the parser has settled about it so far."""

    text: str
    term: Term
    word: Lexeme
    lists: frozenset[str]
    """The lists that hold the word, or else the longest listed phrase that it is part of."""
    in_phrase: bool = False
    tag: str = ""
    """spaCy's Penn Treebank tag. Empty where spaCy is not used."""
    part: Part = "open"

    @classmethod
    def of(cls, text: str, term: Term) -> Token:
        """A word as the lexicon knows it."""
        return cls(text, term, lookup(text), lookup(text).lists)

    def among(self, *lists: str) -> bool:
        """Whether any of the named lists holds the word, as it is used here."""
        return not self.lists.isdisjoint(lists)

    def is_a(self, *parts: Part) -> bool:
        """Whether it is one of these parts of speech."""
        return self.part in parts

    @property
    def visible(self) -> bool:
        """Whether it mostly names something that can be seen."""
        return self.word.visible >= SURE


Sentence = list[Token]
EDGE = Token("", Term(0, 0), Lexeme(), frozenset(), part="edge")


def at(sentence: Sentence, i: int) -> Token:
    """A token, or past either end an empty one."""
    return sentence[i] if 0 <= i < len(sentence) else EDGE


def pattern(source: str) -> re.Pattern[str]:
    """A regular expression over `parts`, written with their names: "adjective+ noun"."""
    return re.compile(re.sub("[a-z]+", lambda name: _CODES[name[0]], source), re.VERBOSE)


def parts(sentence: Sentence) -> str:
    """A sentence as a `pattern` sees it, with one character a token."""
    return "".join(_CODES[token.part] for token in sentence)
