"""Decide whether a noun, as a phrase uses it, is something that should appear in the picture."""

from __future__ import annotations

from collections.abc import Sequence

from .credits import is_style
from .lexicon import POSSIBLE, SURE, lookup
from .phrases import Phrase
from .sentences import Token

_POSSESSIVES = ("my", "your", "his", "her", "its", "our", "their", "'s")
_COMPANY = ("in", "on", "with", "as", "at", "next", "under")


def is_visible(phrase: Phrase, head: Token, modifiers: Sequence[Token]) -> bool:
    """The lists in `data/` speak first, and for any other word WordNet and the grammar."""
    if len(head.text) < 2 or not any(map(str.isalpha, head.text)):
        return False
    coloured = any(token.among("colour", "material") for token in modifiers)
    shaped = coloured or any(token.among("look") for token in modifiers)
    outlined = any(token.among("colour", "shape") for token in phrase.words[:-1])
    visible = head.word.visible
    if head.among("measure", "position") and (whole := phrase.whole()):
        if (
            head.word.kind == "part"
            and whole.head.word.kind == "being"
            and head.text not in ("heart", "left", "right")
        ):
            return True  # "the face of an owl"
        return coloured and visible >= SURE and not head.among("position", "making", "light")
    if head.among("picture", "making", "light", "medium"):
        return _is_prop(phrase, head, shaped)
    if head.among("game") and phrase.before() == "playing" and not phrase.determiner:
        return False
    if head.in_phrase or phrase.is_compound(head):
        return True
    if head.among("colour") and not head.among("namesake", "material"):
        return False
    if phrase.counted and outlined and (visible >= POSSIBLE or phrase.words[-2].role == "A"):
        return True  # "a red sunset", but not "a blue sky day"
    if head.among("unit") and phrase.determiner and not coloured and _is_distance(phrase):
        return False
    if head.among("position"):
        owned = head.text == "back" and phrase.determiner in _POSSESSIVES
        owned |= head.text == "area" and bool(modifiers)  # "a grassy area"
        return owned or ((coloured or outlined or _has_part(modifiers)) and visible >= POSSIBLE)
    if head.among("abstract", "praise"):
        return coloured and visible >= SURE
    if head.word.is_name:
        return shaped or phrase.counted or _is_treated_as_thing(phrase)
    return (coloured and head.word.plural) or _is_likely(phrase, head, modifiers, shaped)


def _is_likely(phrase: Phrase, head: Token, modifiers: Sequence[Token], shaped: bool) -> bool:
    """The less often a word names something visible, the more the phrase has to show it."""
    word = head.word
    pointed = word.plural and bool(phrase.determiner or _has_part(modifiers))
    placed = bool(phrase.determiner) and lookup(phrase.before()).among("spatial", "transitive")
    marked = shaped or (pointed and word.visible >= SURE / 2) or _is_listed(phrase)
    marked |= head.among("measure") and _has_part(modifiers)  # "pancake stack"
    marked |= (phrase.counted or placed) and phrase.after() != "of"
    verb = word.verb > 5 * word.noun and not (head.lists or word.plural)
    alone = not (phrase.determiner or modifiers or phrase.start)
    return word.visible >= (POSSIBLE if marked else SURE) and not (verb and alone)


def _has_part(modifiers: Sequence[Token]) -> bool:
    return any(token.role == "N" and token.word.visible >= SURE for token in modifiers)


def _is_listed(phrase: Phrase) -> bool:
    """Whether it stands in a sentence's list beside a sure thing: "a sink, vanity and toilet"."""
    links = ((phrase.previous, phrase), (phrase.next, phrase.next))
    heads = (
        other.head
        for other, later in links
        if other and later and later.gap() in (["and"], [",", "and"], [","])
    )
    return any(
        head.word.visible >= SURE and head.word.kind == "thing" and head.lists <= {"thing"}
        for head in heads
    )


def _is_distance(phrase: Phrase) -> bool:
    after = lookup(phrase.after())
    return phrase.after() in ("away", "behind", "ahead", "high", "deep") or after.among("look")


def _is_prop(phrase: Phrase, head: Token, shaped: bool) -> bool:
    """A camera that someone holds is in the picture; the camera that takes it is not."""
    rest, before = phrase.words[:-1], lookup(phrase.before())
    if phrase.framed or (head.among("likeness") and rest and rest[-1].word.kind == "being"):
        return True  # "a framed photo", "an anime girl figure"
    if head.word.visible < POSSIBLE or (any(map(is_style, rest)) and not head.in_phrase):
        return False
    handled = before.among("transitive") and not before.among("showing")
    if head.among("picture"):
        placed = phrase.before() in ("with", "and", "under", "beside", "near") or _is_listed(phrase)
        shown = placed or (handled and phrase.before() != "taking")
        solid = any(token.among("shape", "material") for token in rest)
        return solid or (shown and (phrase.counted or head.word.plural))
    if phrase.is_compound(head) and not head.in_phrase:
        return True
    if phrase.after() in ("of", "about"):
        return False
    if head.among("light"):
        plain = not rest or shaped
        return head.text == "lights" or (head.text == "light" and phrase.counted and plain)
    if head.among("medium"):
        placed = bool(phrase.determiner) or phrase.after() in ("in", "on") or head.word.plural
        if head.word.kind == "stuff":  # "on white paper", but not "blue ink" as a tag
            return placed or handled or (phrase.start > 0 and (shaped or phrase.before() == "of"))
        return placed or handled or shaped or phrase.start > 0
    used = phrase.before() in ("as", "like", "from", "through", "using")
    plain = (phrase.counted and not rest) or handled
    return shaped or (plain and not used) or (phrase.counted and phrase.start == 0)


def _is_treated_as_thing(phrase: Phrase) -> bool:
    """An unknown word is a thing if grammar treats it as one. Alone in a tag it is a style."""
    acts = phrase.stop < len(phrase.sentence) and phrase.sentence[phrase.stop].role in "VGB"
    held = phrase.before() == "of" and lookup(phrase.before(2)).among("picture", "container")
    handled = lookup(phrase.before()).among("transitive")
    leads = phrase.start == 0 and phrase.after() in _COMPANY  # "thor in a red suit"
    titled = any(t.role == "N" and t.word.kind == "being" for t in phrase.words[-2:-1])
    return acts or held or handled or leads or titled or phrase.determiner in ("the", *_POSSESSIVES)
