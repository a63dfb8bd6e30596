"""Tell English from other languages, whose words would otherwise pass for unknown nouns."""

from __future__ import annotations

from collections.abc import Sequence

from .tokens import Sentence, Token, at

_GRAMMAR = ("determiner", "preposition", "conjunction", "relative", "pronoun", "be", "verb")
_LONGEST_NAME = 3


def english(sentences: Sequence[Sentence]) -> list[Sentence]:
    """The sentences that read as English.

    In an English prompt a few unknown words are names. Beside another language a known word may
    be chance ("chat", "cane"), so each sentence has to show that it is English.
    """
    kept = [sentence for sentence in sentences if not _is_foreign(sentence)]
    words = [token for sentence in sentences for token in sentence if _counts(token)]
    plain = sum(map(_is_english, words))
    unknown = sum(not token.word.known for token in words)
    if plain >= len(words) / 2 or (
        len(kept) == len(sentences) and (plain or unknown <= _LONGEST_NAME)
    ):
        return kept
    return [
        sentence for sentence in kept if _balance(sentence) > 0 or not any(map(_counts, sentence))
    ]


def _is_foreign(sentence: Sentence) -> bool:
    marks = (i for i, token in enumerate(sentence) if token.among("foreign"))
    grammar = any(_is_english(token) and token.among(*_GRAMMAR) for token in sentence)
    return (
        any(not _in_a_name(sentence, i) for i in marks) and not grammar and _balance(sentence) <= 0
    )


def _in_a_name(sentence: Sentence, i: int) -> bool:
    """Such as the particles of "Las Vegas", "Guillermo del Toro" and "en plein air"."""
    after = at(sentence, i + 1)
    name = after.in_phrase or (after.text != "" and after.word.is_name)
    return sentence[i].among("particle") and name and not after.among("foreign")


def _balance(sentence: Sentence) -> int:
    return sum(1 if _is_english(token) else -1 for token in sentence if _counts(token))


def _counts(token: Token) -> bool:
    """Style words are English in every language, and a place's name is in none."""
    name = token.word.is_name and token.word.group and not token.among("foreign")
    return token.text.isalnum() and not (
        token.among("style", "shared") or name or token.text.isdecimal()
    )


def _is_english(token: Token) -> bool:
    return not (token.word.is_name or token.among("foreign", "shared", "homograph"))
