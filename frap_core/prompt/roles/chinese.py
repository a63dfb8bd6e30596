"""Describe Chinese objects, from the characters around them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..parsing.chinese import head_lists
from ..syntax import Entry, Prompt
from .mentions import Mention

_REACH = 24
_STOPS = re.compile("[\uff0c\u3002\uff1b\uff01\uff1f,.;!?\n]")
_LINKS = {
    "holds": "[穿戴拿抱举骑握背提捧持吃喝]",
    "with": "[有带留]",
    "in": "在",
    "and": "[和与跟及、]",
    "'s": "^的",
}
_PLACES = {
    "left": "左",
    "right": "右",
    "above": "上[方空]",
    "below": "下",
    "on": "上",
    "near": "[旁边前后]",
}
_COUNT = re.compile(
    r"(?<![第十\d])([一二两三四五六七八九十]|\d{1,2})"
    "([只个位名条辆朵棵本把张头匹座杯件顶颗架艘支块对台根枚栋盏瓶碗])"
)
_MANY = re.compile("[群些]|一堆|[许很]多|几(?!何)")
_RELATIVE = re.compile(rf"{_COUNT.pattern}[^的/]*({_LINKS['holds']}|[在有])[^的/]*/\w*的")
"""In "一个拿着/伞的女孩", a count before a verb is deferred to the noun after 的."""
_DESCRIPTION = re.compile(f"{_COUNT.pattern}.*的")
"""In "和一只在睡觉的狗", the words between the count and 的 are no link."""


def chinese_mentions(prompt: Prompt, entries: Sequence[Entry]) -> list[Mention]:
    """A mention of each entry, in the prompt's order."""
    found: list[Mention] = []
    start, deferred = 0, ""
    for entry in sorted(entries, key=lambda entry: entry.noun):
        first, stop = entry.noun
        *earlier, gap = _STOPS.split(_text(prompt, max(start, first - _REACH), first))
        name, after = prompt.spell(entry.noun), _text(prompt, stop, stop + _REACH)
        opens = earlier or not start or first - start > _REACH
        lists, number = head_lists(name), _number(gap)
        link = _link(_DESCRIPTION.sub("", gap), after) if found or "being" not in lists else ""
        if not (opens or number) and "的" in gap and link in ("", "'s"):
            number = _number(deferred)
            link = _link_of_being(found[-1]) if "being" in lists else link
        deferred = "" if opens or "的" in gap else deferred
        if _RELATIVE.search(f"{gap}/{after}"):
            number, deferred = None, gap
        facts = {
            "male": "男" in name,
            "female": "女" in name,
            "plural": _MANY.search(gap),
            "far": "背景" in gap,
            "opens": opens,
            "article:a" if number else "article:none": True,
        }
        found.append(Mention.of(entry, name, [*lists, *filter(facts.get, facts)], link, number))
        start = stop
    return found


def _link_of_being(last: Mention) -> str:
    """In "拿着伞的女孩" the umbrella comes before its owner, as in "the hat of a girl"."""
    if last.has("link:holds", "link:with"):
        last.features |= {"garment"}
    return "of" if last.has("garment", "part") else "and"


def _text(prompt: Prompt, start: int, stop: int) -> str:
    return "".join(piece.text for piece in prompt.pieces[start:stop])


def _link(gap: str, after: str) -> str:
    """The place comes after the noun: "在狗的左边" is left of the dog."""
    ends = {link: m.end() for link, mark in _LINKS.items() for m in re.finditer(mark, gap)}
    link = max(ends, key=ends.__getitem__, default="")
    places = (place for place, mark in _PLACES.items() if re.match(f"的?{mark}", after))
    return next(places, link) if link == "in" else link


def _number(gap: str) -> int | None:
    if _MANY.search(gap) or not (counts := _COUNT.findall(gap)):
        return None
    digit, measure = counts[-1]
    digit = digit.replace("两", "二")
    number = int(digit) if digit.isdecimal() else "一二三四五六七八九十".index(digit) + 1
    return number * (2 if measure == "对" else 1) or None
