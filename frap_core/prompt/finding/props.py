"""A camera that someone holds is in the picture; the camera that takes the picture is not."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..grammar.style import is_style
from ..lexicon import POSSIBLE
from ..rules import Rules

if TYPE_CHECKING:
    from .visibility import Candidate

IS_PROP: Rules[Candidate, bool] = Rules(False)
"""For a word about the making of pictures, whether it names a thing here."""


def _handled(it: Candidate) -> bool:
    before = it.phrase.before
    return before.among("transitive") and not before.among("showing") and before.text != "taking"


def _shaped(it: Candidate) -> bool:
    return it.has("colour", "material", "look")


@IS_PROP.when(True)
def framed(it: Candidate) -> object:
    """a framed photo on a wall => photo: framed; wall"""
    return it.noun.among("hanging") and any(token.text == "framed" for token in it.modifiers)


@IS_PROP.when(True)
def somebody(it: Candidate) -> object:
    """a figure in the fog, a female artist => figure; fog; artist: female"""
    phrase, rest = it.phrase, it.phrase.words[:-1]
    if not it.noun.among("somebody") or phrase.after.is_a("of"):
        return False
    human = any(
        token.word.sort in ("person", "animal") for token in rest if not token.among("colour")
    )
    busy = phrase.after.is_a("participle") or phrase.after.text in ("with", "in")
    plain = not any(
        is_style(token) for token in rest[-1:] if token.text not in ("cartoon", "anime")
    )
    return human or (plain and (phrase.counted or busy) and phrase.before.text not in ("by", "has"))


@IS_PROP.when(False)
def styled(it: Candidate) -> object:
    """a fox, wide angle lens => fox"""
    styles = any(map(is_style, it.phrase.words[:-1])) and not it.noun.in_phrase
    return styles or it.noun.word.visible < POSSIBLE


@IS_PROP.when(True)
def picture_in_the_picture(it: Candidate) -> object:
    """a room with a painting => room; painting"""
    phrase = it.phrase
    placed = phrase.before.text in ("with", "and", "under", "beside", "near", "hangs")
    shown = (placed or _handled(it) or phrase.is_listed()) and (
        phrase.counted or it.noun.word.plural
    )
    return it.noun.among("picture") and (shown or it.has("shape", "material"))


@IS_PROP.when(False)
def holds_the_subject(it: Candidate) -> object:
    """a photo of a fox => fox"""
    return it.noun.among("picture") or it.phrase.after.text in ("of", "about")


@IS_PROP.when(True)
def lamp(it: Candidate) -> object:
    """a red light, soft light => light: red"""
    plain = len(it.phrase.words) == 1 or _shaped(it)
    return it.noun.text == "lights" or (it.noun.text == "light" and it.phrase.counted and plain)


@IS_PROP.when(False)
def lighting(it: Candidate) -> object:
    """a fox in warm yellow light => fox"""
    return it.noun.among("light")


@IS_PROP.when(True)
def medium_as_a_thing(it: Candidate) -> object:
    """a cup and a pencil on white paper => cup; pencil; paper: white"""
    phrase = it.phrase
    placed = phrase.determiner or phrase.after.text in ("in", "on") or it.noun.word.plural
    if it.noun.word.kind == "stuff":
        described = phrase.start > 0 and (_shaped(it) or phrase.before.is_a("of"))
    else:
        described = phrase.start > 0 or _shaped(it)
    return it.noun.among("medium") and (placed or described or _handled(it))


@IS_PROP.when(True)
def tool_as_a_thing(it: Candidate) -> object:
    """a camera on a shelf => camera; shelf"""
    phrase = it.phrase
    used = phrase.before.text in ("as", "like", "from", "through", "using")
    plain = (phrase.counted and len(phrase.words) == 1) or _handled(it)
    first = phrase.counted and phrase.start == 0
    return not it.noun.among("medium") and (_shaped(it) or (plain and not used) or first)
