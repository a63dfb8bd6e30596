"""What a word is likely to be, before its neighbours are consulted."""

from __future__ import annotations

from typing import get_args

from ..lexicon import SURE
from .tokens import Part, Token

_FIXED: dict[str, Part] = {",": "comma", "of": "of", "'s": "possessive"}
_PARTS: tuple[Part, ...] = get_args(Part)


def closed_class(token: Token) -> Part:
    """The part of speech of a word that can have only one, which `grammar.ini` lists; or "open"."""
    if token.in_phrase and token.among("style", "picture", "medium", "thing", "being"):
        return "noun"
    if token.in_phrase and token.among("negator") and token.text != "of":
        return "preposition"
    if token.text.isdecimal():
        return "adjective" if len(token.text) == 4 else "number"  # "a red 1967 car"
    closed = (part for part in _PARTS if part in token.word.lists)
    return _FIXED.get(token.text) or next(closed, "open")


def is_adverb(token: Token) -> bool:
    """Whether it is mostly an adverb."""
    word = token.word
    if not word.known:
        return token.text.endswith("ly") and token.tag == "RB"
    if "-" in token.text and (word.adjective or word.noun or not word.lists):
        return False  # "rolled-up sleeves"
    return not token.visible and word.adverb > max(word.noun, word.adjective, word.verb)


def is_participle(token: Token) -> bool:
    """Such as "sitting" and "parked", but not "building" or "bed"."""
    word = token.word
    if not word.known:
        return token.text.endswith(("ing", "ed"))
    if not word.verb or word.form not in ("ing", "ed"):
        return False
    return not (word.noun and (word.visible > SURE or token.among("picture", "style")))


def is_adjective(token: Token) -> bool:
    """Whether it describes more often than it names."""
    word = token.word
    if token.among("colour", "look") and not word.plural:
        return True
    if "-" in token.text and not token.among("thing", "being"):
        return word.adjective > 0 or word.form in ("ed", "ing") or not token.visible
    return word.adjective * (3 if token.tag.startswith("JJ") else 1) > word.noun


def is_mostly_a_thing(token: Token) -> bool:
    """Whether it is seldom a verb."""
    return token.visible and token.word.noun > 8 * token.word.verb
