"""Turn a prompt's pieces into clean sentences and tags, each to be parsed by itself."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from .lexicon import Lexeme, listed, lookup
from .syntax import Piece, Prompt, Term

_APOSTROPHES = ("'", "\u2019")
_QUOTES = (*_APOSTROPHES, '"', "\u2018", "\u201c", "\u201d")
_SILENT = (*_QUOTES, "_", "\\", "*", "[", "]", "#", "@", "%", "$")
_CLITICS = {"s": "'s", "t": "not", "re": "are", "m": "am", "ve": "have", "ll": "will", "d": "would"}
_PROSE = ("determiner", "be", "relative", "pronoun", "verb")
_STOP = "."
MAX_PHRASE = 3
"""The most words in an entry of the lists."""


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
    role: str = ""
    """One of the letters that `roles` explains."""

    def among(self, *lists: str) -> bool:
        """Whether any of the named lists holds the word, as it is used here."""
        return not self.lists.isdisjoint(lists)


Sentence = list[Token]


def sentences(prompt: Prompt) -> list[Sentence]:
    """The prompt's sentences and tags in lower case, without syntax or quoted lettering."""
    found: list[Sentence] = []
    for stop, run in groupby(_tokens(prompt), lambda token: token.text == _STOP):
        if not stop:
            found += _cut_tags(_with_phrases(_without_lettering(list(run))))
    return found


def is_prose(tokens: Sentence) -> bool:
    """Whether words hang together by grammar, as a tag's do not."""
    return any(token.among(*_PROSE) and token.text != "no" for token in tokens)


def _token(text: str, term: Term) -> Token:
    return Token(text, term, lookup(text), lookup(text).lists)


def _tokens(prompt: Prompt) -> Iterator[Token]:
    pieces, words, i = prompt.pieces, {word.start: word for word in prompt.words}, 0
    last = ""
    while i < len(pieces):
        term = words.get(i, Term(i, i + 1))
        after = pieces[i + 1].text.lower() if i + 1 < len(pieces) else ""
        if i in words:
            last = prompt.spell(term)
            text = last if _is_latin(last) else ","
        elif qualifier := _qualifier(pieces, i):
            term, text = qualifier, ","
        elif pieces[i].text in _APOSTROPHES and i and pieces[i - 1].kind == "word":
            joined = after[:1].isalpha()  # "cat's", "o'clock"
            term = Term(i, i + 2) if joined else term
            text = _CLITICS.get(after, ",") if joined else '"'
        else:
            text = _punctuation(pieces, i, last)
        if text:
            yield _token(text, term)
        i = term.stop


def _is_latin(word: str) -> bool:
    return any(map(str.isalnum, word)) and not is_other_script(word)


def is_other_script(word: str) -> bool:
    """Whether a word has letters from outside the Latin alphabet."""
    letters = (c for c in unicodedata.normalize("NFKD", word) if c.isalpha())
    return any("LATIN" not in unicodedata.name(letter, "") for letter in letters)


def _qualifier(pieces: tuple[Piece, ...], i: int) -> Term | None:
    r"""A tag's gloss, which names nothing new: the end of "bow \(weapon\)"."""
    if pieces[i].text != "\\":
        return None
    texts = [piece.text for piece in pieces[i : i + 9]]
    if texts[1:2] != ["("] or ")" not in texts:
        return None
    stop = texts.index(")") + 1
    described = any(lookup(text.lower()).among(*_PROSE, "colour") for text in texts[:stop])
    return None if described else Term(i, i + stop)


def _punctuation(pieces: tuple[Piece, ...], i: int, last_word: str) -> str:
    """What a piece that is no word means to the sentence: a stop, a comma, itself or nothing."""
    piece = pieces[i]
    ahead = "".join(p.text for p in pieces[i + 1 : i + 3])
    if piece.kind == "space":
        return _STOP if re.search("[\n\r]", piece.text) else ""
    if piece.kind == "weight":  # "(red hat) (blue scarf)" is two tags, "(red) (car)" is one
        closes = piece.text == ")" and ahead.lstrip(" ").startswith("(")
        return "," if closes and lookup(last_word).noun > lookup(last_word).adjective else ""
    if piece.kind == "directive":
        return "," if piece.text.startswith("embedding:") else _STOP
    if piece.text in _SILENT or unicodedata.category(piece.text) == "Cf":  # a zero-width space
        return '"' if piece.text in _QUOTES else ""
    if piece.text in ("&", "/", ","):
        return piece.text
    if piece.text == "-" and lookup(last_word).among("prefix"):  # "sci - fi"
        return ""
    return "," if piece.text in "-\u2013\u2014()\uff0c\u3001" else _STOP


def _without_lettering(tokens: Sentence) -> Sentence:
    """Drop quotation marks, and what they hold if it is to be written in the picture."""
    marks = [i for i, token in enumerate(tokens) if token.text == '"']
    dropped = set(marks)
    for opens, closes in zip(marks[::2], marks[1::2], strict=False):
        near = tokens[max(opens - 3, 0) : opens] + tokens[closes + 1 : closes + 3]
        if any(token.among("lettering") for token in near):
            dropped.update(range(opens, closes))
    return [token for i, token in enumerate(tokens) if i not in dropped]


def _with_phrases(tokens: Sentence) -> Sentence:
    """Let a listed phrase speak for its words: "depth of field" holds no field."""
    i = 0
    while i < len(tokens):
        for size in range(min(MAX_PHRASE, len(tokens) - i), 1, -1):
            phrase = tokens[i : i + size]
            if lists := listed(" ".join(token.text for token in phrase)):
                for token in phrase:
                    token.lists, token.in_phrase = lists, True
                i += size - 1
                break
        i += 1
    return tokens


def _cut_tags(tokens: Sentence) -> Iterator[Sentence]:
    """Cut at commas, but keep a sentence's clauses and its runs of adjectives together."""
    sentence: Sentence = []
    prose = False
    for comma, run in groupby(tokens, lambda token: token.text == ","):
        part = list(run)
        if comma:
            sentence += part[:1] if sentence else []
            continue
        if sentence and not (_continues(sentence[-2], part) if prose else _leads(sentence, part)):
            yield sentence[:-1]
            sentence, prose = [], False
        sentence += part
        prose = prose or is_prose(part)
    if sentence:
        yield sentence[:-1] if sentence[-1].text == "," else sentence


def _leads(sentence: Sentence, part: Sentence) -> bool:
    """Whether what looks like a tag is the first of several adjectives: "red, white and blue"."""
    if len(sentence) > 8 or not all(t.text == "," or t.among("colour", "look") for t in sentence):
        return False
    if part[0].among("conjunction"):
        return len(part) > 1 and part[1].among("colour", "look")
    listing = len(part) == 1 or part[1].among("conjunction")
    return part[0].among("colour", "look") and (listing or is_prose(part))


def _continues(last: Token, part: Sentence) -> bool:
    describes = last.word.adjective * 2 >= last.word.noun and not last.word.is_name
    describes |= last.among("colour", "material")
    plain = all(token.among("colour", "look", "conjunction", "adverb") for token in part)
    linked = any(token.among("conjunction") for token in part)
    return is_prose(part) or describes or plain or linked
