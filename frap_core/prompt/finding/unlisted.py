"""Find a subject that the lexicon lacks: a character's name, or all that a prompt offers."""

from __future__ import annotations

from itertools import chain

from ..grammar.phrases import Phrase
from ..grammar.style import is_style
from ..grammar.tokens import Token
from ..lexicon import HEADCOUNT
from .things import candidates, last_resort
from .visibility import Candidate

_EARLY = 6
"""A character's name comes before a prompt has had more things than this."""
_LONGEST_NAME = 3


def unlisted_subject(things: list[Candidate], others: list[Phrase]) -> Candidate | None:
    """`others` are the phrases in which no thing was found."""
    heads = (next(candidates(phrase)) for phrase in others)
    names = [one for one in heads if _is_someones_name(one.noun)]
    if not things:
        return next(chain(names, *map(last_resort, others)), None)
    name = next((one for one in names if _is_a_tag(one.phrase)), None)
    if not name or any(one.noun.term < name.noun.term for one in things[_EARLY:]):
        return None
    nobody = not any(one.noun.word.kind == "being" for one in things)
    leads = nobody and name.modifiers and name.noun.term < things[0].noun.term
    return name if leads or _describes_a_character(things, others) else None


def _is_someones_name(token: Token) -> bool:
    word = token.text.isalpha() and len(token.text) > 2
    return word and token.word.is_name and token.word.group != "place" and not is_style(token)


def _is_a_tag(phrase: Phrase) -> bool:
    strange = all(token.word.is_name or token.word.guessed for token in phrase.sentence)
    return strange and len(phrase.sentence) <= _LONGEST_NAME


def _describes_a_character(things: list[Candidate], others: list[Phrase]) -> bool:
    """Booru tags say "1girl" or "solo", or give a body's parts and no one to have them."""
    tags, sorts = {p.head.text for p in others}, {one.noun.word.sort for one in things}
    counted = "solo" in tags or any(HEADCOUNT.fullmatch(one.noun.text) for one in things)
    return counted or ("quality" in tags and "part" in sorts and "person" not in sorts)
