"""What is known of a word before its sentence is read: WordNet, and the lists in `data/`."""

from __future__ import annotations

import configparser
import functools
import gzip
import math
import re
import string
import unicodedata
from collections import defaultdict
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).parents[1] / "data"
CLOSED = frozenset(
    "determiner number preposition of conjunction relative pronoun possessive be verb adverb "  # noqa: SIM905
    "other comma stop".split()
)
"""The lists of words that can be only one part of speech."""
SORTS = (
    *("garment", "part", "person", "animal", "place", "building", "furniture", "vehicle"),
    *("component", "surroundings", "carried", "item"),
)
"""A noun has at most one of these features: the first that fits it."""
BEINGS = ("person", "animal")
"""The sorts whose nouns also have the feature "being"."""

_S = (("s", ""), ("ies", "y"), *((f"{end}es", end) for end in ("s", "x", "z", "ch", "sh", "o")))
_ENDINGS = {
    "noun": (*_S, ("men", "man"), ("ves", "f")),
    "verb": (*_S, ("ed", ""), ("ed", "e"), ("ing", ""), ("ing", "e")),
    "adjective": (("er", ""), ("er", "e"), ("est", ""), ("est", "e")),
}
_THING_LISTS = {"thing", "being", *SORTS}
_PICTURED = {"picture", "style"}
_NOUN_LISTS = {*_THING_LISTS, *_PICTURED, "hanging", "making", "medium", "light", "measure", "unit"}
_NOUN_LISTS |= {"position", "abstract", "colour", "namesake", "somebody", "artwork", "generic"}
_SPELLINGS = {
    "headcount booru being person": r"\d+(girl|boy|(wo)?m[ae]n|lady|guy|(fe)?male|other)s?",
    "number": r"\d{1,3}|\d{5,}",
    "year": r"\d{4}",
    "code": r"[a-z]{1,3}-?\d+[a-z]?\d?",
    "style": r"\d+(k|d|mm|p|mp|-?bit|fps|x\d+)|[a-z]{1,2}\d{1,3}|\w{3,}ism",
    "abstract": r"\d+(s|th|h|yo)",
    "lacking": r"(no|non)-.*|.*-(free|less)",
    "hyphenated": r".+-.+",
    "letter": r".|[\d-]+",
}
_MOVEMENT = re.compile(r"\w{3,}(punk|core|engine|render|art|wave|style|quality)")
_VISIBLE, _POSSIBLE = 40, 8  # of `Row.visible`: by itself, and with other signs
_FAMILIAR = 20  # met at least once in WordNet's tagged texts


class Row(NamedTuple):
    """A line of the lexicon. The first four fields say how often a word is each part of speech."""

    noun: int = 0
    verb: int = 0
    adjective: int = 0
    adverb: int = 0
    visible: int = 0
    """The percentage of its use as a noun that names something visible."""
    kind: str = ""
    """What it mostly names: "being", "part" (of a body), "stuff", "solid", or ""."""
    group: str = ""
    """More closely: "person", "garment", "place", "dog" and the others of `dev.lexicon`."""


@functools.cache
def _wordnet() -> tuple[dict[str, Row], dict[tuple[str, str], str]]:
    rows, irregular = {}, {}
    for line in gzip.decompress((DATA / "wordnet.tsv.gz").read_bytes()).decode().split("\n"):
        word, *fields, kind, last = line.split("\t")
        if fields:
            rows[word] = Row._make([*map(int, fields), kind, last])
        else:
            irregular[word, kind] = last
    return rows, irregular


@functools.cache
def _lists() -> dict[str, set[str]]:
    parser = configparser.ConfigParser()
    parser.read(sorted(DATA.glob("*.ini")), encoding="utf-8")
    lists = defaultdict(set, {",": {"comma"}, ".": {"stop"}, "'s": {"possessive"}})
    for name, entries in parser["words"].items():
        for entry in entries.split(","):
            lists[entry.strip().replace("'s", " 's")].add(name)
    return dict(lists)


def _singulars(word: str) -> list[str]:
    return [word.removesuffix(end) + base for end, base in _S if word.endswith(end)]


def listed(phrase: str) -> set[str]:
    """The lists that hold a word or a phrase, or its singular."""
    phrase = phrase.replace("-", " ")
    found = set(_lists().get(phrase, ()))
    more = (_lists().get(one, set()) & _NOUN_LISTS for one in _singulars(phrase))
    return found if found & _NOUN_LISTS else found.union(*more)


def _bases(word: str) -> list[Row]:
    """The rows of the noun, the verb and the adjective that a word is a form of."""
    (rows, irregular), found = _wordnet(), []
    for part, endings in _ENDINGS.items():
        bases = [word[: -len(end)] + base for end, base in endings if word.endswith(end)]
        known = (rows.get(base, Row()) for base in [irregular.get((word, part), ""), *bases])
        best = max(known, key=attrgetter(part))
        found.append(best if getattr(best, part) and not word.endswith("ss") else Row())
    return found


@functools.lru_cache(maxsize=20_000)
def is_compound(pair: str) -> bool:
    """Whether WordNet knows two words as one visible thing: "parking meter"."""
    return any(spelling in _wordnet()[0] for spelling in (pair, *_singulars(pair)))


@functools.lru_cache(maxsize=20_000)
def features(word: str, lists: frozenset[str] | None = None) -> frozenset[str]:
    """A lower-case word's features. `lists` are those of a listed phrase that it stands in."""
    found = listed(word) if lists is None else {*lists, "in-phrase"}
    found.update(*(names.split() for names, like in _SPELLINGS.items() if re.fullmatch(like, word)))
    if sort := next(filter(found.__contains__, SORTS), ""):
        found.add("being" if sort in BEINGS else "thing")
    plain = "".join(c for c in unicodedata.normalize("NFKD", word) if not unicodedata.combining(c))
    rows, _ = _wordnet()
    own, bases = rows.get(plain) or rows.get(plain.replace("-", " ")), _bases(plain)
    if not (own or any(map(any, bases)) or found - {"hyphenated", "letter"}):
        if _MOVEMENT.fullmatch(word):
            found.add("style")
        elif last := _last_part(plain):
            known = features(last) - {f'"{last}"', "adverbial", "participial"}
            known -= listed(last) - {"style", *SORTS}
            looks = {"adjectival"} if "-" in word and "visible" not in known else set()
            return known | looks | found | {"guessed", "open", "content"}
        elif meant := _meant(plain):
            return features(meant) - {f'"{meant}"'} | {f'"{word}"', "guessed"}
        found.add("unknown")
    if found.isdisjoint(CLOSED):
        found |= _uses(word, own or Row(), bases, found)
    sort = sort or next(filter(found.__contains__, SORTS), "animal" if "being" in found else "")
    return frozenset({*found.difference(SORTS), sort, f'"{word}"'} - {""})


def _sense(own: Row, singular: Row, lists: set[str]) -> Row:
    """The row that says what a noun names. The lists overrule WordNet."""
    sense = max(own, singular, key=lambda row: row.visible if row.noun else -1)
    if "mostly-adjective" in lists:
        return Row()
    if lists.isdisjoint(("thing", "namesake", "being")):
        return sense
    kind = "being" if "being" in lists else "solid" if sense.kind in ("being", "") else sense.kind
    return Row(noun=10, visible=100, kind=kind, group=sense.group if kind == sense.kind else "")


def _uses(word: str, own: Row, bases: list[Row], lists: set[str]) -> set[str]:
    """The features that come from how often a word is used in each way."""
    singular, stem, root = bases
    if own.verb and word.endswith(("ed", "ing")):  # "bed" is no form of "be"
        stem = Row()
    sense = _sense(own, singular, lists)
    noun, verb = max(sense.noun, own.noun + singular.noun), max(own.verb, stem.verb)
    adjective, visible = own.adjective + root.adjective, sense.visible >= _VISIBLE
    unused = not (noun or verb or adjective or own.adverb)
    inflected = stem.verb > own.verb or (unused and word.endswith(("ing", "ed")))
    form = next((end for end in ("s", "ing") if word.endswith(end)), "ed") if inflected else "base"
    adverbial = own.adverb > max(noun, verb, adjective) and not visible
    looks = lists & {"colour", "look", "mostly-adjective"} and not singular.noun
    facts = {
        "content": not adverbial,
        "name": unused and lists <= {"unknown", "forename", "foreign", "particle", "homograph"},
        "can-name": noun,
        "can-act": verb,
        "can-describe": adjective,
        "verblike": verb > noun,
        "mostly-verb": verb > 3 * (noun + adjective),
        "seldom-verb": noun > 8 * verb,
        "participial": form in ("ing", "ed") and not (visible or (noun and lists & _PICTURED)),
        "adjectival": adjective > noun or looks or ("-" in word and not visible),
        "mostly-adjective": adjective > 2 * noun,
        "adverbial": adverbial,
        "visible": visible,
        "possible": sense.visible >= _POSSIBLE,
        "plural": singular.noun or (word[-1] == "s" and listed(word[:-1]) & _THING_LISTS),
    }
    return {"open", f"-{form}", sense.kind, sense.group or own.group, *filter(facts.get, facts)}


def _last_part(word: str) -> str:
    """An unknown word that is two known ones is a kind of the second: "eyepatch", "sun-hat"."""
    if "-" in word:
        return word.rpartition("-")[2]
    rows, _ = _wordnet()
    for cut in range(3, min(len(word) - 2, 12)):
        first, last = rows.get(word[:cut], Row()), word[cut:]
        noun = rows.get(last) or rows.get(last.removesuffix("s"), Row())
        if min(max(first[:4]), noun.noun) >= _FAMILIAR:
            return last
    return ""


@functools.cache
def _familiar() -> dict[str, float]:
    """How likely each common word is in a prompt. A listed one comes before any other."""
    rows = _wordnet()[0].items()
    uses = {f"{word}s": row.noun for word, row in rows if not word.endswith("s")}
    uses |= {word: max(row[:4]) for word, row in rows}
    named = (word for word, names in _lists().items() if names.isdisjoint(("forename", "foreign")))
    return {w: n for w, n in uses.items() if n >= _FAMILIAR} | dict.fromkeys(named, math.inf)


def _meant(word: str) -> str:
    """The likeliest word from which a long unknown one is one slip away: "masterpice". A letter
    added at the end is no slip, as in "pointy"."""
    if not re.fullmatch("[a-z]{6,20}", word):
        return ""
    cuts = [(word[:i], word[i:]) for i in range(1, len(word) + 1)]
    near = {word}  # it may be listed without its accents, as "pokémon" is
    near |= {start + letter + rest for start, rest in cuts for letter in string.ascii_lowercase}
    for start, rest in cuts[:-2]:
        near |= {start + rest[1:], start + rest[1] + rest[0] + rest[2:]}
    return max(sorted(near & _familiar().keys()), key=_familiar().__getitem__, default="")
