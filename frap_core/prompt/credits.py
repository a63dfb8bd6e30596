"""Find the phrases that say who made the picture, or how, and not what is in it."""

from __future__ import annotations

import re

from .lexicon import SURE, listed
from .phrases import Phrase
from .sentences import Sentence, Token

_SETTING = re.compile(r"\d+(k|d|mm|p|mp|-?bit|fps|x\d+)|[fv]\d+")  # 8k, 3d, 85mm, f2
_MOVEMENT = re.compile(r"\w{3,}ism|\w{3,}(punk|core|engine|render|art)")


def is_style(token: Token) -> bool:
    """Whether a word is about the picture's quality, medium, movement, camera or light."""
    if token.among("style", "picture", "source") or _SETTING.fullmatch(token.text):
        return True
    made_up = not token.word.known or token.word.guessed or token.text.endswith("ism")
    return made_up and token.word.kind != "being" and bool(_MOVEMENT.fullmatch(token.text))


def is_credit(phrase: Phrase) -> bool:
    """An artist, a camera or a program: "by Ann Lee and Tom Hill", "in the style of a comic"."""
    sentence, start = phrase.sentence, phrase.start
    while start > max(phrase.start - 12, 0) and sentence[start - 1].role in "NAC":
        start -= 1
    lead = [token.text for token in sentence[max(start - 2, 0) : start]]
    if listed(" ".join(lead)) & {"source"}:
        return start == phrase.start or not phrase.determiner
    if lead[:1] in (["shot"], ["taken"]) and lead[1:] in (["on"], ["with"]):
        return not phrase.determiner or phrase.head.among("making", "gadget")
    if lead == ["for"] and not phrase.determiner:  # "for kids"
        return True
    if lead[-1:] != ["by"] or phrase.determiner:
        return False
    if len(lead) == 1 or is_style(sentence[start - 2]) or sentence[start - 2].among("credit"):
        return True
    return any(token.word.is_name for token in phrase.words)


def is_artist(sentence: Sentence, after_credit: bool) -> bool:
    """Whether a tag is one more name in a list of them: "by Ann Lee, Greg Staples"."""
    if not 2 <= len(sentence) <= 4 or any(token.role not in "NA" for token in sentence):
        return False
    names = [token.word.is_name or token.word.guessed for token in sentence]
    return all(names) or (after_credit and any(names[:-1]))


def is_comparison(phrase: Phrase) -> bool:
    """What the picture itself is likened to: "the image looks like a page from an album"."""
    if phrase.before() not in ("like", "as", "for", "from"):
        return False
    opening = phrase.sentence[: min(phrase.start, 6)]
    verb = next((i for i, token in enumerate(opening) if token.role in "VBPO"), 0)
    if not (verb and opening[verb].role in "VB" and is_style(opening[verb - 1])):
        return False
    return not opening[verb].among("showing")


def is_commentary(phrases: list[Phrase]) -> bool:
    """Whether a sentence speaks only of the picture: "bold colours give the canvas energy"."""
    sentence = phrases[0].sentence if phrases else []
    if not any(token.role in "VB" for token in sentence):
        return False
    if any(token.among("showing") for token in sentence):
        return False
    about = [p for p in phrases if is_style(p.head) and not (p.head.among("picture") and p.whole())]
    return bool(about) and all(map(_is_doubtful, phrases))


def _is_doubtful(phrase: Phrase) -> bool:
    head = phrase.head
    if is_style(head):
        return True
    if phrase.counted and phrase.start == 0:
        return False
    return head.word.visible < SURE or head.among("medium", "making", "light", "abstract")
