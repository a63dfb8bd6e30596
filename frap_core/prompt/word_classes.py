"""What a word is likely to be, before its neighbours are consulted."""

from __future__ import annotations

from .lexicon import SURE
from .sentences import Token

OPEN = "?"
"""The role of a word that is in none of the closed classes."""

_CLOSED = {
    "determiner": "D",
    "number": "Q",
    "preposition": "P",
    "conjunction": "C",
    "relative": "W",
    "pronoun": "I",
    "be": "B",
    "verb": "V",
    "adverb": "R",
    "other": "X",
}
_FIXED = {",": ",", "of": "O", "'s": "S"}


def closed_role(token: Token) -> str:
    """The role, in the letters of `roles`, of a word that can have only one; else `OPEN`."""
    if token.in_phrase and token.among("style", "picture", "medium", "thing", "being"):
        return "N"
    if token.in_phrase and token.among("negator") and token.text != "of":
        return "P"
    if token.text.isdecimal():
        return "A" if len(token.text) == 4 else "Q"  # "a red 1967 car"
    closed = (role for name, role in _CLOSED.items() if name in token.word.lists)
    return _FIXED.get(token.text) or next(closed, OPEN)


def can_be_noun(token: Token) -> bool:
    """Whether it has a use as a noun. An unknown word may."""
    word = token.word
    return word.noun > 0 or not (word.verb or word.adjective or word.adverb)


def is_adverb(token: Token) -> bool:
    """Whether it is mostly an adverb."""
    word = token.word
    if not word.known:
        return token.text.endswith("ly") and token.tag == "RB"
    if "-" in token.text and (word.adjective or word.noun or not word.lists):
        return False  # "rolled-up sleeves"
    return word.visible < SURE and word.adverb > max(word.noun, word.adjective, word.verb)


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
        return word.adjective > 0 or word.form in ("ed", "ing") or word.visible < SURE
    return word.adjective * (3 if token.tag.startswith("JJ") else 1) > word.noun
