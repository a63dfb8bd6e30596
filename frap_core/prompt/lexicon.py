"""What is known about a word before its sentence is read: WordNet, and the lists in `data/`."""

from __future__ import annotations

import configparser
import dataclasses
import functools
import gzip
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).parent / "data"

SURE, POSSIBLE = 40, 8
"""How much of a noun's use must be visible things, in percent: by itself, and with other signs."""

_S = (("s", ""), ("ies", "y"), *((f"{end}es", end) for end in ("s", "x", "z", "ch", "sh", "o")))
_ENDINGS = {
    "noun": (*_S, ("men", "man"), ("ves", "f")),
    "verb": (*_S, ("ed", ""), ("ed", "e"), ("ing", ""), ("ing", "e")),
    "adj": (("er", ""), ("er", "e"), ("est", ""), ("est", "e")),
}
_NOUN_LISTS = {"picture", "hanging", "making", "medium", "light", "style", "measure", "position"}
_NOUN_LISTS |= {"abstract", "thing", "being", "colour", "namesake", "unit", "somebody", "artwork"}
SORTS = (
    *("garment", "part", "person", "animal", "place", "building", "furniture", "vehicle"),
    *("component", "surroundings", "carried", "item"),
)
_FAMILIAR = 20  # met at least once in WordNet's tagged texts
HEADCOUNT = re.compile(r"(\d+)(girl|boy|man|men|woman|women|other)s?")


class _Row(NamedTuple):
    noun: int = 0
    verb: int = 0
    adj: int = 0
    adverb: int = 0
    visible: int = 0
    kind: str = ""
    group: str = ""


@dataclasses.dataclass(frozen=True)
class Lexeme:
    """A word as spelled. The first four fields say how often it is each part of speech."""

    noun: int = 0
    verb: int = 0
    adjective: int = 0
    adverb: int = 0
    visible: int = 0
    """The percentage of its use as a noun that names something visible."""
    kind: str = ""
    """What it mostly names: "being", "part" (of a body), "stuff", "thing", or ""."""
    group: str = ""
    """More closely: "person", "garment", "place", "dog" and the others of `dev.lexicon`."""
    sorts: frozenset[str] = frozenset()
    """The lists in `data/roles.ini` that hold it."""
    plural: bool = False
    form: str = "base"
    """As a verb: "base", "s", "ing" or "ed"."""
    known: bool = False
    """Whether it is English, as a name or otherwise."""
    lists: frozenset[str] = frozenset()
    """The lists in `data/` that hold it."""
    guessed: bool = False
    """Whether all this is only what is known of the word's end: "eyepatch"."""

    @property
    def is_name(self) -> bool:
        """Whether it has no everyday meaning: "gandalf", or a misspelling."""
        meant = self.noun or self.verb or self.adjective or self.adverb
        return not meant and self.lists <= {"forename", "foreign", "particle", "homograph"}

    @functools.cached_property
    def sort(self) -> str:
        """One of `SORTS`, or ""."""
        listed = next((sort for sort in SORTS if sort in self.sorts), "")
        by_kind = {"being": "animal", "part": "part"}.get(self.kind, "")
        return listed or (self.group if self.group in SORTS else by_kind)

    def among(self, *lists: str) -> bool:
        """Whether any of the named lists holds the word."""
        return not self.lists.isdisjoint(lists)


NAME = Lexeme(known=True, group="person")
"""A word of a person's name."""


@functools.cache
def _wordnet() -> tuple[dict[str, _Row], dict[tuple[str, str], str]]:
    rows, irregular = {}, {}
    for line in gzip.decompress((DATA / "wordnet.tsv.gz").read_bytes()).decode().split("\n"):
        word, *fields, kind, last = line.split("\t")
        if fields:
            rows[word] = _Row._make([*map(int, fields), kind, last])
        else:
            irregular[word, kind] = last
    return rows, irregular


@functools.cache
def _lists(*files: str) -> dict[str, set[str]]:
    parser = configparser.ConfigParser()
    parser.read([DATA / f"{file}.ini" for file in files], encoding="utf-8")
    lists = defaultdict(set)
    for name, entries in parser["words"].items():
        for entry in entries.split(","):
            lists[entry.strip().replace("'s", " 's")].add(name)
    return dict(lists)


def listed(phrase: str) -> frozenset[str]:
    """The lists that hold a word or a phrase, or its singular."""
    phrase, lists = phrase.replace("-", " "), _lists("grammar", "vocabulary")
    found = set(lists.get(phrase, ()))
    for ending, base in _S:
        if not found and phrase.endswith(ending):
            found = lists.get(phrase.removesuffix(ending) + base, set()) & _NOUN_LISTS
    return frozenset(found)


def _sorts(word: str) -> frozenset[str]:
    word, lists = word.replace("-", " "), _lists("roles")
    forms = (word, *(word.removesuffix(end) + base for end, base in _S if word.endswith(end)))
    return frozenset(next(filter(None, map(lists.get, forms)), ()))


def _bases(word: str, part: str) -> Iterator[_Row]:
    rows, irregular = _wordnet()
    bases = [word[: -len(end)] + base for end, base in _ENDINGS[part] if word.endswith(end)]
    for base in [irregular.get((word, part)), *bases]:
        if base in rows and getattr(rows[base], part) and not word.endswith("ss"):
            yield rows[base]


@functools.lru_cache(maxsize=20_000)
def lookup(word: str) -> Lexeme:
    """A lower-case word, or two with a space between, in any inflection."""
    lists = listed(word)
    word = "".join(c for c in unicodedata.normalize("NFKD", word) if not unicodedata.combining(c))
    rows, _ = _wordnet()
    own = rows.get(word) or rows.get(word.replace("-", " ")) or _Row()
    singular, verb, adjective = (
        max(_bases(word, part), key=lambda row: getattr(row, part), default=_Row())
        for part in _ENDINGS
    )
    if own.verb and word.endswith(("ed", "ing")):  # "bed" is no form of "be"
        verb = _Row()
    noun = max(own, singular, key=lambda row: row.visible if row.noun else -1)
    known = word in rows or any((*own, *singular, *verb, *adjective)) or bool(lists)
    if HEADCOUNT.fullmatch(word) or "being" in lists:
        group = "person" if word[0].isdigit() else noun.group if noun.kind == "being" else ""
        noun, known = _Row(noun=max(noun.noun, 10), visible=100, kind="being", group=group), True
    elif "thing" in lists or "namesake" in lists:
        kind, group = ("", "") if noun.kind == "being" else (noun.kind, noun.group)  # "letter"
        noun = _Row(noun=max(noun.noun, 10), visible=100, kind=kind or "thing", group=group)
    elif not known and " " not in word and (head := _compound_head(word)):
        return dataclasses.replace(head, lists=frozenset(), guessed="-" not in word)
    inflected = "s" if word.endswith("s") else "ing" if word.endswith("ing") else "ed"
    return Lexeme(
        noun=max(noun.noun, own.noun + singular.noun),
        verb=max(own.verb, verb.verb),
        adjective=own.adj + adjective.adj,
        adverb=own.adverb,
        visible=noun.visible,
        kind=noun.kind,
        group=noun.group,
        sorts=_sorts(word),
        plural=singular.noun > 0 or "plural" in lists or _is_listed_plural(word),
        form=inflected if verb.verb > own.verb else "base",
        known=known,
        lists=lists,
    )


def _is_listed_plural(word: str) -> bool:
    return word.endswith("s") and not listed(word[:-1]).isdisjoint(("thing", "being"))


def _compound_head(word: str) -> Lexeme | None:
    """An unknown word that is two known ones is a kind of the second: "eyepatch", "sun-hat"."""
    if "-" in word:
        return lookup(word.rpartition("-")[2])
    rows, _ = _wordnet()
    for cut in range(3, min(len(word) - 2, 12)):
        first, last = rows.get(word[:cut], _Row()), word[cut:]
        is_word = last in rows or last.removesuffix("s") in rows
        if is_word and max(first[:4]) >= _FAMILIAR and lookup(last).noun >= _FAMILIAR:
            return lookup(last)
    return None
