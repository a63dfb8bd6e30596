"""Each object's role, owner, number and sides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...layout import Role, Side
from ..grammar.tokens import Sentence
from ..syntax import MANY, Entry, Prompt
from .cases import Case, Cast, in_context, only
from .chinese import chinese_mentions, is_chinese
from .mentions import Mention, mentions
from .verdicts import OF_BEING, ROLE

_SIDES: dict[str, Side] = {
    "left": "left",
    "right": "right",
    "above": "above",
    "below": "below",
    "on": "above",
}


class Standing(NamedTuple):
    """The fields of `layout.Object` that say how it stands among the others."""

    role: Role
    owner: int | None
    number: int | None
    sides: tuple[tuple[Side, int], ...]


def standings(
    prompt: Prompt, sentences: Sequence[Sentence], entries: Sequence[Entry]
) -> list[Standing]:
    """For each entry, what the prompt says of it, unless the user said otherwise."""
    if not entries:
        return []
    found = {m.entry.noun: m for m in mentions(sentences, entries)}
    written = [entry for entry in entries if is_chinese(prompt.spell(entry.noun))]
    found |= {m.entry.noun: m for m in chinese_mentions(prompt, written)}
    for entry in entries:
        found.setdefault(entry.noun, Mention(entry, prompt.spell(entry.noun)))
    cast = Cast([found[noun] for noun in sorted(found)])
    _judge(list(cast.cases.values()))
    cases = {entry.noun: cast.cases[found[entry.noun]] for entry in entries}
    for entry in entries:
        if entry.role:
            case = cases[entry.noun]
            case.role, case.owner = entry.role, cases.get(entry.owner) if entry.owner else None
    indices = {case: i for i, case in enumerate(cases.values())}
    return [_standing(case, indices) for case in cases.values()]


def _judge(cases: Sequence[Case]) -> None:
    ownerless = []
    for case in in_context(cases):
        verdict = ROLE(case)
        case.role, case.owner = verdict.role, verdict.owner(case)
        case.it.number = case.it.number if verdict.counted else None
        if verdict is OF_BEING and not case.owner:
            ownerless.append(case)
        around = case.role == "belongs" or (case.it.sort == "place" and case.link == "on")
        if case.link in _SIDES and case.host and not around:
            case.host.root.sides.append((_SIDES[case.link], case))
    free = [case for case in cases if case.role == "independent"]
    _adopt(ownerless, free)
    left, right = (only([c for c in free if c.it.half == half]) for half in ("left", "right"))
    if left and right:
        left.sides.append(("left", right))


def _adopt(ownerless: Sequence[Case], free: Sequence[Case]) -> None:
    """Give them to the only person, else the only animal, or with no being the first object."""
    beings = [case for case in free if case.it.is_being]
    people = [case for case in beings if case.it.sort == "person"]
    if owner := only(people or beings or free[:1]):
        for case in ownerless:
            is_tag = beings and not case.it.article and case.link in ("opens", "comma")
            if is_tag or owner.it.entry.noun < case.it.entry.noun:
                case.owner = owner


def _standing(case: Case, indices: dict[Case, int]) -> Standing:
    root, entry = case.root, case.it.entry
    role: Role = "scene" if root.role == "scene" and not entry.role else case.role
    owner = indices[root] if role == "belongs" and root.role != "belongs" else None
    number = case.it.number if entry.number is None else entry.number
    sides = ((side, indices[other]) for side, other in case.sides if other.root is not root)
    return Standing(role, owner, None if number == MANY else number, tuple(dict.fromkeys(sides)))
