"""Find the text that is no part of the description: other programs' syntax, and lettering."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from ..syntax import Prompt
from .lexicon import listed

SILENT, COMMA, STOP, REFUSED = "", ",", ".", "refused"
"""What a stretch reads as. One that is refused reads as a stop, and its words are never boosted."""

_LINE = r"(?:(?!\\n)[^\n\r])"
_ITEM = r"[^,.;\n\r\\]{1,60}"
_SETTINGS = r"\b(?:(?:Steps?|CFG scale|Seed): ?-?\d|Sampler: ?\w)[^,\n]{0,30}, ?[\w ]{1,20}:"
_HAN = r"[\u4e00-\u9fff]"
_HAS_HAN = rf"(?=[\w ]{{0,20}}{_HAN})"
_AVOID = (
    r"(?:avoid(?:ing)?|exclude|omit|do(?: not|n['\u2019]?t) (?:include|show|add|draw)"
    r"|\w+ to (?:avoid|exclude)(?=:)|(?:forbidden|prohibited|exclusions|no|without)(?=: ?[a-z]))\b"
)


class Markup(NamedTuple):
    """A kind of markup. Where the pattern has a group, only that is meant."""

    name: str
    pattern: str
    reads_as: str


MARKUP = (
    Markup("JSON key", r'"[\w -]{1,40}"\s{0,4}:', STOP),
    Markup("link", r"https?://[^\s>]*", STOP),
    Markup("wildcard file", r"__[\w/-]{1,80}__", COMMA),
    Markup("parameter", r"(?<!\S)--[a-z]+(?: [\d:.]+| raw)?", STOP),
    Markup(
        "artist tag", r"(?<![^\s,(\[{])(?:(?:artist|copyright) ?:|style:(?! )|@)[^,.()\n]*", COMMA
    ),
    Markup("character tag", r"\bcharacter:", COMMA),
    Markup("schedule", r"\[[^\[\]:|\n]{1,80}([:|])(?=[^\W\d][^\[\]\n]{0,80}\])", "/"),
    Markup("bare weight", r"(?<!\d)::? ?-?\d*\.\d+|(?<!\d)::? ?\d+(?=[\]),]|\s*$)", SILENT),
    Markup("f-number", r"\bf/?\d\d?\.\d\b", SILENT),
    Markup("initial", r"(?-i:(?<= )[A-Z]\.(?= [A-Z]))", SILENT),
    Markup("spaced hyphen", r"(?<=[a-z]) - (?:like\b|(?=[a-z]+(?:ed|ing)\b))", SILENT),
    Markup("short for without", r"\bw/o(?:ut)?\b", "without"),
    Markup("Chinese quotation", rf"[「『《]{_HAS_HAN}[^」』》]{{1,200}}[」』》]", SILENT),
    Markup("Chinese line of text", rf'(?<![^\n])["“]{_HAS_HAN}[^"”]{{1,20}}["”]', SILENT),
    Markup("quotation in Chinese", rf"(?<={_HAN})['\u2018「].{{1,80}}?['\u2019」]", SILENT),
    Markup("end of a refusal", r"\((?:no|without)[ _][\w ]{1,60}((?::[\d.]{1,5})?\))", COMMA),
    Markup("settings line", rf"{_SETTINGS}{_LINE}*", STOP),
    Markup(
        "negative section",
        r"(?<![\"\w])(?:(?:neg(?:atives?)?(?:[ _](?:prompt|keyword|tag)s?)?|undesired content)"
        r"\**\s?[:\uff1a]|negative prompts?\** ?[-\u2013\u2014(\n\r])"
        rf"(?s:(?!\n(?:positive|prompt)\b|{_SETTINGS}).)*",
        REFUSED,
    ),
    Markup(
        "negative section in Chinese",
        r"(?:(?:负面|负向|反向)(?:提示|关键词|词| ?prompt)"
        r"|(?:负面|负向|反向|避免|不要|禁止|排除)\w{0,5}\**[:\uff1a])"
        r"(?s:(?!正[面向]提示|\n提示词).)*",
        REFUSED,
    ),
    Markup(
        "negative in JSON",
        r'"(?:negative\w{0,12}(?: prompt)?|avoid|exclude)"\s{0,4}:\s*(?:"[^"]*"?|\[[^\]]*\]?)',
        REFUSED,
    ),
    Markup("negative parameter", r"(?<!\S)--no (?:(?! --).)*", REFUSED),
    Markup(
        "avoided sentence", rf"(?:(?<=[.!*\u2022-]\s)|(?<=\n)){_AVOID}(?:(?!\.){_LINE})*", REFUSED
    ),
    Markup(
        "avoided list",
        rf"(?:^|(?<=[,;(])) ?{_AVOID}(?:{_ITEM}(?:,{_ITEM}){{0,6}},? (?:and|or) )?{_ITEM}",
        REFUSED,
    ),
)
"""Where two kinds overlap, the later wins."""

_PATTERNS = [(re.compile(kind.pattern, re.IGNORECASE), kind.reads_as) for kind in MARKUP]
_GLOSS = re.compile(r"\\\([^()]{1,40}\\\)")
_QUOTATION = re.compile(
    r'(?<![A-Za-z0-9])"(?=\S)[^"]{1,400}(?<=\S)"(?![A-Za-z0-9])|\u201c[^\u201c\u201d]{0,400}\u201d'
    r"|(?<!\w)['\u2018]((?:[^'\u2018\u2019\n]|(?<=\w)['\u2019](?=\w)){1,120})['\u2019](?!\w)"
)
_LONGEST_LETTERING = 12


def markup(prompt: Prompt) -> dict[int, str]:
    """For each piece that is markup, what it reads as."""
    text = "".join(piece.text for piece in prompt.pieces)
    starts = [0, *accumulate(len(piece.text) for piece in prompt.pieces)]
    found: dict[int, str] = {}
    for (start, stop), reads_as in _stretches(text):
        pieces = range(bisect.bisect_left(starts, start), bisect.bisect_left(starts, stop))
        found |= dict.fromkeys(pieces, REFUSED if reads_as == REFUSED else SILENT)
        found |= dict.fromkeys(pieces[:1], reads_as)
    return found


def _stretches(text: str) -> Iterator[tuple[tuple[int, int], str]]:
    for match in _QUOTATION.finditer(text):
        if _is_lettering(match):
            yield match.span(), COMMA if match[0][-2] in ",.!" else SILENT
    for match in _GLOSS.finditer(text):  # the end of "bow \(weapon\)" names nothing new
        if not _has(match[0], "determiner", "be", "colour"):
            yield match.span(), COMMA
    for pattern, reads_as in _PATTERNS:
        yield from (
            (match.span(match.lastindex or 0), reads_as) for match in pattern.finditer(text)
        )


def _is_lettering(quotation: re.Match[str]) -> bool:
    """Quoted words are to be written in the picture, unless the quotes hold the prompt itself."""
    before = quotation.string[max(quotation.start() - 30, 0) : quotation.start()]
    after = quotation.string[quotation.end() : quotation.end() + 12].partition('"')[0]
    if re.search(r'(?:^|[\n{\[]|["\u201d\]}],|(?<!text)":)\s*$', before):
        listed = (
            before.rstrip().endswith(":") and "\n" in before[-2:] and not quotation[0].islower()
        )
        return listed or (after.startswith(" ") and _has(after, "lettering"))
    if _has(" ".join(before.split()[-3:]) + after, "lettering"):
        return True
    words = quotation[0][1:-1]
    stressed = words.islower() and re.search(r"\b(?:an?|the|of) $|: ?$", before)
    request = re.match("(?i)(?:create|draw|generate) an? ", words)
    return len(words.split()) <= _LONGEST_LETTERING and not (stressed or request)


def _has(text: str, *lists: str) -> bool:
    return any(listed(word).intersection(lists) for word in re.findall("[a-z]+", text.lower()))
