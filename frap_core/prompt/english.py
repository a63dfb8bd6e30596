"""Tell English from other languages, whose words would otherwise pass for unknown nouns."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

from .sentences import Sentence, Token

# English function words that other languages spell the same way.
_SHARED = ("a", "an", "in", "on", "no", "do", "i", "me", "to", "as", "am", "are", "w", "so", "is")
_GRAMMAR = ("determiner", "preposition", "conjunction", "relative", "pronoun", "be", "verb")


def english(sentences: Sequence[Sentence]) -> tuple[list[Sentence], bool]:
    """The sentences that read as English, and whether any text was in another language."""
    scores = [sum(map(_evidence, sentence)) for sentence in sentences]
    mostly = sum(scores) >= 0
    kept = []
    for sentence, score in zip(sentences, scores, strict=True):
        # A few unknown words in an English prompt are names; a lone known one elsewhere is chance.
        doubted = not mostly or any(token.among("foreign") for token in sentence)
        if not doubted or score >= (0 if mostly else 2):
            kept.append(sentence)
    scripts = any(is_other_script(token) for sentence in sentences for token in sentence)
    return kept, scripts or len(kept) < len(sentences)


def is_other_script(token: Token) -> bool:
    """Whether a word is written in anything but the Latin alphabet."""
    letters = (c for c in unicodedata.normalize("NFKD", token.text) if c.isalpha())
    return any("LATIN" not in unicodedata.name(letter, "") for letter in letters)


def _evidence(token: Token) -> float:
    """Above 0 for English, below 0 against."""
    word = token.word
    if not token.text[0].isalpha() and not word.known or is_other_script(token):
        return 0
    if token.among("style") or token.text in _SHARED:
        return 0.5 if token.text in ("a", "an") else 0
    if token.among("foreign"):
        return -2
    if token.among(*_GRAMMAR) or token.text == "of":
        return 2
    if not word.known:
        return -1
    common = max(word.noun, word.verb, word.adjective) >= 25 or bool(token.lists)
    return 1 if common else 0.5
