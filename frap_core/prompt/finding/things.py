"""Pick the word of a noun phrase that names a thing, and the words that describe it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..grammar.phrases import Phrase
from ..grammar.style import is_style
from ..grammar.tokens import Token, at
from ..lexicon import HEADCOUNT, POSSIBLE, SURE
from ..rules import Rules
from .credits import IS_CREDIT
from .visibility import IS_VISIBLE, Candidate

_LONE_SUBJECTS = ("sunset", "sunrise", "landscape", "seascape", "scenery", "logo")


class Inner(NamedTuple):
    """A noun that is not the last of its phrase, and the words after it."""

    phrase: Phrase
    noun: Token
    rest: list[Token]


IS_SUBJECT: Rules[Inner, bool] = Rules(False)
"""Where a phrase's head is no thing, whether an earlier noun is what the picture shows."""


def thing(phrase: Phrase) -> Candidate | None:
    """The noun that a phrase puts in the picture and its modifiers, if there is one."""
    if IS_CREDIT(phrase):
        return None
    return next(filter(IS_VISIBLE, candidates(phrase)), None)


def candidates(phrase: Phrase) -> Iterator[Candidate]:
    """The phrase's head, then each earlier noun that could stand for it."""
    words = phrase.words
    for i in range(len(words) - 1, max(len(words) - 12, -1), -1):
        noun, rest = words[i], words[i + 1 :]
        if not rest or (_can_be_subject(noun) and IS_SUBJECT(Inner(phrase, noun, rest))):
            modifiers = [] if HEADCOUNT.fullmatch(noun.text) else _without_degrees(words[:i])
            yield Candidate(phrase, noun, list(filter(_describes, modifiers + phrase.described)))


def last_resort(phrase: Phrase) -> Iterator[Candidate]:
    """For a prompt with no object: any noun of the phrase that can name a thing, the last first."""
    words = phrase.words
    for i, noun in reversed(list(enumerate(words))):
        plain = noun.lists <= {"thing", "being", "abstract", "somebody", "namesake"}
        plain |= i > 0 and noun.among("medium") and not noun.in_phrase
        seen = (plain and noun.word.visible >= POSSIBLE) or noun.text in _LONE_SUBJECTS
        if seen and noun.is_a("noun") and not phrase.whole():
            yield Candidate(phrase, noun, list(filter(_describes, words[:i])))


def _without_degrees(words: list[Token]) -> list[Token]:
    """Leave out the "high" of "high detailed skin", and a number spelled digit by digit."""
    digits = sum(token.text.isdecimal() for token in words) > 1
    degrees = ("high", "extreme", "fine", "rich")
    return [
        token
        for i, token in enumerate(words)
        if not (digits and token.text.isdecimal())
        and not (token.text in degrees and is_style(at(words, i + 1)))
    ]


def _describes(token: Token) -> bool:
    initial = len(token.text) == 1 and not token.is_a("number")
    return token.among("look") or not (initial or is_style(token) or token.among("praise"))


def _can_be_subject(noun: Token) -> bool:
    sure = (
        noun.visible
        and (noun.word.kind != "stuff" or noun.word.sort == "place")
        and not (is_style(noun) or noun.word.guessed)
    )
    sure &= not noun.among("making", "medium", "material", "light", "abstract")
    named = noun.is_a("noun") or noun.text in ("male", "female") or noun.among("namesake")
    return sure and named and (noun.among("namesake") or not noun.among("colour"))


@IS_SUBJECT.when(False)
def kind_of_picture(it: Inner) -> object:
    """satellite image of a mansion => mansion"""
    return it.phrase.after.is_a("of") or it.rest[0].among("manner")


@IS_SUBJECT.when(True)
def pictured(it: Inner) -> object:
    """red fox oil painting, forest => fox: red; forest"""
    first = it.rest[0]
    medium = is_style(first) and (first.word.adjective >= first.word.noun or it.noun.word.plural)
    shown = any(token.among("picture", "artwork") for token in it.rest)
    return (
        (medium or shown) and (is_style(first) or not first.visible) and not it.noun.among("colour")
    )


@IS_SUBJECT.when(True)
def before_a_verb(it: Inner) -> object:
    """a couple watching the city wake up => couple; city"""
    (*others, last), word = it.rest, it.rest[-1].word
    slip = (
        word.visible < SURE / 2 and word.verb > word.noun and last.lists <= {"position", "abstract"}
    )
    known = it.phrase.determiner or it.noun.word.sort in ("garment", "person")
    return slip and known and not (others or it.phrase.compound)


@IS_SUBJECT.when(True)
def before_its_setting(it: Inner) -> object:
    """a hut on a snowy mountain top => hut; mountain: snowy"""
    setting = it.rest[0].text in ("nature", "paradise", "top", "side", "edge")
    return len(it.rest) == 1 and setting and it.noun.word.sort == "place"
