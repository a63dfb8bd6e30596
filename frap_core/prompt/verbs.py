"""Tell verbs and participles from the nouns and adjectives that are spelled like them."""

from __future__ import annotations

from .context import FLOATING, SINGULAR, Context
from .lexicon import SURE, lookup
from .sentences import Token

_TO_A_PLACE = ("next", "close", "attached", "adjacent", "near", "tied", "up", "back")


def acts(context: Context, i: int) -> bool:
    """Whether an -ing word that is mostly a thing is an action: "a bat hanging from"."""
    token, before, after = context.at(i), context.at(i - 1), context.at(i + 1)
    if token.word.form != "ing" or token.in_phrase:
        return False
    rare = token.word.verb > 10 * token.word.noun and not token.among(
        "thing"
    )  # "leading", "facing"
    if before.role != "N":
        return before.role == "B" or (rare and not context.opener and before.role != "P")
    if after.role in "DIX":
        return True
    return (
        token.tag == "VBG"
        and (rare or after.role == "P")
        and not before.among("material", "colour")
    )


def participle_role(context: Context, i: int) -> str:
    """ "A" in "a parked car", "G" in "a car parked there", "N" in "a crossing"."""
    token, before, after = context.at(i), context.at(i - 1), context.at(i + 1)
    leads = context.is_content(i + 1)
    if after.among("colour") and not context.is_content(i + 2):
        leads = before.role != "N"  # "a bench painted blue", but "a sliced orange"
    if token.word.form == "ing" and context.follows_worn_colour(i):
        return "A" if leads and not token.among("transitive") else "G"
    if leads and lookup(f"{token.text} {after.text}").visible and before.role != "B":
        return "A"  # "watering can"
    if before.role == "N":
        return _after_noun(context, i, leads)
    if before.role == "R":
        before = context.at(i - 2)
    if context.opener or before.role == "A":
        if leads or context.describes_on(i):
            return "A"
        return "N" if token.word.noun and context.opener not in FLOATING else "G"
    if token.among("look"):
        return "A"
    if not leads or token.among("transitive") or before.role in "BIWX":
        return "G"
    if token.word.form == "ing" and before.role in "C," and context.prose:
        return "A" if token.word.adjective and token.tag != "VBG" else "G"
    return "A"


def _after_noun(context: Context, i: int, leads: bool) -> str:
    token, before, after = context.at(i), context.at(i - 1), context.at(i + 1)
    if not leads:
        compound = lookup(f"{before.text} {token.text}").visible  # "railroad crossing"
        return "N" if compound and after.role != "D" else "G"
    if token.word.form == "ed" and token.tag != "VBD":
        return "A"  # "snow covered hills"
    # What cannot be seen does nothing: "a steampunk flying machine".
    idle = before.among("material", "style") or (before.among("abstract") and context.opener)
    return "A" if idle and not token.among("transitive") else "G"


def is_verb(context: Context, i: int) -> bool:
    """Whether a word that could be a finite verb is one here."""
    token, before, after = context.at(i), context.at(i - 1), context.at(i + 1)
    word, tagged = token.word, token.tag.startswith("VB")
    if before.role == "R":
        before = context.at(i - 2)
    if context.follows_worn_colour(i) and word.form == "s" and word.verb > word.noun:
        return not token.among("thing") and after.role in "DPR" and not context.has_verb
    if before.role == "A" and context.at(i - 2).role == "B" and word.form == "s":
        return tagged or (
            word.verb > word.noun and after.role in "PD"
        )  # "whose tail is white sleeps"
    if token.among("colour") and word.form == "base":
        return False
    if before.role in "DQSAOB" and before.text not in FLOATING:
        return False
    if not (word.noun or word.adjective):
        return True
    if before.role in "IW" or before.text in ("you", "we", "i", "will"):
        return True
    if before.role == "N":
        return _follows_subject(context, i)
    if _is_mostly_a_thing(token) and before.text != "to" and not tagged:
        return False
    if before.text == "to" and token.tag == "VB" and context.at(i - 2).text not in _TO_A_PLACE:
        return word.verb > word.noun or not _is_mostly_a_thing(token) or after.role == "D"
    if before.text == "to" or (before.role in "C,." and context.prose):
        likely = word.verb > 2 * (word.noun + word.adjective) and not token.among("thing")
        return after.role == "D" or (tagged and likely)
    return False


def _is_mostly_a_thing(token: Token) -> bool:
    return token.word.visible >= SURE and token.word.noun > 8 * token.word.verb


def _follows_subject(context: Context, i: int) -> bool:
    """After a noun: is this its verb ("a dog sleeps") or its head ("dog treats")?"""
    token, before, after = context.at(i), context.at(i - 1), context.at(i + 1)
    word = token.word
    if after.role in "BV":
        return False
    if token.among("past") and after.role == "P" and context.opener:
        return True  # "a table set with cups"
    if word.form == "s" and context.opener in SINGULAR:
        return not before.among("colour", "material") or after.role in "DP"
    modifies = before.word.plural and context.opener in SINGULAR  # "a sports ball"
    if modifies or lookup(f"{before.text} {token.text}").visible:
        return False
    wants_verb = context.prose and not context.has_verb
    if word.form == "s":
        agrees = not before.word.plural or context.has_verb or context.prose
    elif word.form == "ed":
        agrees = wants_verb
    else:
        agrees = before.word.plural or (wants_verb and (context.has_plural or token.among("past")))
    votes = 2 * token.tag.startswith("VB") + (word.verb > word.noun) + (word.visible < SURE)
    votes += 3 * (after.role in "DQ") + wants_verb + 2 * before.word.plural
    votes += 1 if agrees else -2
    votes -= 2 * (after.role in ".,CO") + 2 * before.among("colour", "material")
    votes -= token.among("thing") + 2 * _is_mostly_a_thing(token)
    if word.form == "s" and word.visible >= SURE and _may_be_its_verb(after):
        votes -= 2  # "men in safety vests stand", "bike locks attached to it"
    return votes >= 3


def _may_be_its_verb(token: Token) -> bool:
    word = token.word
    return word.form in ("base", "ed") and word.verb > 2 * (
        word.noun + word.adjective + word.adverb
    )
