"""Turn a prompt's pieces into clean words, commas and stops, with what the lexicon knows."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from ..syntax import Piece, Prompt, Term
from .lexicon import features, is_compound, listed
from .markup import COMMA, REFUSED, SILENT, STOP
from .tokens import Token

_APOSTROPHES = ("'", "\u2019")
_UNREAD = (*_APOSTROPHES, *'"\u2018\u201c\u201d_\\*[]#%$')
_CLITICS = {"s": "'s", "t": "not", "re": "are", "m": "am", "ve": "have", "ll": "will", "d": "would"}
_NO_APOSTROPHE = re.compile("(is|are|was|were|do|does|did|has|have|should|must|can(?=not))no?t")
MAX_PHRASE = 4
"""The most words in an entry of the lists."""


def words(prompt: Prompt, markup: Mapping[int, str]) -> list[Token]:
    """The prompt in lower case, with its `markup` read as that says."""
    tokens: list[Token] = []
    for text, term in _texts(prompt, markup):
        if text and not (text == COMMA and tokens and tokens[-1].text == COMMA):
            tokens.append(Token(text, term, features(text)))
            tokens[-1].features |= {"colon"} if prompt.pieces[term.start].text == ":" else set()
    _mark_listed_phrases(tokens)
    for first, second in pairwise(tokens):
        if is_compound(f"{first.text} {second.text}"):
            second.features |= {"compound"}
        if any(p.text == "(" for p in prompt.pieces[first.term.stop : second.term.start]):
            second.features |= {"bracket"}
        if all(prompt.pieces[token.term.start].text.istitle() for token in (first, second)):
            second.features |= {"capitals"}
    for sentence in runs(tokens, "stop"):
        grammar = sum(not token.has("open", "comma", "number") for token in sentence)
        if grammar > sum(token.has("comma") for token in sentence):
            for token in sentence:
                token.features |= {"prose"}
    return tokens


def runs(tokens: Sequence[Token], *ends: str) -> list[list[Token]]:
    """The stretches between the tokens that have one of these features."""
    return [list(run) for end, run in groupby(tokens, lambda token: token.has(*ends)) if not end]


def is_other_script(word: str) -> bool:
    """Whether a word has letters from outside the Latin alphabet."""
    letters = (c for c in unicodedata.normalize("NFKD", word) if c.isalpha())
    return not word.isascii() and any("LATIN" not in unicodedata.name(c, "") for c in letters)


def _texts(prompt: Prompt, markup: Mapping[int, str]) -> Iterator[tuple[str, Term]]:
    pieces, starts = prompt.pieces, {word.start: word for word in prompt.words}
    i, last = 0, features(STOP)
    while i < len(pieces):
        term = starts.get(i, Term(i, i + 1))
        after = pieces[i + 1].text.lower() if i + 1 < len(pieces) else ""
        if i in markup:
            text = STOP if markup[i] == REFUSED else markup[i]
        elif pieces[i].kind == "word":
            text = prompt.spell(term)
            if contraction := _NO_APOSTROPHE.fullmatch(text):
                yield contraction[1], term
                text = "not"
            elif is_other_script(text) or not any(map(str.isalnum, text)):
                text = COMMA
            last = features(text)
        elif pieces[i].text in _APOSTROPHES and i and pieces[i - 1].kind == "word":
            if after[:1].isalpha():  # "cat's", "it's", "o'clock"
                term, text = Term(i, i + 2), _CLITICS.get(after, COMMA)
                text, last = "is" if text == "'s" and "open" not in last else text, features(text)
            else:
                text = "'s" if after == " " and "plural" in last else SILENT  # "the dogs' bowls"
        else:
            text = _punctuation(pieces, i, last)
        yield text, term
        i = term.stop


def _punctuation(pieces: tuple[Piece, ...], i: int, last_word: frozenset[str]) -> str:
    """What a piece that is no word means to the sentence: a stop, a comma, itself or nothing."""
    piece = pieces[i]
    if piece.kind == "space":
        return STOP if re.search(r"[\n\r\\]", piece.text) else SILENT
    if piece.kind == "weight":  # "(red hat) (blue scarf)" is two tags, "(red) (car)" is one
        opens = "".join(p.text for p in pieces[i + 1 : i + 3]).lstrip(" ").startswith("(")
        return COMMA if piece.text == ")" and opens and "adjectival" not in last_word else SILENT
    if piece.kind == "directive":
        return COMMA if piece.text.startswith("embedding:") else STOP
    if piece.text in _UNREAD or unicodedata.category(piece.text) == "Cf":  # a zero-width space
        return SILENT
    if piece.text in ("&", "/", ","):
        return piece.text
    if piece.text == "-" and last_word & {"prefix", "shade", "possessive"}:  # "sci - fi"
        return SILENT
    return COMMA if piece.text in "-\u2013\u2014()\uff0c\u3001" else STOP


def _mark_listed_phrases(tokens: Sequence[Token]) -> None:
    """Let a listed phrase speak for its words: "depth of field" holds no field."""
    i = 0
    while i < len(tokens):
        for size in range(min(MAX_PHRASE, len(tokens) - i), 1, -1):
            phrase = tokens[i : i + size]
            if lists := frozenset(listed(" ".join(token.text for token in phrase))):
                for token in phrase:
                    token.features = features(token.text, lists)
                    token.features |= set() if token is phrase[0] else {"compound"}
                i += size - 1
                break
        i += 1
