"""Give each word its part in the sentence, as one letter, so that patterns can read the grammar.

    N noun   A adjective   Q number   D determiner   S "'s"   V verb   G participle   B "is"
    R adverb   P preposition   O "of"   C "and"   W "which"   I "it"   X any other   , comma

spaCy learned from newspapers and often misreads a prompt's fragments, so its tag is one vote
beside the lexicon's frequencies and the words on either side.
"""

from __future__ import annotations

from . import verbs
from .context import FLOATING, SINGULAR, Context
from .lexicon import SURE
from .sentences import Sentence, Token
from .word_classes import OPEN, can_be_noun, closed_role, is_adjective, is_adverb, is_participle


def assign_roles(sentence: Sentence) -> str:
    """Set each token's role, from left to right, and return the roles."""
    for token in sentence:
        token.role = closed_role(token)
    context = Context(sentence)
    for i, token in enumerate(sentence):
        token.role = _role(context, i)
        context.advance(i)
    return "".join(token.role for token in sentence)


def _role(context: Context, i: int) -> str:
    token, before, after = context.at(i), context.at(i - 1), context.at(i + 1)
    if token.role == "S" and before.role in "IWX":
        return "D" if context.at(i - 2).role in "PVG" else "B"  # "on it's side", "it's red"
    if token.text == "it" and after.role == "S" and before.role in "PVG":
        return "X"
    if token.text == "that" and before.role not in "N,":
        return "D"
    if token.text in FLOATING and before.role == "B":
        return "R"  # "are both red"
    if token.text in ("left", "right") and before.role in "NB" and after.role in "OP":
        return "P"  # "a dog right of a bear"
    if token.text == "plus" and context.opener and before.role in "DA":
        return "N"
    if token.text == "can" and before.role in "NIXWC" and _is_infinitive(after):
        return "V"
    if (
        token.in_phrase
        and token.word.form == "s"
        and context.opener in SINGULAR
        and after.role == "P"
    ):
        return "V"  # "a bus stops at"
    if token.text == "well" and after.word.form == "ed" and after.tag != "VBD":
        return "R"
    if token.text == "pretty" and context.is_content(i + 1) and before.role != "B":
        return "A"
    return _open_role(context, i) if token.role == OPEN else token.role


def _open_role(context: Context, i: int) -> str:
    token, before = context.at(i), context.at(i - 1)
    if is_adverb(token) and not (_ends_phrase(context, i) and token.word.noun):
        return "R"
    if is_participle(token) or verbs.acts(context, i):
        return verbs.participle_role(context, i)
    if token.word.verb and verbs.is_verb(context, i):
        return "V"
    if not can_be_noun(token):
        return "A"
    if _ends_phrase(context, i):
        return "N"
    if before.role == "N" and token.word.adverb and token.word.visible < SURE and token.tag == "RB":
        return "R"
    if token.tag == "JJ" and token.word.adjective and before.role in "BCR" and context.has_be:
        return "A"
    return "A" if is_adjective(token) and not _names(context, i) else "N"


def _is_infinitive(token: Token) -> bool:
    return token.text == "be" or (token.word.form == "base" and token.tag == "VB")


def _names(context: Context, i: int) -> bool:
    """Whether a word that could describe or name ("rose", "attic", "square") names."""
    token, before, after = context.at(i), context.at(i - 1), context.at(i + 1)
    if token.word.visible < SURE or (token.among("colour") and not token.among("namesake")):
        return False
    # A lone participle cannot follow an adjective in its phrase.
    continues = context.is_content(i + 1) and (
        context.is_content(i + 2) or not is_participle(after)
    )
    if continues or context.describes_on(i):
        return False
    start = i
    while start > i - 6 and context.at(start - 1).role in "ARC,":
        start -= 1
    if context.at(start - 1).role in "BG" or before.text == "in":
        return False
    if (
        token.among("colour")
        and before.among("depth")
        and not (context.opener or context.is_content(i + 1))
    ):
        return False  # "deep orange"
    if token.word.adjective > 2 * token.word.noun and not token.among("colour", "thing", "being"):
        return before.among("colour", "look")  # alone, "rustic" is no person
    if before.role in "C,":
        return not context.at(i - 2).among("colour") and not token.among("look")
    return before.role == "A" or not token.among("look")


def _ends_phrase(context: Context, i: int) -> bool:
    """Whether a phrase that opened with a determiner has no later word to be its noun."""
    token, before, after = context.at(i), context.at(i - 1), context.at(i + 1)
    if not context.opener or context.opener in FLOATING[:2] or before.role in "C,":
        return False
    weak = token.word.visible < SURE or before.among("unit")
    if before.role == "N" and is_adjective(token) and weak:
        return False  # "a bowl full of rice"
    if not context.is_content(i + 1):
        return not context.describes_on(i)
    word = after.word
    acts = word.form == "s" and (context.opener in SINGULAR or after.tag == "VBZ")
    acts |= word.form in ("ing", "ed") or (word.verb > 0 and not (word.noun or word.adjective))
    may_act = is_participle(after) or word.verb > word.noun or word.form == "s"
    return acts and may_act and not context.is_content(i + 2)
