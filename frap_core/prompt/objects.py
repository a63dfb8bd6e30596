"""The `objects` syntax: one object or edit a line, as in "+cat#2*1.5 [of girl]: black, fluffy"."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import cast, get_args

from ..errors import FrapError
from ..layout import Role
from .names import Names
from .syntax import MANY, Entry, Term, check_length

NO_OBJECTS = "(none)"
MIN_PUSH, MAX_PUSH = 0.25, 3.0
MAX_NUMBER = 99

_PLAIN = str.maketrans(
    "\uff1a\uff0c\u3001\uff1b\uff03\uff0b\uff0d\u2212\u2013\uff0a\u3010\u3011\uff3b\uff3d",
    ":,,;#+---*[][]",
    "\ufeff\u200b",
)
_TRAITS = re.compile(r"\[[^\[\]\n]{0,100}\]")
_PUSH = r"\*\s*(?P<{}>-?[\d.]+)\s*"
_HEAD = re.compile(
    rf"(?P<name>.+?)(?:{_PUSH.format('push')})?(?:\[(?P<traits>[^\[\]]*)\]\s*)?"
    rf"(?:{_PUSH.format('late')})?"
)


@dataclass(frozen=True)
class Line:
    """One object or edit, as typed."""

    text: str
    sign: str
    """An edit's "+" or "-"."""
    name: str
    push: float | None
    traits: tuple[str, ...]
    modifiers: tuple[str, ...]


def parse(objects: str) -> tuple[list[Line] | None, list[Line]]:
    """The lines that replace the automatic reading, or None if it stands; and the edits."""
    check_length(objects, "objects")
    # Within brackets, a comma parts traits and not objects.
    text = _TRAITS.sub(lambda traits: traits[0].replace(",", "\t"), objects.translate(_PLAIN))
    lines = [line for row in re.split(r"[\r\n;]", text) for line in _lines(row)]
    listed = [line for line in lines if not line.sign]
    if all((line.push or line.traits) and ":" not in line.text for line in listed):
        return None, lines
    edits = [line for line in lines if line.sign]
    return [line for line in listed if line.name.lower() != NO_OBJECTS], edits


def _lines(row: str) -> Iterator[Line]:
    """A row's objects: "cat, dog: red" has two, and "-cat, dog" drops both."""
    sign = ""
    for part in re.split(r",(?=[^,:]*:)|,(?=\s*[-+])", row):
        heads, colon, tail = part.partition(":")
        if colon and (not heads.strip() or ":" in tail or "(" in heads):
            raise FrapError(
                f'"{part.strip()}" in objects is not an object. Write one a line, the noun first '
                'and without weights, as in "cat: fluffy, orange". To push one, write "cat*1.5".'
            )
        for head in filter(None, map(str.strip, heads.split(","))):
            sign = head[0] if head[0] in "+-" else sign
            if match := _HEAD.fullmatch(" ".join(head.lstrip("+-").replace("\t", ",").split())):
                text = (head + colon + tail).strip().replace("\t", ",")
                traits = tuple(filter(None, map(str.strip, (match["traits"] or "").split(","))))
                push = _push(match["push"] or match["late"], text)
                words = tuple(re.findall(r"[^\s,]+", tail))
                yield Line(text, sign, match["name"].strip(), push, traits, words)


def _push(number: str | None, line: str) -> float | None:
    if number is None:
        return None
    if not (re.fullmatch(r"\d+\.?\d*|\.\d+", number) and MIN_PUSH <= float(number) <= MAX_PUSH):
        raise FrapError(
            f'"{line}" in objects: a push goes from {MIN_PUSH} to {MAX_PUSH:g}, as in "cat*1.5". '
            'To drop an object, write "-cat".'
        )
    return float(number)


def read_list(lines: Sequence[Line], names: Names) -> list[Entry]:
    """The entries that a user typed, in the order typed. Every word has to be in the prompt."""
    entries: dict[Term, Entry] = {}
    unused: dict[str, Iterator[Term]] = {}
    nouns = []
    for line in lines:
        options = names.require(line.name)
        fresh = (t for t in unused.setdefault(line.name, iter(options)) if t not in entries)
        nouns.append(noun := next(fresh, options[0]))
        words = (names.nearest(names.require(word), noun) for word in line.modifiers)
        entries[noun] = tied(entries.get(noun, Entry(noun)), words)
    for line, noun in zip(lines, nouns, strict=True):
        entries[noun] = stated(entries[noun], line, names, entries)
        if entries[noun].owner is None and (owner := _owner_name(line)):
            names.require(owner)
            raise FrapError(f'"{line.text}" in objects: give "{owner}" a line of its own too.')
    return list(entries.values())


def tied(entry: Entry, words: Iterable[Term]) -> Entry:
    """An entry with more modifiers."""
    modifiers = dict.fromkeys(term for term in (*entry.modifiers, *words) if term != entry.noun)
    return entry._replace(modifiers=tuple(modifiers))


def stated(entry: Entry, line: Line, names: Names, entries: dict[Term, Entry]) -> Entry:
    """An entry with a line's push, role and number. An owner is one of `entries`, or None."""
    entry = entry._replace(push=line.push or entry.push)
    for trait in map(str.lower, line.traits):
        if trait in get_args(Role):
            entry = entry._replace(role=cast(Role, trait), owner=None)
        elif trait.startswith("of "):
            owners = (t for t in names.options(trait[3:]) if t in entries and t != entry.noun)
            entry = entry._replace(role="belongs", owner=next(owners, None))
        elif trait == "many" or (trait.isdecimal() and 1 <= int(trait[:9]) <= MAX_NUMBER):
            entry = entry._replace(number=MANY if trait == "many" else int(trait))
        else:
            raise FrapError(
                f'"{line.text}" in objects: "{trait}" is no role or number. In brackets, write '
                f'independent, scene, belongs, "of" and its owner, many, or 1 to {MAX_NUMBER}.'
            )
    return entry


def _owner_name(line: Line) -> str:
    return next((trait[3:] for trait in line.traits if trait.lower().startswith("of ")), "")


def write(entries: Sequence[Entry], names: Names) -> str:
    """Text that `read_list` turns back into the same entries."""
    nouns = {entry.noun for entry in entries}
    lines = [_written(entry, nouns, names) for entry in entries]
    if lines and all(line[-1] == "]" or "*" in line for line in lines) and ":" not in lines[0]:
        lines[0] += ":"  # or they would be taken for edits
    return "\n".join(lines)


def _written(entry: Entry, nouns: set[Term], names: Names) -> str:
    line = names.ref(entry.noun) + (f"*{entry.push!r}" if entry.push != 1 else "")
    role = f"of {names.ref(entry.owner)}" if entry.owner and entry.owner in nouns else entry.role
    number = "many" if entry.number == MANY else entry.number
    if traits := ", ".join(str(trait) for trait in (role, number) if trait):
        line += f" [{traits}]"
    words = ", ".join(names.modifier_ref(word, entry.noun) for word in entry.modifiers)
    return f"{line}: {words}" if words else line
