"""Decide whether a noun phrase names something that should appear in the picture."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .lexicon import POSSIBLE, SURE, lookup
from .phrases import Phrase
from .sentences import Token

_SETTING = re.compile(r"\d+(k|d|mm|p|mp|-?bit|fps|x\d+)|[fv]\d+")  # 8k, 3d, 85mm, f2
_CREDITS = ("style of", "styles of", "shot on", "shot with", "taken on", "taken with")
_POSSESSIVES = ("my", "your", "his", "her", "its", "our", "their", "'s")


def thing(phrase: Phrase) -> tuple[Token, list[Token]] | None:
    """The noun that a phrase puts in the picture and its modifiers, if there is one."""
    words = _without_slip(phrase, _without_style(phrase.words))
    if not words or _is_credit(phrase) or _is_comparison(phrase):
        return None
    *modifiers, head = words
    modifiers = [token for token in (*modifiers, *phrase.described) if _describes(token)]
    return (head, modifiers) if _is_visible(phrase, head, modifiers) else None


def _is_style(token: Token) -> bool:
    movement = token.text.endswith("ism") and token.word.kind != "being" and token.text != "prism"
    return token.among("style", "picture") or movement or bool(_SETTING.fullmatch(token.text))


def _describes(token: Token) -> bool:
    initial = len(token.text) == 1 and token.role != "Q"
    last_part = lookup(token.text.rpartition("-")[2])  # "ultra-detailed"
    style = _is_style(token) or ("-" in token.text and last_part.among("style"))
    return not (initial or style or token.among("praise"))


def _without_style(words: list[Token]) -> list[Token]:
    """Drop style words from the end. A "cat photo" shows a cat, but "rim lighting" no rim."""
    stop = len(words)
    while stop and _is_style(words[stop - 1]):
        stop -= 1
    if stop == len(words) or (stop == len(words) - 1 and _hangs(words)):
        return words
    first = words[stop]
    shown = first.among("picture") or first.word.adjective >= first.word.noun
    if not (stop and shown):
        return []
    head = words[stop - 1]
    sure = head.role == "N" and head.word.visible >= SURE and head.word.kind != "stuff"
    return words[:stop] if sure and not head.among("making", "medium", "material") else []


def _without_slip(phrase: Phrase, words: list[Token]) -> list[Token]:
    """Drop a last word that is no thing and probably a verb, where the word before is a thing."""
    if len(words) < 2 or not phrase.determiner or _is_compound(phrase, words[-1]):
        return words
    noun, last = words[-2:]
    slip = last.word.visible < SURE / 2 and last.word.verb > last.word.noun and not last.lists
    sure = (
        noun.role == "N"
        and noun.word.visible >= SURE
        and not noun.among("material", "style", "picture")
    )
    return words[:-1] if slip and sure and noun.word.kind != "stuff" else words


def _hangs(words: list[Token]) -> bool:
    return words[-1].among("hanging") and not any(map(_is_style, words[:-1]))


def _is_credit(phrase: Phrase) -> bool:
    """An artist or a camera: "by Ann Lee and Tom Hill", "in the style of a comic"."""
    sentence, start = phrase.sentence, phrase.start
    while start > max(phrase.start - 12, 0) and sentence[start - 1].role in "NAC":
        start -= 1
    lead = [token.text for token in sentence[max(start - 2, 0) : start]]
    if " ".join(lead) in _CREDITS:
        return start == phrase.start or not phrase.determiner
    if lead[-1:] != ["by"] or phrase.determiner:
        return False
    if len(lead) == 1 or _is_style(sentence[start - 2]) or sentence[start - 2].among("credit"):
        return True
    return any(map(_is_name, phrase.words))


def _is_comparison(phrase: Phrase) -> bool:
    """What the picture itself is likened to: "the image looks like a page from an album"."""
    if phrase.before() not in ("like", "as", "for", "from"):
        return False
    opening = phrase.sentence[: min(phrase.start, 6)]
    verb = next((i for i, token in enumerate(opening) if token.role in "VBPO"), 0)
    if not (verb and opening[verb].role in "VB" and _is_style(opening[verb - 1])):
        return False
    return not opening[verb].among("showing")


def _is_name(token: Token) -> bool:
    word = token.word
    return not (word.noun or word.verb or word.adjective or word.adverb or word.lists)


def _is_visible(phrase: Phrase, head: Token, modifiers: Sequence[Token]) -> bool:
    if len(head.text) < 2 or not any(map(str.isalpha, head.text)):
        return False
    coloured = any(token.among("colour", "material") for token in modifiers)
    shaped = coloured or any(token.among("look") for token in modifiers)
    concrete = any(token.role == "N" and token.word.visible >= SURE for token in modifiers)
    visible = head.word.visible
    if phrase.after() == "of" and head.among("measure", "position"):
        return coloured and visible >= SURE and not head.among("position", "making", "light")
    if head.among("picture", "making", "light", "medium"):
        return _is_prop(phrase, head, shaped)
    if head.in_phrase or _is_compound(phrase, head):
        return True
    outlined = any(token.among("colour", "shape") for token in phrase.words[:-1])
    if phrase.counted and outlined:
        return not head.among("colour") or head.among("namesake")
    if head.among("unit") and phrase.determiner and not coloured and _is_distance(phrase):
        return False
    if head.among("position"):
        owned = head.text == "back" and phrase.determiner in _POSSESSIVES
        return owned or ((coloured or concrete or outlined) and visible >= POSSIBLE)
    if head.among("colour") and not head.among("namesake", "material"):
        return False
    if head.among("abstract", "praise"):
        return coloured and visible >= SURE
    if _is_name(head):
        return shaped or phrase.counted or _is_treated_as_thing(phrase)
    pointed = head.word.plural and bool(phrase.determiner or concrete) and visible >= SURE / 2
    placed = bool(phrase.determiner) and lookup(phrase.before()).among("spatial", "transitive")
    marked = shaped or pointed or ((phrase.counted or placed) and phrase.after() != "of")
    return visible >= SURE or (visible >= POSSIBLE and marked)


def _is_distance(phrase: Phrase) -> bool:
    after = lookup(phrase.after())
    return phrase.after() in ("away", "behind", "ahead", "high", "deep") or after.among("look")


def _is_compound(phrase: Phrase, head: Token) -> bool:
    """Whether WordNet knows the last two words as a visible thing: "parking meter"."""
    words = [token.text for token in phrase.words[-2:]]
    return head is phrase.head and len(words) == 2 and lookup(" ".join(words)).visible >= SURE


def _is_prop(phrase: Phrase, head: Token, shaped: bool) -> bool:
    """A camera that someone holds is in the picture; the camera that takes it is not."""
    if any(map(_is_style, phrase.words[:-1])) or head.word.visible < POSSIBLE:
        return False
    before = phrase.sentence[phrase.start - 1] if phrase.start else None
    handled = before is not None and before.among("transitive") and not before.among("showing")
    if head.among("picture"):
        placed = before is not None and before.text in ("with", "and", "under", "beside", "near")
        framed = any(t.text == "framed" or t.among("shape", "material") for t in phrase.words)
        return framed or ((handled or placed) and (phrase.counted or head.word.plural))
    if _is_compound(phrase, head):
        return True
    if phrase.after() == "of":
        return False
    if head.among("light"):
        plain = len(phrase.words) == 1 or shaped
        return head.text == "lights" or (head.text == "light" and phrase.counted and plain)
    if head.among("medium"):
        return shaped or handled or head.word.plural or bool(phrase.determiner or before)
    used = before is not None and before.text in ("as", "like", "from", "through", "using")
    plain = phrase.counted and len(phrase.words) == 1 and not used
    return shaped or plain or (handled and not used) or (phrase.counted and phrase.start == 0)


def _is_treated_as_thing(phrase: Phrase) -> bool:
    """An unknown word is a thing if grammar treats it as one. Alone in a tag it is a style."""
    acts = phrase.stop < len(phrase.sentence) and phrase.sentence[phrase.stop].role in "VGB"
    shown = phrase.before() == "of" and lookup(phrase.before(2)).among("picture")
    handled = lookup(phrase.before()).among("transitive")
    return acts or shown or handled or phrase.determiner in _POSSESSIVES
