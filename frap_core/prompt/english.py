"""Tell English from other languages, whose words would otherwise pass for unknown nouns."""

from __future__ import annotations

from collections.abc import Sequence

from .sentences import Sentence, Token

# English function words that other languages spell the same way.
_SHARED = ("a", "an", "in", "on", "no", "do", "i", "me", "to", "as", "am", "are", "w", "so", "is")
_COMMON = 25  # in the lexicon's tenths: met twice in WordNet's tagged texts
_GRAMMAR = ("determiner", "preposition", "conjunction", "relative", "pronoun", "be", "verb")


def english(sentences: Sequence[Sentence]) -> list[Sentence]:
    """The sentences that read as English."""
    scores = [sum(map(_evidence, sentence)) for sentence in sentences]
    mostly = sum(scores) >= 0
    kept = []
    for sentence, score in zip(sentences, scores, strict=True):
        # A few unknown words in an English prompt are names; a rare known one elsewhere is chance.
        doubted = not mostly or any(token.among("foreign") for token in sentence)
        common = all(_evidence(token) >= 1 or token.text in _SHARED for token in sentence)
        if not doubted or score >= (0 if mostly else 2) or (common and score >= 1):
            kept.append(sentence)
    return kept


def _evidence(token: Token) -> float:
    """Above 0 for English, below 0 against."""
    word = token.word
    if not (word.known or token.text[0].isalpha()):
        return 0
    if token.among("style") or token.text in _SHARED:
        return 0.5 if token.text in ("a", "an") else 0
    if token.among("foreign"):
        return -2
    if token.text in ("the", "and", "with", "by") or token.text[0].isdigit():
        return 4
    if token.among(*_GRAMMAR) or token.text == "of":
        return 2
    if not word.known:
        return -1
    common = max(word.noun, word.verb, word.adjective) >= _COMMON or bool(token.lists)
    return 1 if common else 0.5
