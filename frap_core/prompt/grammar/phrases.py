"""Find a sentence's noun phrases."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ..lexicon import SURE, lookup
from ..rules import Rules
from .style import is_style
from .tokens import Sentence, Token, at, parts, pattern

_RUN = pattern(
    """determiner{0,4} (?: number | adjective | noun | adverb (?= adverb{0,2} adjective )
    | (?<=adjective) [comma conjunction]{1,2} (?= adverb? [adjective noun] ) )+"""
)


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
        tokens = self.sentence[self.start : self.stop]
        return [token for token in tokens if token.is_a("number", "adjective", "noun")]

    @property
    def head(self) -> Token:
        """The last noun."""
        return self.sentence[self.stop - 1]

    @property
    def before(self) -> Token:
        """The word to the left of the phrase."""
        return at(self.sentence, self.start - 1)

    @property
    def after(self) -> Token:
        """The word to the right of the phrase."""
        return at(self.sentence, self.stop)

    @property
    def determiner(self) -> str:
        """The article, possessive or number that opens the phrase, or ""."""
        first = self.sentence[self.start]
        if first.is_a("determiner", "number"):
            return first.text
        return "'s" if self.before.text == "'s" else ""

    @property
    def counted(self) -> bool:
        """Whether "a" or a number opens the phrase."""
        first = self.sentence[self.start]
        if first.text.isdecimal() and first.text != "1":
            return self.head.word.plural  # not "120 film"
        return first.is_a("number") or first.text in ("a", "an", "another")

    @property
    def compound(self) -> bool:
        """Whether WordNet knows the last two words as a visible thing: "parking meter"."""
        words = [token.text for token in self.words[-2:]]
        return len(words) == 2 and lookup(" ".join(words)).visible >= SURE

    @property
    def gap(self) -> Sentence:
        """The first few words between the phrase before and this one."""
        start = self.previous.stop if self.previous else 0
        return self.sentence[start : min(self.start, start + 6)]

    def follows(self, *gaps: str) -> bool:
        """Whether just one of these stands between the phrase before and this one."""
        return " ".join(token.text for token in self.gap) in gaps

    def is_listed(self) -> bool:
        """Whether it stands in a list beside a sure thing: "a sink, vanity and toilet"."""
        links = ((self.previous, self), (self.next, self.next))
        heads = (a.head for a, b in links if a and b and b.follows("and", ", and", ","))
        return any(h.visible and h.word.kind == "thing" and h.lists <= {"thing"} for h in heads)

    def whole(self) -> Phrase | None:
        """What follows "of": the cats in "a pair of cats", but nothing in "a family of four"."""
        gap = self.next.gap if self.next else []
        return self.next if at(gap, 0).is_a("of") and not at(gap, 1).is_a("number") else None


def noun_phrases(sentence: Sentence) -> list[Phrase]:
    """A sentence's noun phrases, in order."""
    phrases = [p for run in _RUN.finditer(parts(sentence)) for p in _split(sentence, *run.span())]
    for first, second in pairwise(phrases):
        first.next, second.previous = second, first
    return phrases


class Seam(NamedTuple):
    """A noun and the word after it, where a comma may be missing."""

    first: Token
    """The first word of the phrase so far."""
    before: Token
    noun: Token
    token: Token
    after: Token


COMMA_MISSING: Rules[Seam, bool] = Rules(False)


def _split(sentence: Sentence, start: int, stop: int) -> Iterator[Phrase]:
    """Cut a run where commas are missing, and end each part on a noun."""
    noun = None
    for i in range(start, stop):
        if noun == i - 1:
            around = (at(sentence, i + offset) for offset in (-2, -1, 0, 1))
            if COMMA_MISSING(Seam(sentence[start], *around)):
                yield Phrase(sentence, start, i)
                start, noun = i, None
        noun = i if sentence[i].is_a("noun") else noun
    if noun is not None:
        yield Phrase(sentence, start, noun + 1)


@COMMA_MISSING.when(False)
def one_term(s: Seam) -> object:
    """sky blue hair => hair: sky, blue"""
    shade = s.noun.among("shade") and s.token.among("colour")
    together = s.noun.in_phrase and s.token.in_phrase and s.noun.lists == s.token.lists
    return shade or together or lookup(f"{s.noun.text} {s.token.text}").visible


@COMMA_MISSING.when(True)
def around_a_number(s: Seam) -> object:
    """1girl hat => 1girl; hat"""
    return s.token.is_a("number") or (s.noun.text[0].isdigit() and s.noun.word.kind == "being")


@COMMA_MISSING.when(True)
def after_the_picture(s: Seam) -> object:
    """wolf portrait snowy forest => wolf; forest: snowy"""
    ends = (s.noun.among("picture", "artwork") or s.noun.text == "style") and not is_style(s.token)
    whole = s.before.word.sort in ("person", "animal", "building", "place")
    return ends and s.first is not s.noun and (whole or not s.first.is_a("determiner"))


@COMMA_MISSING.when(True)
def after_a_plural(s: Seam) -> object:
    """clouds forest => clouds; forest"""
    return s.noun.word.plural and s.noun.visible and not s.noun.among("attributive")


@COMMA_MISSING.when(True)
def adjective_in_tags(s: Seam) -> object:
    """long hair blue eyes => hair: long; eyes: blue"""
    if (
        not s.token.is_a("adjective")
        or s.token.word.form != "base"
        or s.noun.among("material", "colour")
    ):
        return False
    if s.noun.in_phrase and s.noun.among("thing"):
        return True
    whole = s.noun.visible and s.noun.word.sort in ("garment", "part", "animal")
    return (s.token.among("colour", "look") or whole) and not s.first.is_a("determiner")


@COMMA_MISSING.when(True)
def three_of_a_sort(s: Seam) -> object:
    """cat dog bird => cat; dog; bird"""
    sort = s.noun.word.sort
    three = s.token.word.sort == sort and sort in (s.before.word.sort, s.after.word.sort)
    bare = s.first is s.noun and s.token.is_a("noun") and not s.noun.among("colour")
    return three and bare and sort in ("animal", "garment")


@COMMA_MISSING.when(True)
def thing_then_scene(s: Seam) -> object:
    """red bowtie classroom => bowtie: red; classroom"""
    described = s.before.is_a("adjective", "noun") and not is_style(s.before)
    unfit = s.token.word.plural or not s.first.is_a("determiner")
    subject = s.noun.word.sort in ("garment", "animal") or s.noun.text in ("sun", "moon")
    return described and unfit and subject and s.token.word.sort == "place"
