"""Decide whether a noun phrase names something that should appear in the picture."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .english import is_other_script
from .lexicon import lookup
from .phrases import Phrase
from .sentences import Token

SURE, POSSIBLE = 40, 8
"""How much of a noun's use must be visible things, in percent: by itself, and with other signs."""

_SETTING = re.compile(r"\d+(\.\d+)?(k|d|mm|p|mp|bit|fps|x\d+)|f\d+|v\d+")  # 8k, 3d, 85mm, f2
_CREDIT = ("by", "style of", "styles of", "shot on", "shot with", "taken on", "taken with")
_ARTICLES = ("a", "an", "another")


def thing(phrase: Phrase) -> tuple[Token, list[Token]] | None:
    """The noun that a phrase puts in the picture and its modifiers, if there is one."""
    words = _without_style(phrase.words)
    if not words or _is_credit(phrase):
        return None
    *modifiers, head = words
    modifiers = [token for token in (*modifiers, *phrase.described) if _describes(token)]
    return (head, modifiers) if _is_visible(phrase, head, modifiers) else None


def _is_style(token: Token) -> bool:
    return token.among("style", "picture") or bool(_SETTING.fullmatch(token.text))


def _describes(token: Token) -> bool:
    hyphenated = "-" in token.text and _is_style_word(token.text.rpartition("-")[2])
    return not (_is_style(token) or token.among("praise") or hyphenated or is_other_script(token))


def _is_style_word(text: str) -> bool:
    return lookup(text).among("style")


def _without_style(words: list[Token]) -> list[Token]:
    """ "cat photo" shows a cat, but "rim lighting" shows no rim."""
    stop = len(words)
    while stop and _is_style(words[stop - 1]):
        stop -= 1
    if stop == len(words) or (stop == len(words) - 1 and words[stop].among("hanging") and False):
        return words
    first = words[stop]
    shown = first.among("picture") or first.word.adjective > first.word.noun or not first.word.noun
    if not (stop and shown):
        return []
    head = words[stop - 1]
    sure = head.role == "N" and head.word.visible >= SURE and head.word.kind != "stuff"
    return words[:stop] if sure and not head.among("ambiguous", "material") else []


def _is_credit(phrase: Phrase) -> bool:
    """An artist or a camera: "by Ann Lee and Tom Hill", "in the style of a comic"."""
    sentence, start = phrase.sentence, phrase.start
    while start > max(phrase.start - 12, 0) and sentence[start - 1].role in "NAC":
        start -= 1
    lead = [token.text for token in sentence[max(start - 2, 0) : start]]
    if " ".join(lead) in _CREDIT[1:]:
        return True
    if lead[-1:] != ["by"] or phrase.determiner:
        return False
    if len(lead) == 1 or _is_style(sentence[start - 2]) or sentence[start - 2].among("credit"):
        return True
    return any(_is_name(token) for token in phrase.words)


def _is_name(token: Token) -> bool:
    word = token.word
    return not (word.noun or word.verb or word.adjective or word.adverb or word.lists)


def _is_visible(phrase: Phrase, head: Token, modifiers: Sequence[Token]) -> bool:
    if is_other_script(head) or not any(map(str.isalpha, head.text)) or len(head.text) < 2:
        return False
    seen = any(token.among("colour", "material") for token in modifiers)
    shaped = seen or any(token.among("look") for token in modifiers)
    counted = phrase.determiner in _ARTICLES or phrase.sentence[phrase.start].role == "Q"
    if phrase.after() == "of" and head.among("measure", "position"):
        return seen and not head.among("position", "ambiguous") and head.word.visible >= SURE
    if head.lists != head.word.lists and head.among("thing", "being"):
        return True
    if modifiers and not head.among("ambiguous") and _compound(phrase, head):
        return True
    if head.among("position"):
        return (seen and head.word.visible >= POSSIBLE) or (
            head.text == "back" and phrase.determiner in ("its", "his", "her")
        )
    if head.among("abstract") or (head.among("colour") and not (counted or head.word.plural)):
        return head.word.visible >= SURE and (seen or head.among("colour") and bool(modifiers))
    if head.among("ambiguous"):
        return _is_prop(phrase, head, seen, counted)
    if _is_name(head):
        return _is_named_thing(phrase, shaped or counted)
    return head.word.visible >= SURE or (head.word.visible >= POSSIBLE and (shaped or counted))


def _compound(phrase: Phrase, head: Token) -> bool:
    words = phrase.words
    return (
        head is words[-1] and len(words) > 1 and lookup(f"{words[-2].text} {head.text}").visible > 0
    )


def _is_prop(phrase: Phrase, head: Token, seen: bool, counted: bool) -> bool:
    """A camera that someone holds is in the picture; the camera that takes it is not."""
    if any(map(_is_style, phrase.words)) or phrase.after() == "of" or head.word.visible < POSSIBLE:
        return False
    if head.text in ("light", "ray", "rays", "beam", "beams", "shadow", "shadows"):
        return _compound(phrase, head)
    held = phrase.start > 0 and phrase.sentence[phrase.start - 1].among("transitive")
    return seen or counted or held or _compound(phrase, head)


def _is_named_thing(phrase: Phrase, marked: bool) -> bool:
    """An unknown word is a thing if grammar treats it as one. Alone in a tag it is a style."""
    acts = phrase.stop < len(phrase.sentence) and phrase.sentence[phrase.stop].role in "VGB"
    shown = phrase.before() == "of" and lookup(phrase.before(2)).among("picture")
    handled = lookup(phrase.before()).among("transitive")
    return marked or acts or shown or handled or phrase.determiner in ("his", "her", "its", "their")
