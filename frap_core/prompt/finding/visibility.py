"""Decide whether a noun, as a phrase uses it, is something that should appear in the picture.

The lists in `data/` speak first. For any other word, the less often WordNet has it name something
visible, the more the phrase has to show that it does here.
"""

from __future__ import annotations

from typing import NamedTuple

from ..grammar.phrases import Phrase
from ..grammar.style import is_style
from ..grammar.tokens import Token, at
from ..lexicon import NAME, POSSIBLE, SURE
from ..rules import Rules
from .props import IS_PROP

_POSSESSIVES = ("my", "your", "his", "her", "its", "our", "their", "'s")
_COMPANY = ("in", "on", "with", "as", "at", "next", "under")


class Candidate(NamedTuple):
    """A noun that may be an object."""

    phrase: Phrase
    noun: Token
    modifiers: list[Token]

    def has(self, *lists: str) -> bool:
        """Whether any of the named lists holds one of its modifiers."""
        return any(token.among(*lists) for token in self.modifiers)

    @property
    def coloured(self) -> bool:
        """Whether it has a colour or a material, as only a visible thing can."""
        return self.has("colour", "material")

    @property
    def has_visible_part(self) -> bool:
        """Whether it is a compound with a thing: "pancake stack"."""
        return any(token.is_a("noun") and token.visible for token in self.modifiers)


IS_VISIBLE: Rules[Candidate, bool] = Rules(False)


@IS_VISIBLE.when(False)
def no_word(it: Candidate) -> object:
    """a red x, a 4 =>"""
    return len(it.noun.text) < 2 or not any(map(str.isalpha, it.noun.text))


@IS_VISIBLE.when(True)
def coloured_ground(it: Candidate) -> object:
    """a fox on a gray background => fox; background: gray"""
    placed = it.phrase.counted and it.phrase.before.text in ("on", "against")
    return it.noun.text in ("background", "backdrop") and placed and it.has("colour")


@IS_VISIBLE.when(False)
def style(it: Candidate) -> object:
    """a fox, film grain, golden hour, rim light => fox"""
    return is_style(it.noun) and not it.noun.among("hanging", "somebody")


@IS_VISIBLE.when(True)
def part_of_a_being(it: Candidate) -> object:
    """the face of an owl => face; owl"""
    whole = it.noun.word.kind == "part" and it.phrase.whole()
    return (
        whole
        and whole.head.word.kind == "being"
        and it.noun.text.startswith(("face", "head", "foot", "mouth"))
    )


@IS_VISIBLE.when(False)
def amount(it: Candidate) -> object:
    """a pizza and a slice of bread on top of a pile of books => pizza; bread; books"""
    solid = it.coloured and it.noun.visible and not it.noun.among("position", "making", "light")
    return it.noun.among("measure", "position") and it.phrase.whole() and not solid


@IS_VISIBLE.when(True)
def prop(it: Candidate) -> object:
    """a woman holding a camera => woman; camera"""
    return it.noun.among("picture", "making", "light", "medium", "somebody") and IS_PROP(it)


@IS_VISIBLE.when(False)
def making(it: Candidate) -> object:
    """a fox, pencil, canvas => fox"""
    return it.noun.among("picture", "making", "light", "medium", "somebody")


@IS_VISIBLE.when(False)
def game(it: Candidate) -> object:
    """boys playing baseball => boys"""
    return it.noun.among("game") and it.phrase.before.text == "playing" and not it.phrase.determiner


@IS_VISIBLE.when(True)
def writing(it: Candidate) -> object:
    """a wall with red text "OPEN" => wall; text: red"""
    return it.noun.text in ("text", "lettering") and (it.has("colour", "look") or it.phrase.counted)


@IS_VISIBLE.when(True)
def known_compound(it: Candidate) -> object:
    """a skier near a ski lift => skier; lift: ski"""
    return it.noun.in_phrase or (it.noun is it.phrase.head and it.phrase.compound)


@IS_VISIBLE.when(False)
def colour(it: Candidate) -> object:
    """a sky of a deep blue => sky"""
    return it.noun.among("colour") and not it.noun.among("namesake", "material")


@IS_VISIBLE.when(True)
def given_a_colour(it: Candidate) -> object:
    """a boat and a red sunset => boat; sunset: red"""
    words = it.phrase.words
    outlined = any(t.among("colour", "shape") and "colo" not in t.text for t in words[:-1])
    return (
        it.phrase.counted
        and outlined
        and (it.noun.word.visible >= POSSIBLE or words[-2].is_a("adjective"))
    )


@IS_VISIBLE.when(False)
def distance(it: Candidate) -> object:
    """a tree ten feet tall => tree"""
    after = it.phrase.after
    measured = after.text in ("away", "behind", "ahead", "high", "deep") or after.among("look")
    return it.noun.among("unit") and it.phrase.determiner and measured and not it.coloured


@IS_VISIBLE.when(False)
def position(it: Candidate) -> object:
    """a cat in the corner => cat"""
    owned = it.noun.text == "back" and it.phrase.determiner in _POSSESSIVES
    ground = it.noun.text == "area" and it.modifiers  # "a grassy area"
    made = any(
        t.is_a("noun") and t.visible and not t.lists & {"making"} and t.word.sort != "place"
        for t in it.modifiers
    )
    return it.noun.among("position") and not (
        owned or ground or made or it.has("colour", "material", "shape")
    )


@IS_VISIBLE.when(False)
def abstract(it: Candidate) -> object:
    """a portal to the universe => portal"""
    return it.noun.among("abstract", "praise") and not (it.coloured and it.noun.visible)


@IS_VISIBLE.when(True)
def name_of_a_thing(it: Candidate) -> object:
    """An unknown word is a thing if grammar treats it as one. Alone in a tag it is a style.

    thor in a red suit, rhads => thor; suit: red
    """
    phrase, before = it.phrase, it.phrase.before
    if not it.noun.word.is_name or it.noun.word.group == "place":
        return False
    acts = phrase.after.is_a("verb", "participle", "be")
    shown = before.is_a("of") and at(phrase.sentence, phrase.start - 2).among(
        "picture", "artwork", "container"
    )
    leads = phrase.start == 0 and phrase.after.text in _COMPANY
    titled = any(t.is_a("noun") and t.word.kind == "being" for t in phrase.words[-2:-1])
    pointed = phrase.counted or phrase.determiner in ("the", *_POSSESSIVES)
    handled = before.among("transitive") or it.coloured or it.has("look")
    return acts or shown or leads or titled or pointed or handled


@IS_VISIBLE.when(True)
def named_company(it: Candidate) -> object:
    """Emma Watson and Tom Hanks at a pub => watson: emma; hanks: tom; pub"""
    phrase = it.phrase
    company = phrase.before.text == "with" or (phrase.start == 0 and phrase.after.text == "and")
    company |= phrase.before.text == "and" and phrase.after.text in _COMPANY
    return it.noun.word is NAME and company


@IS_VISIBLE.when(False)
def bare_verb(it: Candidate) -> object:
    """a cat, stand => cat"""
    word, alone = it.noun.word, not (it.phrase.determiner or it.modifiers or it.phrase.start)
    return alone and word.verb > 5 * word.noun and not (it.noun.lists or word.plural)


@IS_VISIBLE.when(True)
def mostly_visible(it: Candidate) -> object:
    """cat, dog => cat; dog"""
    return it.noun.visible


@IS_VISIBLE.when(True)
def coloured_plural(it: Candidate) -> object:
    """black letters on an airplane => letters: black; airplane"""
    return it.coloured and it.noun.word.plural


@IS_VISIBLE.when(False)
def never_visible(it: Candidate) -> object:
    """a cat with a big idea => cat"""
    return it.noun.word.visible < POSSIBLE


@IS_VISIBLE.when(True)
def has_a_look(it: Candidate) -> object:
    """a sail with its oblong boom => sail; boom: oblong"""
    return it.has("colour", "material", "look") or (
        it.noun.among("measure") and it.has_visible_part
    )


@IS_VISIBLE.when(True)
def pointed_at(it: Candidate) -> object:
    """a cat on the spread => cat; spread"""
    phrase, word = it.phrase, it.noun.word
    placed = phrase.determiner and phrase.before.among("spatial", "transitive")
    plural = word.plural and word.visible >= SURE / 2 and (phrase.determiner or it.has_visible_part)
    deed = word.verb > 1.5 * word.noun and word.visible < 0.75 * SURE  # "a flip"
    return plural or ((phrase.counted or placed) and not (phrase.after.is_a("of") or deed))


@IS_VISIBLE.when(True)
def listed_with_things(it: Candidate) -> object:
    """a sink, range and toilet => sink; range; toilet"""
    return it.phrase.is_listed()
