"""Each object's role, owner, number and sides."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

from ...layout import Role, Side
from ..parsing.chinese import is_chinese
from ..parsing.lexicon import BEINGS
from ..parsing.patterns import rules
from ..parsing.tokens import Token, share
from ..syntax import MANY, Entry, Prompt
from .chinese import chinese_mentions
from .mentions import Mention, mentions

_FAMILIES = ("dog", "cat", "horse", "bird", "fish", "flower", "tree")


class Standing(NamedTuple):
    """The fields of `layout.Object` that say how it stands among the others."""

    role: Role
    owner: int | None
    number: int | None
    sides: tuple[tuple[Side, int], ...]


def standings(prompt: Prompt, tokens: Sequence[Token], entries: Sequence[Entry]) -> list[Standing]:
    """For each entry, what the prompt says of it, unless the user said otherwise."""
    found = {e.noun: Mention.of(e, "", ("opens", "article:none"), "", None) for e in entries}
    written = [entry for entry in entries if is_chinese(prompt.spell(entry.noun))]
    english, chinese = list(mentions(tokens, entries)), chinese_mentions(prompt, written)
    kinds = {it.features.intersection(BEINGS) for it in english}
    for it in chinese:  # "a cat, 一只猫" may name one thing twice
        it.features |= {"free"} if it.features.intersection(BEINGS) in kinds else set()
    found |= {it.term: it for it in (*english, *chinese)}
    _judge([found[noun] for noun in sorted(found)])
    for entry in entries:
        if entry.role:
            found[entry.noun].role = entry.role
            found[entry.noun].owner = found.get(entry.owner) if entry.owner else None
    indices = {mention: i for i, mention in enumerate(found.values())}
    return [_standing(entry, found[entry.noun], indices) for entry in entries]


def _standing(entry: Entry, it: Mention, indices: dict[Mention, int]) -> Standing:
    root = it.root
    role: Role = "scene" if root.role == "scene" and not entry.role else it.role
    owner = indices[root] if role == "belongs" and root.role != "belongs" else None
    number = entry.number if entry.number is not None else None if it.has("free") else it.number
    sides = ((side, indices[other]) for side, other in it.sides if other.root is not root)
    return Standing(role, owner, None if number == MANY else number, tuple(dict.fromkeys(sides)))


def _judge(cast: Sequence[Mention]) -> None:
    """Give each mention its role, its owner and its sides."""
    share(cast, "person", "being", "headcount", "part")
    twins = dict(_twins(cast))
    for it in cast:
        it.features |= {"again"} if it in twins else {"first"} if it is cast[0] else set()
    owners = rules("roles").mark(cast)
    for it in cast:
        it.role = next(filter(it.has, get_args(Role)), "independent")
    subject = _subject([it for it in cast if it.role == "independent"])
    for it in cast:
        if it.has("repeated") or owners.get(it):
            it.owner = (twins[it] if it.has("repeated") else owners[it][0]).root
        elif subject and it.has("of-subject"):
            is_tag = subject.has("being") and it.has("article:none", "person")
            it.owner = subject if is_tag or subject.term < it.term else None
    for other, hosts in rules("sides").mark(cast).items():
        for host in hosts:
            host.root.sides += [
                (side, other) for side in get_args(Side) if other.has(f"side:{side}")
            ]


def _subject(free: Sequence[Mention]) -> Mention | None:
    """The only person, else the only animal, or with neither the first object."""
    people, animals = ([it for it in free if it.has(sort)] for sort in BEINGS)
    main = people or animals or free[:1]
    return main[0] if len(main) == 1 else None


def _twins(cast: Sequence[Mention]) -> Iterator[tuple[Mention, Mention]]:
    """Each mention with the last of the same name or family, unless their colours differ."""
    named: dict[str, Mention] = {}
    families: dict[str, Mention] = {}
    for it in cast:
        family = next(filter(it.has, _FAMILIES), "")
        twin = named.get(it.text) or named.get(family) or families.get(it.text)
        if twin and not (it.has("has:colour") and twin.has("has:colour") and not it.has("part")):
            yield it, twin
        if it.text:
            named[it.text] = families[family] = it
