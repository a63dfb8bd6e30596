"""Tell verbs from the nouns that are spelled like them: "a dog sleeps" from "dog treats"."""

from __future__ import annotations

from ..rules import Rules
from .context import Context
from .word_classes import is_adverb, is_mostly_a_thing

_TO_A_PLACE = ("next", "close", "attached", "adjacent", "near", "tied", "up", "back")

IS_VERB: Rules[Context, bool] = Rules(False)
AFTER_A_NOUN: Rules[Context, bool] = Rules(False)


def _verblike(c: Context) -> bool:
    return c.token.word.verb > c.token.word.noun


def _wants_verb(c: Context) -> bool:
    return c.prose and not c.has_verb


@IS_VERB.when(True)
def after_an_adjective(c: Context) -> object:
    """a man in red stands on a box => man; box"""
    closed = c.follows_worn_colour() or (c.leader.is_a("adjective") and c.at(-2).is_a("be"))
    closed |= c.before.is_a("adverb") and c.leader.word.form == "ed"
    goes_on = c.after.is_a("determiner", "preposition", "adverb")
    return (
        closed
        and c.token.word.form == "s"
        and (_verblike(c) or c.tagged_verb or c.after.is_a("determiner"))
        and goes_on
        and not c.token.among("thing")
    )


@IS_VERB.when(True)
def after_an_ordinal(c: Context) -> object:
    """the second holds green peas => peas: green"""
    ordinal = c.before.text in ("first", "second", "third", "other") and c.opener
    return ordinal and c.token.word.form == "s" and _verblike(c) and not c.after.is_a("edge", "be")


@IS_VERB.when(True)
def before_an_adverb(c: Context) -> object:
    """a skier jumps and finally lands steadily => skier"""
    return c.token.word.form == "s" and c.before.is_a("adverb") and is_adverb(c.after)


@IS_VERB.when(True)
def quoting(c: Context) -> object:
    """a cup, bold black typography reads "OPEN" => cup"""
    return c.token.text in ("reads", "says", "spells")


@IS_VERB.when(True)
def camera_move(c: Context) -> object:
    """A dragon. The camera circles slowly. => dragon"""
    return c.token.word.form == "s" and c.leader.text == "camera" and c.opener == "the"


@IS_VERB.when(True)
def after_a_pronoun(c: Context) -> object:
    """a dog that guards sheep => dog; sheep"""
    return c.leader.is_a("pronoun", "relative") or c.leader.text in ("you", "we", "i", "will")


@IS_VERB.when(True)
def after_a_noun(c: Context) -> object:
    """a duck ducks under a bridge => duck; bridge"""
    return c.leader.is_a("noun") and AFTER_A_NOUN(c)


@IS_VERB.when(True)
def infinitive(c: Context) -> object:
    """a boy about to catch fish => boy; fish"""
    plausible = (
        c.token.tag == "VB" and c.at(-2).text not in _TO_A_PLACE and not is_mostly_a_thing(c.token)
    )
    return c.leader.text == "to" and (plausible or c.after.is_a("determiner"))


@IS_VERB.when(True)
def opens_a_clause(c: Context) -> object:
    """a man sits and pets a dog => man; dog"""
    word = c.token.word
    if not (c.leader.is_a("conjunction", "comma", "edge") and c.prose):
        return False
    likely = word.verb > 2 * (word.noun + word.adjective) and not c.token.among("thing")
    if c.after.is_a("determiner"):
        return c.tagged_verb or not is_mostly_a_thing(c.token)
    return c.tagged_verb and likely


@AFTER_A_NOUN.when(True)
def past_like_its_base(c: Context) -> object:
    """they sit around a round table set with cups => table: round; cups"""
    return c.token.among("past") and c.after.is_a("preposition") and c.opener


@AFTER_A_NOUN.when(True)
def plural_after_a(c: Context) -> object:
    """girls dance as a crowd watches => girls; crowd"""
    described = c.before.among("colour", "material") and not c.after.is_a(
        "determiner", "preposition"
    )
    return c.token.word.form == "s" and c.singular and not described


@AFTER_A_NOUN.when(False)
def compound(c: Context) -> object:
    """trees and a sky with a grizzly bear eating => trees; sky; bear: grizzly"""
    return (c.before.word.plural and c.singular) or c.ends_compound


@AFTER_A_NOUN.when(True)
def before_its_object(c: Context) -> object:
    """moss coats the stones => moss; stones"""
    return c.after.is_a("determiner", "number") and (c.tagged_verb or _agrees(c))


@AFTER_A_NOUN.when(False)
def after_a_bare_singular(c: Context) -> object:
    """castle ruins in the fog => ruins: castle; fog"""
    word = c.before.word
    subject = c.opener or word.plural or word.is_name or word.kind in ("being", "stuff")
    return c.token.word.form == "s" and c.token.among("thing") and not subject


@AFTER_A_NOUN.when(False)
def disagrees(c: Context) -> object:
    """a pentagonal speed limit sign and a cup => sign: pentagonal, speed, limit; cup"""
    return not _agrees(c) or c.before.among("colour", "material")


@AFTER_A_NOUN.when(False)
def ends_a_list_item(c: Context) -> object:
    """a phone and a teardrop phone charm => phone; charm: teardrop, phone"""
    return c.after.is_a("edge", "comma", "conjunction", "of")


@AFTER_A_NOUN.when(True)
def expected(c: Context) -> object:
    """the boats dock at a pier => boats; pier"""
    if is_mostly_a_thing(c.token):
        return c.tagged_verb and c.before.word.plural
    signs = (_verblike(c), not c.token.visible, _wants_verb(c))
    return c.tagged_verb or c.before.word.plural or (sum(signs) > 1 and not c.token.among("thing"))


def _agrees(c: Context) -> bool:
    """Whether the noun before could be its subject."""
    form, plural = c.token.word.form, c.before.word.plural
    if form == "s":
        return not plural or c.has_verb or c.prose
    if form == "ed":
        return _wants_verb(c)
    return plural or (_wants_verb(c) and (c.has_plural or c.token.among("past")))
