"""Give each word its part of speech.

spaCy learned from newspapers and often misreads a prompt's fragments, so its tag is one sign
beside the lexicon's frequencies and the words on either side.
"""

from __future__ import annotations

from ..rules import Rules
from .context import FLOATING, Context
from .participles import PARTICIPLE, is_action
from .tokens import Part, Sentence
from .verbs import IS_VERB
from .word_classes import closed_class, is_adjective, is_adverb, is_participle

EXCEPTION: Rules[Context, Part | None] = Rules(None)
"""Words that leave their usual class."""
NOUN_OR_ADJECTIVE: Rules[Context, Part] = Rules("noun")


def tag(sentence: Sentence) -> None:
    """Set each token's part of speech, from left to right."""
    for token in sentence:
        token.part = closed_class(token)
    context = Context(sentence)
    for token in sentence:
        token.part = EXCEPTION(context) or (
            _open_class(context) if token.is_a("open") else token.part
        )
        context.advance()


def _open_class(c: Context) -> Part:
    if is_adverb(c.token) and not (c.token.word.noun and _ends_phrase(c)):
        return "adverb"
    if is_participle(c.token) or is_action(c):
        return PARTICIPLE(c)
    return "verb" if c.token.word.verb and IS_VERB(c) else NOUN_OR_ADJECTIVE(c)


def _ends_phrase(c: Context) -> bool:
    """Whether a phrase that opened with a determiner has no later word to be its noun."""
    if not c.opener or c.opener in ("all", "both") or c.before.is_a("conjunction", "comma"):
        return False
    if (
        c.before.is_a("noun")
        and is_adjective(c.token)
        and (not c.token.visible or c.before.among("unit"))
    ):
        return False  # "a bowl full of rice"
    if not c.is_content(1):
        return not c.describes_on()
    word = c.after.word
    acts = word.form == "s" and (c.singular or c.after.tag == "VBZ")
    acts |= word.form in ("ing", "ed") or (word.verb > 0 and not (word.noun or word.adjective))
    may_act = is_participle(c.after) or word.verb > word.noun or word.form == "s"
    return acts and may_act and not c.is_content(2) and not c.after.among("namesake")


@EXCEPTION.when("be")
def it_is(c: Context) -> object:
    """A cat. It's red. => cat: red"""
    return c.token.is_a("possessive") and c.before.is_a("pronoun", "relative", "other")


@EXCEPTION.when("adverb")
def floating_quantifier(c: Context) -> object:
    """the cups are both red => cups: red"""
    return c.token.text in FLOATING and c.before.is_a("be")


@EXCEPTION.when("preposition")
def left_of(c: Context) -> object:
    """a dog right of a bear => dog; bear"""
    side = c.token.text in ("left", "right")
    return side and c.before.is_a("noun", "be") and c.after.is_a("of", "preposition")


@EXCEPTION.when("verb")
def can_do(c: Context) -> object:
    """a cat can be seen => cat"""
    infinitive = c.after.text in ("be", "not") or (
        c.after.word.form == "base" and c.after.tag == "VB"
    )
    return c.token.text == "can" and infinitive


@EXCEPTION.when("verb")
def verb_in_a_listed_phrase(c: Context) -> object:
    """a bus stops at a school => bus; school"""
    return (
        c.token.in_phrase
        and c.token.word.form == "s"
        and c.singular
        and c.after.is_a("preposition")
    )


@EXCEPTION.when("verb")
def negated_verb(c: Context) -> object:
    """the man does not wear a hat => man"""
    word, helped = c.token.word, c.at(-2).is_a("verb") or c.before.text == "never"
    acts = word.form == "ing" or (helped and word.verb)
    return c.before.text in ("not", "never", "longer") and c.token.is_a("open") and acts


@EXCEPTION.when("adverb")
def well_done(c: Context) -> object:
    """a well lit room => room: lit"""
    return c.token.text == "well" and c.after.word.form == "ed"


@EXCEPTION.when("adverb")
def tilted_back(c: Context) -> object:
    """head tilted back => head"""
    moved = (
        c.before.word.form == "ed" or c.before.word.kind == "part" or c.before.is_a("participle")
    )
    return c.token.text == "back" and moved


@EXCEPTION.when("adjective")
def pretty_thing(c: Context) -> object:
    """a pretty girl => girl: pretty"""
    return c.token.text == "pretty" and c.is_content(1) and not c.before.is_a("be")


@NOUN_OR_ADJECTIVE.when("noun")
def last_of_its_phrase(c: Context) -> object:
    """a purple hair drier => drier: purple, hair"""
    return _ends_phrase(c)


@NOUN_OR_ADJECTIVE.when("noun")
def seldom_an_adjective(c: Context) -> object:
    """a dog wearing bandana => dog; bandana"""
    return not is_adjective(c.token)


@NOUN_OR_ADJECTIVE.when("adjective")
def names_nothing(c: Context) -> object:
    """the plates yellow => plates: yellow"""
    return not c.token.visible or (c.token.among("colour") and not c.token.among("namesake"))


@NOUN_OR_ADJECTIVE.when("adjective")
def leads_on(c: Context) -> object:
    """orange and white cats => cats: orange, white"""
    # A lone participle cannot follow an adjective in its phrase.
    alone = is_participle(c.after) and (c.after.among("transitive") or not c.is_content(2))
    return (c.is_content(1) and not alone) or c.describes_on()


@NOUN_OR_ADJECTIVE.when("adjective")
def said_of_something(c: Context) -> object:
    """the cat is orange => cat: orange"""
    return c.leader.is_a("be", "participle") or c.before.text == "in"


@NOUN_OR_ADJECTIVE.when("adjective")
def seldom_a_noun(c: Context) -> object:
    """barn, rustic => barn"""
    rare = c.token.word.adjective > 2 * c.token.word.noun
    return (
        rare
        and not c.token.among("colour", "thing", "being")
        and not c.before.among("colour", "look")
    )


@NOUN_OR_ADJECTIVE.when("adjective")
def among_colours(c: Context) -> object:
    """a flag in red and orange => flag"""
    return c.before.is_a("conjunction", "comma") and c.at(-2).among("colour")


@NOUN_OR_ADJECTIVE.when("adjective")
def lone_look(c: Context) -> object:
    """table, square => table"""
    return c.token.among("look") and not c.before.is_a("adjective")
