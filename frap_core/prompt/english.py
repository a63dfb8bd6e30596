"""Tell English from other languages, whose words would otherwise pass for unknown nouns."""

from __future__ import annotations

from collections.abc import Sequence

from .sentences import Sentence, Token

# English function words that other languages spell the same way.
_SHARED = ("a", "an", "in", "on", "no", "do", "i", "me", "to", "as", "am", "are", "w", "so", "is")
_GRAMMAR = ("determiner", "preposition", "conjunction", "relative", "pronoun", "be", "verb")
_COMMON = 25  # in the lexicon's tenths: met twice in WordNet's tagged texts
_CLEAR = 2  # the evidence of one function word, or of two common words


def english(sentences: Sequence[Sentence]) -> list[Sentence]:
    """The sentences that read as English.

    In an English prompt a few unknown words are names. In any other, a known word may be chance
    ("chat", "cane"), so each sentence has to show that it is English.
    """
    scores = [sum(map(_evidence, sentence)) for sentence in sentences]
    scored = list(zip(sentences, scores, strict=True))
    plain = [sentence for sentence, score in scored if score >= 0 or not _is_foreign(sentence)]
    clear = sum(score for score in scores if score >= _CLEAR)
    if clear >= 3 * _CLEAR or (len(plain) == len(sentences) and (clear or sum(scores) >= 0)):
        return plain
    return [sentence for sentence, score in scored if score >= _CLEAR]


def _is_foreign(sentence: Sentence) -> bool:
    """One particle between two words may be part of a name: "Guillermo del Toro"."""
    marks = [token for token in sentence if token.among("foreign")]
    name = len(marks) == 1 and marks[0].among("particle") and marks[0] is not sentence[0]
    return bool(marks) and not (name and len(sentence) <= 4)


def _evidence(token: Token) -> float:
    """Above 0 for English, below 0 against. Style words are English in every language."""
    word = token.word
    if not (word.known or token.text[0].isalpha()):
        return 0
    if token.among("style") or token.text in _SHARED:
        return 0.5 if token.text in ("a", "an") else 0
    if token.among("foreign"):
        return -_CLEAR
    if token.text in ("the", "and", "with", "by") or token.text[0].isdigit():  # "1girl"
        return 2 * _CLEAR
    if token.among(*_GRAMMAR) or token.text == "of":
        return _CLEAR
    if not word.known:
        return -1
    return 1 if max(word.noun, word.verb, word.adjective) >= _COMMON or token.lists else 0.5
