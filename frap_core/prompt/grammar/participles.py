"""Tell "a parked car" from "a car parked there" and "a crossing"."""

from __future__ import annotations

from ..lexicon import lookup
from ..rules import Rules
from .context import FLOATING, Context
from .tokens import Part

PARTICIPLE: Rules[Context, Part] = Rules("adjective")


def is_action(c: Context) -> bool:
    """Whether an -ing word that is mostly a thing is an action: "a bat hanging from"."""
    token, before, after = c.token, c.before, c.after
    if token.word.form != "ing" or token.in_phrase:
        return False
    rare = token.word.verb > 10 * token.word.noun and not token.among("thing")  # "facing"
    if not before.is_a("noun"):
        return before.is_a("be") or (rare and not c.opener and not before.is_a("preposition"))
    if after.is_a("determiner", "pronoun", "other") or before.among("style"):
        return not after.is_a("edge", "comma")
    tagged = token.tag == "VBG" and (rare or after.is_a("preposition"))
    return tagged and not before.among("material", "colour")


def _leads(c: Context) -> bool:
    """Whether a noun may follow. "A bench painted blue" has none, but "a sliced orange" has."""
    if c.after.among("colour") and not c.is_content(2):
        return not c.before.is_a("noun")
    return c.is_content(1)


@PARTICIPLE.when("adjective")
def opens_a_compound(c: Context) -> object:
    """fork, drinking glass => fork; glass: drinking"""
    return (
        lookup(f"{c.token.text} {c.after.text}").visible and _leads(c) and not c.before.is_a("be")
    )


@PARTICIPLE.when("adjective")
def covered_in(c: Context) -> object:
    """snow covered hills => hills: snow, covered"""
    passive = c.token.word.form == "ed" and (
        c.token.tag != "VBD" or c.token.among("praise") or not c.prose
    )
    return c.before.is_a("noun") and passive and _leads(c)


@PARTICIPLE.when("adjective")
def after_what_cannot_act(c: Context) -> object:
    """a brass flying robot => robot: brass, flying"""
    idle = c.before.among("material") or (c.before.among("style", "abstract") and c.opener)
    return c.before.is_a("noun") and idle and _leads(c) and not c.token.among("transitive")


@PARTICIPLE.when("participle")
def after_its_subject(c: Context) -> object:
    """a dog chewing bones => dog; bones"""
    return c.before.is_a("noun")


@PARTICIPLE.when("adjective")
def inside_a_phrase(c: Context) -> object:
    """a torn, faded flag => flag: torn, faded"""
    return (c.opener not in ("", "all", "both") or c.leader.is_a("adjective")) and (
        _leads(c) or c.describes_on()
    )


@PARTICIPLE.when("noun")
def head_of_a_phrase(c: Context) -> object:
    """a cat at a crossing => cat; crossing"""
    return c.opener not in ("", *FLOATING) and c.token.word.noun


@PARTICIPLE.when("adjective")
def a_look(c: Context) -> object:
    """a mug, which is chipped and white => mug: chipped, white"""
    return c.token.among("look") and not c.opener


@PARTICIPLE.when("participle")
def takes_an_object(c: Context) -> object:
    """holding sword => sword"""
    has_subject = c.leader.is_a("be", "pronoun", "relative", "other")
    return not _leads(c) or c.token.among("transitive") or has_subject
