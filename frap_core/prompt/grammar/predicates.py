"""Find the adjectives that stand apart from their noun: "the car is red"."""

from __future__ import annotations

import re

from .phrases import Phrase
from .tokens import Sentence, Token, at, parts, pattern

# The last group of each pattern holds the adjectives.
_ADJECTIVES = """( (?: adverb{0,3} [adjective participle] [comma conjunction]{0,2} ){1,8} )
    (?! [noun number adjective] )"""
_PREDICATE = pattern(
    f"""(comma? relative)? [adverb preposition]?
    (?: verb? be{{1,2}} | verb (?= adverb? adjective )
        (?! [adverb adjective comma conjunction]{{1,12}} noun ) ) {_ADJECTIVES}"""
)
_APPOSITION = pattern(
    f"""(comma)? (determiner)? {_ADJECTIVES} (?<! [comma conjunction] )
    (?= [comma preposition] | conjunction (?! adjective{{1,4}} noun ) | $ )"""
)
_CHAIN = pattern("adverb? participle? adverb? [preposition of]{1,3} | participle | possessive")
_COLOUR = ("color", "colour")


def describe(phrases: list[Phrase]) -> list[Phrase]:
    """Give each phrase the adjectives that point back to it, and drop those that only describe."""
    grammar = parts(phrases[0].sentence) if phrases else ""
    for phrase in phrases:
        if predicate := _PREDICATE.match(grammar, phrase.stop):
            for subject in [phrase] if predicate[1] else _subjects(phrase):
                subject.described += _adjectives(phrase.sentence, predicate)
        elif apposition := _APPOSITION.match(grammar, phrase.stop):
            # After a comma, "moody" may be about the whole picture, and "red" is not.
            aside = apposition[1] and not apposition[2]
            words = _adjectives(phrase.sentence, apposition)
            if not aside or any(token.among("colour", "look") for token in words):
                phrase.described += words
        if phrase.previous and [t.part for t in phrase.gap] == ["be"] and _is_a_quality(phrase):
            for subject in _subjects(phrase.previous):
                subject.described += phrase.words
            phrase.absorbed = True
        elif phrase.previous:
            _share(phrase.previous, phrase)
    return [phrase for phrase in phrases if not phrase.absorbed]


def pronoun_predicate(sentence: Sentence) -> list[Token]:
    """The adjectives of "it is red", which describe something in the sentence before."""
    predicate = _PREDICATE.match(parts(sentence), 1)
    return _adjectives(sentence, predicate) if predicate else []


def _adjectives(sentence: Sentence, match: re.Match[str]) -> list[Token]:
    """A participle counts only as a state ("is chipped"), not as an action ("is parked on")."""
    found = []
    for i in range(*match.span(match.re.groups)):
        token, listed = sentence[i], sentence[i - 1].is_a("conjunction")
        goes_on = at(sentence, i + 1).is_a(
            "preposition", "of", "determiner", "number", "adverb", "noun"
        )
        state = (
            token.is_a("participle")
            and token.word.form != "ing"
            and (token.word.adjective or listed)
        )
        describes = (token.is_a("adjective") or state) and not token.among("posed")
        if describes and (token.among("colour") or not goes_on):
            found.append(token)
    return found


def _is_a_quality(phrase: Phrase) -> bool:
    """Such as "a deep blue", "a bright red color" or "solid brass"."""
    head = phrase.head
    if head.among("material") and not phrase.determiner:
        return True
    deep = any(token.among("depth") for token in phrase.words[-2:-1])
    return head.text in _COLOUR or (head.among("colour") and (deep or not head.among("namesake")))


def _subjects(last: Phrase) -> list[Phrase]:
    """Who "is red" after a phrase: the cat in "the cat on the mat", both of "a cat and a dog"."""
    phrase = last
    for _ in range(4):
        if not (earlier := phrase.previous) or not _CHAIN.fullmatch(parts(phrase.gap)):
            break
        if phrase.follows("'s") and phrase.head.text in _COLOUR:
            return [earlier]
        if phrase.follows("'s") and not _CHAIN.fullmatch(parts([earlier.before])):
            break
        if phrase.follows("of") and earlier.head.among("measure", "picture", "style"):
            break
        phrase = earlier
    if phrase.after.text == "'s":
        return [last]
    plural = last.after.text in ("are", "were") and not phrase.head.word.plural
    return (
        [phrase.previous, phrase]
        if phrase.previous and phrase.follows("and") and plural
        else [phrase]
    )


def _share(first: Phrase, second: Phrase) -> None:
    """Pass modifiers between neighbours: "a wooden spoon and fork", "a chair made of glass"."""
    gap = [token.text for token in second.gap]
    made = "made" in gap and gap[-1] in ("of", "from")
    if made and not second.determiner and not second.head.word.plural:
        first.described += second.words
        second.absorbed = True
    bare = second.stop - second.start == 1 and not second.head.word.plural
    alike = second.head.word.kind == first.head.word.kind
    if gap == ["and"] and first.determiner in ("a", "an") and bare and alike:
        second.described += [t for t in first.words[:-1] if t.among("colour", "material")]
