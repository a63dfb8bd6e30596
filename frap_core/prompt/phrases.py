"""Find a sentence's noun phrases, and the adjectives that stand apart from their noun."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from .lexicon import SURE, lookup
from .sentences import Sentence, Token

# All patterns are in the letters of `roles`.
_RUN = re.compile(r"D{0,4}(?:[QAN]|R(?=R{0,2}A)|(?<=A)[,C]{1,2}(?=R?[AN]))+")
_ADJECTIVES = r"(?P<words>(?:R{0,3}[AG][,C]{0,2}){1,8})(?![NQA])"
_PREDICATE = re.compile(
    rf"(?P<relative>,?W)?[RP]?(?:V?B{{1,2}}|V(?=R?A)(?![RA,C]{{1,12}}N)){_ADJECTIVES}"
)
_APPOSITION = re.compile(rf",?D?{_ADJECTIVES}(?<![,C])(?=[,P]|C(?!A{{1,4}}N)|$)")
_COLOUR = ("color", "colour")
_CHAIN = re.compile(r"R?G?R?[PO]{1,3}|G|S")


@dataclass(eq=False)
class Phrase:
    """A noun phrase: the words from `start` up to `stop`, of which the last is the head."""

    sentence: Sentence
    start: int
    stop: int
    described: list[Token] = field(default_factory=list)
    """Modifiers from elsewhere in the sentence: "the car is red"."""
    absorbed: bool = False
    """Whether it only describes another phrase: the glass of "a chair made of glass"."""
    previous: Phrase | None = None
    next: Phrase | None = None

    @property
    def words(self) -> list[Token]:
        """The numbers, adjectives and nouns, with the head last."""
        return [token for token in self.sentence[self.start : self.stop] if token.role in "QAN"]

    @property
    def head(self) -> Token:
        """The last noun."""
        return self.sentence[self.stop - 1]

    @property
    def determiner(self) -> str:
        """The article, possessive or number that opens the phrase, or ""."""
        first = self.sentence[self.start]
        return first.text if first.role in "DQ" else "'s" if self.before() == "'s" else ""

    @property
    def counted(self) -> bool:
        """Whether "a" or a number opens the phrase."""
        first = self.sentence[self.start]
        if first.text.isdecimal() and first.text != "1":
            return self.head.word.plural  # not "120 film"
        return first.role == "Q" or first.text in ("a", "an", "another")

    def before(self, distance: int = 1) -> str:
        """A word to the left of the phrase, or ""."""
        return self.sentence[self.start - distance].text if self.start >= distance else ""

    @property
    def framed(self) -> bool:
        """Whether it is a picture within the picture."""
        return self.head.among("hanging") and any(token.text == "framed" for token in self.words)

    def is_compound(self, head: Token) -> bool:
        """Whether WordNet knows the last two words as a visible thing: "parking meter"."""
        words = [token.text for token in self.words[-2:]]
        return head is self.head and len(words) == 2 and lookup(" ".join(words)).visible >= SURE

    def whole(self) -> Phrase | None:
        """What follows "of": the cats in "a pair of cats", but nothing in "a family of four"."""
        gap = self.next.gap() if self.next else []
        counts = len(gap) > 1 and self.sentence[self.stop + 1].role == "Q"
        return self.next if gap[:1] == ["of"] and not counts else None

    def gap(self) -> list[str]:
        """The first few words between the phrase before and this one."""
        start = self.previous.stop if self.previous else 0
        return [token.text for token in self.sentence[start : min(self.start, start + 4)]]

    def after(self) -> str:
        """The word to the right of the phrase, or ""."""
        return self.sentence[self.stop].text if self.stop < len(self.sentence) else ""


def noun_phrases(sentence: Sentence) -> list[Phrase]:
    """A sentence's noun phrases in order, each with the adjectives that point back to it."""
    roles = "".join(token.role for token in sentence)
    phrases = [p for run in _RUN.finditer(roles) for p in _split(sentence, *run.span())]
    for first, second in pairwise(phrases):
        first.next, second.previous = second, first
    for i, phrase in enumerate(phrases):
        if predicate := _PREDICATE.match(roles, phrase.stop):
            for subject in [phrase] if predicate["relative"] else _subjects(phrases, i, roles):
                subject.described += _adjectives(sentence, predicate)
        elif apposition := _APPOSITION.match(roles, phrase.stop):
            # After a comma, "moody" may be about the whole picture, and "red" is not.
            aside = roles[phrase.stop] == "," and not apposition[0].startswith(",D")
            words = _adjectives(sentence, apposition)
            if not aside or any(token.among("colour", "look") for token in words):
                phrase.described += words
        if i and roles[phrases[i - 1].stop : phrase.start] == "B" and _is_a_quality(phrase):
            for subject in _subjects(phrases, i - 1, roles):
                subject.described += phrase.words
            phrase.absorbed = True
        elif i:
            _share(phrases[i - 1], phrase)
    return [phrase for phrase in phrases if not phrase.absorbed]


def pronoun_predicate(sentence: Sentence) -> list[Token]:
    """The adjectives of "it is red", which describe something in the sentence before."""
    roles = "".join(token.role for token in sentence)
    predicate = _PREDICATE.match(roles, 1) if roles.startswith("I") else None
    return _adjectives(sentence, predicate) if predicate else []


def _split(sentence: Sentence, start: int, stop: int) -> Iterator[Phrase]:
    """Cut a run where commas are missing ("long hair blue eyes"), and end each part on a noun."""
    noun = None
    for i in range(start, stop + 1):
        if noun is not None and (i == stop or (noun == i - 1 and _opens(sentence, start, i))):
            yield Phrase(sentence, start, noun + 1)
            start, noun = i, None
        if i < stop and sentence[i].role == "N":
            noun = i


def _opens(sentence: Sentence, start: int, i: int) -> bool:
    noun, token = sentence[i - 1], sentence[i]
    if token.role == "Q" or (noun.text[0].isdigit() and noun.word.kind == "being"):
        return True
    if noun.word.plural and noun.word.kind == "part":
        return True
    if token.role != "A" or noun.among("material", "colour") or token.word.form != "base":
        return False
    if noun.among("shade") and token.among("colour"):
        return False
    if token.among("colour") and i - 2 >= start and sentence[i - 2].among("colour"):
        return noun.word.visible >= SURE  # "a white sink blue tiles"
    return (sentence[start].role != "D" and token.among("colour", "look")) or noun.word.plural


def _adjectives(sentence: Sentence, match: re.Match[str]) -> list[Token]:
    """A participle counts only as a state ("is chipped"), not as an action ("is parked on")."""
    found = []
    for i in range(*match.span("words")):
        token = sentence[i]
        goes_on = i + 1 < len(sentence) and sentence[i + 1].role in "PODQRN"
        state = token.word.form != "ing" and (token.word.adjective or sentence[i - 1].role == "C")
        if token.among("posed"):
            continue
        if (token.role == "A" or (token.role == "G" and state)) and (
            not goes_on or token.among("colour")
        ):
            found.append(token)
    return found


def _is_a_quality(phrase: Phrase) -> bool:
    """Such as "a deep blue", "a bright red color" or "solid brass"."""
    head = phrase.head
    if head.among("material") and not phrase.determiner:
        return True
    return head.text in _COLOUR or (head.among("colour") and not head.among("namesake"))


def _subjects(phrases: list[Phrase], i: int, roles: str) -> list[Phrase]:
    """Who "is red" after phrase `i`: the cat in "the cat on the mat", both of "a cat and a dog"."""
    sentence, last = phrases[i].sentence, phrases[i]
    for _ in range(min(i, 4)):
        gap = roles[phrases[i - 1].stop : phrases[i].start]
        owner = phrases[i - 1].head
        if gap == "S" and phrases[i].head.text in _COLOUR:
            return [phrases[i - 1]]
        if gap == "S" and not _CHAIN.fullmatch(
            roles[phrases[i - 1].start - 1 : phrases[i - 1].start]
        ):
            break
        if not _CHAIN.fullmatch(gap) or (gap == "O" and owner.among("measure", "picture", "style")):
            break
        i -= 1
    if phrases[i].after() == "'s":
        return [last]
    both = i and roles[phrases[i - 1].stop : phrases[i].start] == "C"
    plural = sentence[last.stop].text in ("are", "were") and not phrases[i].head.word.plural
    return phrases[i - 1 : i + 1] if both and plural else [phrases[i]]


def _share(first: Phrase, second: Phrase) -> None:
    """Pass modifiers between neighbours: "a wooden spoon and fork", "a chair made of glass"."""
    gap = second.gap()
    made = "made" in gap and gap[-2:] in (["made", "of"], ["made", "from"], ["out", "of"])
    if made and not second.determiner and not second.head.word.plural:
        first.described += second.words
        second.absorbed = True
    bare = second.stop - second.start == 1 and not second.head.word.plural
    alike = second.head.word.kind == first.head.word.kind
    if gap == ["and"] and first.determiner in ("a", "an") and bare and alike:
        second.described += [t for t in first.words[:-1] if t.among("colour", "material")]
