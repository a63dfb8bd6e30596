"""What the words around an object say of it: its sort, its number, and its link to the one before.

Only the lexicon is used, so a typed object is described exactly as an automatic one is.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..grammar.tokens import Sentence, Token
from ..lexicon import HEADCOUNT, lookup
from ..syntax import Entry, Term

_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_COUNTS = {word: i for i, word in enumerate(_NUMBERS, 1)} | {"dozen": 12, "single": 1}
_GROUPS = {"pair": 2, "couple": 2, "duo": 2, "trio": 3, "quartet": 4}
_ARTICLES = {
    **dict.fromkeys(("a", "an", "some", "several", "many"), "a"),
    **dict.fromkeys(("the", "this", "these", "those", "both"), "the"),
    **dict.fromkeys(("my", "your", "his", "her", "its", "our", "their", "whose"), "his"),
    **dict.fromkeys(("another", "other", "second", "third"), "another"),
}
NEW = ("a", "number", "another")
"""The articles that bring in something new."""
_REACH = 12
"""How many words before and after an object are looked at."""

LINKS = {
    "left": r"left( hand| side)* of",
    "right": r"right( hand| side)* of",
    "above": r"above|over|atop|ontop|on( the)? top of",
    "below": r"below|under|beneath|underneath|bottom of",
    "before": r"front of|against|outside( of)?",
    "near": r"(next|close|adjacent) to|side of|near|beside|by|behind|between|alongside|opposite"
    r"|past|versus|vs|towards?"
    r"|(looks?|looking|stares?|staring) at|(chas|fac|watch|fight)(ing|es|s)",
    "holds": r"(hold|wear|wield|eat|drink|play|clutch|sport)(s|ing)?|carr(y|ies|ying)|rid(es?|ing)"
    r"|hug(s|ging)?|grip(s|ping)?|driv(es|ing)|us(es|ing)|pet(s|ting)|cradl(es|ing)",
    "with": r"with|made( out)? (of|from)|has|have|having"
    r"|featur(es|ing)|includ(es|ing)|contain(s|ing)",
    "in": r"in|inside( of)?|within|into",
    "at": r"at|through|among|amongst|amidst|amid|from|around|across|along|for|where",
    "on": r"on|onto|upon",
    "is": r"as|like|(combined|mixed|crossed|merged) with|(is|was)(?= an?$)",
    "and": r"and|or|&|plus|while|but",
    "comma": r",",
    "'s": r"'s",
    "of": r"^of",
}
"""What can stand between two objects. The last that does is their link."""
_LINK = re.compile("|".join(rf"(?<!\S)(?P<_{i}>{p})(?!\S)" for i, p in enumerate(LINKS.values())))
_FAR = re.compile(r"\bin the (\w+ )?(background|distance)\b")
_HALF = re.compile(r"\b(?:on|to|at) the (left|right)\b(?!( side)? of)")


@dataclass(eq=False)
class Mention:
    """An object, as the prompt speaks of it."""

    entry: Entry
    name: str
    """Its last word, in the singular."""
    sort: str = ""
    """One of `lexicon.SORTS`, or ""."""
    family: str = ""
    """A common word for its kind: "dog" for a poodle."""
    link: str = "opens"
    """A key of `LINKS`, "acts" for any other verb, or "opens" if first in its tag or sentence."""
    article: str = ""
    """One of "a", "number", "the", "his", "another" and ""."""
    number: int | None = None
    plural: bool = False
    sex: str = ""
    colours: frozenset[str] = frozenset()
    named: bool = False
    """Whether it is a name with no article."""
    generic: bool = False
    acts: bool = False
    """Whether a verb follows it."""
    far: bool = False
    half: str = ""
    """The picture's half that it is in: "left" for "a cat on the left"."""
    previous: Mention | None = None
    next: Mention | None = None

    @property
    def is_being(self) -> bool:
        """Whether it is a person or an animal."""
        return self.sort in ("person", "animal")


def mentions(sentences: Sequence[Sentence], entries: Sequence[Entry]) -> Iterator[Mention]:
    """The entries whose nouns stand in `sentences`, in the prompt's order."""
    ending: dict[int, list[Entry]] = {}
    for entry in entries:
        ending.setdefault(entry.noun.stop - 1, []).append(entry)
    for sentence in sentences:
        previous, start = None, 0
        for i, token in enumerate(sentence):
            for piece in range(*token.term) if token.text != "," else ():
                for entry in ending.get(piece, ()):
                    before = sentence[max(start, i - 2 * _REACH) : i]
                    mention = _mention(
                        entry, before, token, sentence[i + 1 : i + _REACH], not previous
                    )
                    yield follow(previous, mention)
                    previous, start = mention, i + 1


def follow(previous: Mention | None, mention: Mention) -> Mention:
    """Put a mention after another of the same sentence."""
    mention.previous = previous
    if previous:
        previous.next = mention
        mention.link = "acts" if mention.link == "opens" else mention.link
    elif mention.link not in ("holds", "with", "in", "at", "on"):
        mention.link = "opens"
    return mention


def _mention(entry: Entry, before: Sentence, head: Token, after: Sentence, first: bool) -> Mention:
    start = _phrase_start(before, {entry.noun, *entry.modifiers})
    gap, phrase = before[:start], before[start:]
    around = (_text(gap) if first else "", _text(_own_words(after)))
    half = next(filter(None, map(_HALF.search, around)), None)
    article = _article(gap, phrase)
    return Mention(
        entry,
        name=head.text.removesuffix("s") if head.word.plural else head.text,
        sort=_sort(head, phrase),
        family=head.word.group,
        link=_link(gap, phrase, article),
        article=article,
        number=_number(gap, phrase, head),
        plural=head.word.plural,
        sex=_sex([*phrase, head]),
        colours=frozenset(token.text for token in phrase if token.among("colour")),
        named=head.word.is_name and not article,
        generic="generic" in head.word.sorts,
        acts=bool(after) and (after[0].among("be", "verb") or after[0].word.form == "s"),
        far=any(map(_FAR.search, around)),
        half=half[1] if half else "",
    )


def _article(gap: Sentence, phrase: Sentence) -> str:
    if articles := [_ARTICLES[token.text] for token in phrase if token.text in _ARTICLES]:
        return articles[-1]
    if any(token.among("number") or token.text.isdecimal() for token in phrase):
        return "number"
    return "a" if len(gap) > 1 and gap[-1].text == "of" else ""


def _link(gap: Sentence, phrase: Sentence, article: str) -> str:
    if article and _ends_in_a_verb(gap):
        return "acts"
    if phrase and not gap and all(token.among("colour", "look") for token in phrase):
        return "comma"  # "red car blue bench"
    links = [list(LINKS)[int(str(match.lastgroup)[1:])] for match in _LINK.finditer(_text(gap))]
    return links[-1] if links else "opens"


def _text(tokens: Sentence) -> str:
    return " ".join(token.text for token in tokens)


def _ends_in_a_verb(gap: Sentence) -> bool:
    """Whether "and" only joins two verbs: "sits and opens (the bag)"."""
    joined = len(gap) > 1 and gap[-2].text in ("and", ",")
    return joined and gap[-1].word.verb > 0 and not _LINK.fullmatch(gap[-1].text)


def _own_words(after: Sentence) -> Sentence:
    """What follows an object, up to where another may begin."""
    stops = (i for i, token in enumerate(after) if token.text in (",", "and", "a", "an", "with"))
    return after[: next(stops, len(after))]


def _phrase_start(before: Sentence, own: set[Term]) -> int:
    """Where an object's articles, numbers and adjectives begin."""
    for i in range(len(before) - 1, -1, -1):
        token = before[i]
        if token.text in _ARTICLES and _ARTICLES[token.text] != "another":
            return i
        last = before[i - 1] if i else token
        joins = token.text in (",", "and") and (last.term in own or last.among("colour", "look"))
        links = token.among("preposition") or _LINK.fullmatch(token.text)
        if links and not (joins or token.term in own):
            return i + 1
    return 0


def _sort(head: Token, phrase: Sentence) -> str:
    word = head.word
    if phrase and phrase[-1].text in ("hair", "ear") and not word.sorts:
        return "part"
    if phrase and (compound := lookup(f"{phrase[-1].text} {head.text}")).visible:
        word = compound if compound.sorts or not compound.lists else word
    return word.sort


def _sex(words: Sentence) -> str:
    lexemes = [lookup(token.text.lstrip("0123456789")) for token in words]
    return next((sex for sex in ("male", "female") for word in lexemes if sex in word.sorts), "")


def _number(gap: Sentence, phrase: Sentence, head: Token) -> int | None:
    if headcount := HEADCOUNT.fullmatch(head.text):
        return int(headcount[1][:4]) or None
    texts = [token.text for token in phrase]
    singular = texts[:1] in (["a"], ["an"]) and not {"few", "dozen"} & set(texts)
    singular &= not (head.word.plural and head.text.endswith("s"))
    if "crowd" in head.word.sorts:
        return None
    if singular or not (head.word.plural or "paired" in head.word.sorts):
        stuff = "mass" in head.word.sorts or head.word.kind == "stuff" or head.word.group == "drink"
        return (
            1
            if singular or not (stuff or (head.word.is_name and head.text.endswith("s")))
            else None
        )
    for text in reversed(texts):
        if text in _COUNTS or (text.isdecimal() and len(text) < 3):
            return _COUNTS.get(text) or int(text) or None
    if len(gap) > 1 and gap[-1].text == "of" and "paired" not in head.word.sorts:
        return _GROUPS.get(gap[-2].text)
    return None
