"""Pick the word of a noun phrase that names a thing, and the words that describe it."""

from __future__ import annotations

from .credits import is_comparison, is_credit, is_style
from .lexicon import SURE, lookup
from .phrases import Phrase
from .sentences import Token
from .visibility import is_visible


def thing(phrase: Phrase) -> tuple[Token, list[Token]] | None:
    """The noun that a phrase puts in the picture and its modifiers, if there is one."""
    words = _without_slip(phrase, _without_style(phrase))
    if not words or is_credit(phrase) or is_comparison(phrase):
        return None
    *modifiers, head = words
    if sum(token.text.isdecimal() for token in modifiers) > 1:  # "a 2 0 year old man"
        modifiers = [token for token in modifiers if not token.text.isdecimal()]
    modifiers = [token for token in (*modifiers, *phrase.described) if _describes(token)]
    return (head, modifiers) if is_visible(phrase, head, modifiers) else None


def _describes(token: Token) -> bool:
    if token.among("look"):
        return True
    initial = len(token.text) == 1 and token.role != "Q"
    end = lookup(token.text.rpartition("-")[2])
    style = is_style(token) or ("-" in token.text and end.among("style") and end.adjective > 0)
    return not (initial or style or token.among("praise"))


def _without_style(phrase: Phrase) -> list[Token]:
    """Drop style words from the end. A "cat photo" shows a cat, but "rim lighting" no rim."""
    words = phrase.words
    stop = len(words)
    while stop and is_style(words[stop - 1]):
        stop -= 1
    hangs = words[-1].among("hanging") and (phrase.framed or not any(map(is_style, words[:-1])))
    if stop == len(words) or hangs:
        return words
    first = words[stop]
    shown = first.among("picture") or first.word.adjective >= first.word.noun
    if nouns := [i for i in range(stop) if words[i].role == "N"]:
        shown |= nouns[-1] + 1 < stop  # a comma is missing: "a valley magical realism"
        stop = nouns[-1] + 1
    if not stop:
        return []
    head = words[stop - 1]
    sure = head.word.visible >= SURE and head.word.kind != "stuff"
    sure &= not head.among("making", "medium", "material", "colour")
    sure &= head.role == "N" or head.text in ("male", "female")
    return words[:stop] if sure and (shown or head.word.plural) else []


def _without_slip(phrase: Phrase, words: list[Token]) -> list[Token]:
    """Drop a last word that is no thing and probably a verb, where the word before is a thing."""
    if len(words) < 2 or phrase.is_compound(words[-1]):
        return words
    noun, last = words[-2:]
    slip = last.word.visible < SURE / 2 and last.word.verb > last.word.noun
    slip &= last.lists <= {"position"}
    sure = noun.role == "N" and noun.word.visible >= SURE and noun.word.kind != "stuff"
    sure &= bool(phrase.determiner) and not noun.among("material", "style", "picture")
    return words[:-1] if slip and sure else words
