"""Turn a prompt's pieces into clean sentences and tags, each to be parsed by itself."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise

from ..lexicon import NAME, listed, lookup
from ..syntax import Piece, Prompt, Term
from .markup import COMMA, REFUSED, SILENT, STOP
from .tokens import Sentence, Token

_APOSTROPHES = ("'", "\u2019")
_UNREAD = (*_APOSTROPHES, *'"\u2018\u201c\u201d_\\*[]#%$')
_CLITICS = {"s": "'s", "t": "not", "re": "are", "m": "am", "ve": "have", "ll": "will", "d": "would"}
_NO_APOSTROPHE = re.compile("(is|are|was|were|do|does|did|has|have|should|must|can(?=not))no?t")
_PROSE = ("determiner", "be", "relative", "pronoun", "verb")
MAX_PHRASE = 4
"""The most words in an entry of the lists."""


def sentences(prompt: Prompt, markup: Mapping[int, str]) -> list[Sentence]:
    """The prompt's sentences and tags in lower case, with its `markup` read as that says."""
    found: list[Sentence] = []
    tokens = (Token.of(text, term) for text, term in _texts(prompt, markup) if text)
    for stop, run in groupby(tokens, lambda token: token.text == STOP):
        if not stop:
            found += _cut_tags(_with_names(_with_phrases(list(run)), prompt))
    return found


def is_prose(tokens: Sentence) -> bool:
    """Whether words hang together by grammar, as a tag's do not."""
    return any(token.among(*_PROSE) and token.text != "no" for token in tokens)


def is_other_script(word: str) -> bool:
    """Whether a word has letters from outside the Latin alphabet."""
    letters = (c for c in unicodedata.normalize("NFKD", word) if c.isalpha())
    return not word.isascii() and any("LATIN" not in unicodedata.name(c, "") for c in letters)


def _texts(prompt: Prompt, markup: Mapping[int, str]) -> Iterator[tuple[str, Term]]:
    pieces, words, i = prompt.pieces, {word.start: word for word in prompt.words}, 0
    last = ""
    while i < len(pieces):
        term = words.get(i, Term(i, i + 1))
        after = pieces[i + 1].text.lower() if i + 1 < len(pieces) else ""
        if i in markup:
            text = STOP if markup[i] == REFUSED else markup[i]
        elif i in words:
            text = last = prompt.spell(term)
            if contraction := _NO_APOSTROPHE.fullmatch(text):
                yield contraction[1], term
                text = "not"
            elif is_other_script(text) or not any(map(str.isalnum, text)):
                text = COMMA
        elif pieces[i].text in _APOSTROPHES and i and pieces[i - 1].kind == "word":
            joined = after[:1].isalpha()  # "cat's", "o'clock"
            term = Term(i, i + 2) if joined else term
            owns = last.endswith("s") and after == " " and lookup(last).plural  # "the dogs' bowls"
            text = _CLITICS.get(after, COMMA) if joined else "'s" if owns else SILENT
        else:
            text = _punctuation(pieces, i, last)
        yield text, term
        i = term.stop


def _punctuation(pieces: tuple[Piece, ...], i: int, last_word: str) -> str:
    """What a piece that is no word means to the sentence: a stop, a comma, itself or nothing."""
    piece = pieces[i]
    if piece.kind == "space":
        return STOP if re.search(r"[\n\r\\]", piece.text) else SILENT
    if piece.kind == "weight":  # "(red hat) (blue scarf)" is two tags, "(red) (car)" is one
        ahead = "".join(p.text for p in pieces[i + 1 : i + 3])
        closes = piece.text == ")" and ahead.lstrip(" ").startswith("(")
        return COMMA if closes and lookup(last_word).noun > lookup(last_word).adjective else SILENT
    if piece.kind == "directive":
        return COMMA if piece.text.startswith("embedding:") else STOP
    if piece.text in _UNREAD or unicodedata.category(piece.text) == "Cf":  # a zero-width space
        return SILENT
    if piece.text in ("&", "/", ","):
        return piece.text
    if piece.text == "-" and lookup(last_word).among("prefix", "shade"):  # "sci - fi"
        return SILENT
    return COMMA if piece.text in "-\u2013\u2014()\uff0c\u3001" else STOP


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


def _with_names(tokens: Sentence, prompt: Prompt) -> Sentence:
    """Take the everyday meanings from a forename and its surname: "Anna Fisher", "tom bagshaw"."""
    for first, second in pairwise(tokens):
        if lookup(first.text).among("forename") and second.text.isalpha() and not second.in_phrase:
            word = second.word
            strange = word.is_name or word.guessed or word.among("forename")
            plain = word.noun and word.form == "base" and not (word.lists or word.sorts)
            capitals = all(prompt.pieces[t.term.start].text.istitle() for t in (first, second))
            if strange or (plain and word.kind != "part" and (first.word.is_name or capitals)):
                first.word = second.word = NAME
                first.lists = second.lists = NAME.lists
    return tokens


def _cut_tags(tokens: Sentence) -> Iterator[Sentence]:
    """Cut at commas, but keep a sentence's clauses and its runs of adjectives together."""
    sentence: Sentence = []
    prose = False
    for comma, run in groupby(tokens, lambda token: token.text == COMMA):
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
        yield sentence[:-1] if sentence[-1].text == COMMA else sentence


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
