"""Find the objects of simplified Chinese text, from a word list and `rules/chinese.ini`."""

from __future__ import annotations

import configparser
import functools
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from ..syntax import Piece, Prompt, Term
from .lexicon import BEINGS, DATA, SORTS
from .markup import COMMA, REFUSED, SILENT
from .patterns import rules
from .tokens import Token
from .words import is_other_script

_LONGEST_WORD, _LONGEST_GUESS = 5, 3
_SIMPLIFIED = 0.9
"""The least share of the characters that are simplified ones. The rest may be rare ones."""


def is_chinese(text: str) -> bool:
    """Whether a word ends in a Chinese character."""
    return unicodedata.name(text[-1], "").startswith("CJK")


@functools.cache
def _lists() -> dict[str, set[str]]:
    parser = configparser.ConfigParser()
    parser.read(DATA / "chinese" / "words.ini", encoding="utf-8")
    lists: dict[str, set[str]] = {}
    for name, entries in parser["words"].items():
        implied = ["noun"] * (name in SORTS) + ["being"] * (name in BEINGS)
        for entry in entries.split():
            lists.setdefault(entry, set()).update([name, *implied])
    return lists


def head_lists(word: str) -> set[str]:
    """The lists that hold a word's longest listed ending, since a compound's head comes last."""
    return next(filter(None, (_lists().get(word[i:]) for i in range(len(word)))), set())


def chinese_words(prompt: Prompt, markup: Mapping[int, str]) -> list[Token]:
    """The prompt's words, or none unless what it has in other scripts is simplified Chinese."""
    texts = [_text(piece, markup.get(i)) for i, piece in enumerate(prompt.pieces)]
    script = [text[0] for text in texts if is_other_script(text)]
    simplified = sum(bool(character.encode("gb2312", "ignore")) for character in script)
    if not all(map(is_chinese, script)) or simplified <= _SIMPLIFIED * len(script):
        return []
    tokens = list(_from_the_end(texts))[::-1]
    return [token for token in tokens if prompt.pieces[token.term.start].kind != "weight"]


def _text(piece: Piece, reads_as: str | None) -> str:
    if reads_as is not None:
        return {SILENT: " ", COMMA: ","}.get(reads_as, ".")
    if piece.kind == "space":
        return " " if piece.text.isprintable() and piece.text.isspace() else "."
    return "." if piece.kind == "directive" else piece.text


def _from_the_end(texts: Sequence[str]) -> Iterator[Token]:
    def listed(stop: int) -> int | None:
        starts = range(max(stop - _LONGEST_WORD, 0), stop)
        return next((i for i in starts if "".join(texts[i:stop]) in _lists()), None)

    stop = len(texts)
    while stop:
        start = stop - 1 if (found := listed(stop)) is None else found
        head = "".join(texts[start:stop])
        lists = _lists().get(head, {"unknown"} if is_chinese(head) else set())
        while "ending" in lists and stop - start < _LONGEST_GUESS and listed(start) is None:
            if not (start and is_chinese(texts[start - 1])):
                break
            start -= 1
        facts = {"chinese": is_chinese(head), "single": len(head) == 1, "space": head == " "}
        facts |= {"capitals": head != head.lower(), "lowercase": head.islower()}
        features = frozenset({*lists, *filter(facts.get, facts), f'"{head.lower()}"'})
        yield Token("".join(texts[start:stop]), Term(start, stop), features)
        stop = start


def chinese_objects(tokens: Sequence[Token], markup: dict[int, str]) -> dict[Token, list[Token]]:
    """Each object with its modifiers. What the English rules are to skip is added to `markup`."""
    described = rules("chinese").mark(tokens)
    for token in tokens:
        if token.has("refused", "aside", "brand"):
            markup |= dict.fromkeys(range(*token.term), REFUSED if token.has("refused") else COMMA)
    found: dict[Token, list[Token]] = {token: [] for token in tokens if token.has("object")}
    for word, nouns in described.items():
        for noun in filter(found.__contains__, nouns):
            found[noun].append(word)
            noun.before = found[noun]
    return found
