"""Find the phrases that say who made the picture, or how, and not what is in it."""

from __future__ import annotations

from ..grammar.phrases import Phrase
from ..grammar.style import is_style
from ..grammar.tokens import EDGE, Sentence, Token, at
from ..lexicon import listed
from ..rules import Rules

IS_CREDIT: Rules[Phrase, bool] = Rules(False)


def _lead(phrase: Phrase) -> tuple[Token, Token]:
    """The two words before a list of names: "painted by" in "painted by Ann Lee and Tom Hill"."""
    sentence, start = phrase.sentence, phrase.start
    while start > phrase.start - 16 and at(sentence, start - 1).is_a(
        "noun", "adjective", "conjunction"
    ):
        start -= 1
    if start < phrase.start and at(sentence, start).among("source"):
        start += 2
    return at(sentence, start - 2), at(sentence, start - 1)


@IS_CREDIT.when(True)
def source(phrase: Phrase) -> object:
    """a fox in the style of a tapestry => fox"""
    first, second = _lead(phrase)
    named = phrase.before is second or not phrase.determiner
    return "source" in listed(f"{first.text} {second.text}") and named


@IS_CREDIT.when(True)
def camera(phrase: Phrase) -> object:
    """a fox, shot on an iphone => fox"""
    first, second = _lead(phrase)
    taken = first.text in ("shot", "taken") and second.text in ("on", "with")
    return taken and (not phrase.determiner or phrase.head.among("making", "gadget"))


@IS_CREDIT.when(True)
def audience(phrase: Phrase) -> object:
    """a fox. For kids => fox"""
    first, second = _lead(phrase)
    return (
        second.text == "for" and (first.is_a("edge") or is_style(first)) and not phrase.determiner
    )


@IS_CREDIT.when(True)
def artist(phrase: Phrase) -> object:
    """a fox, painted by Turner => fox"""
    first, second = _lead(phrase)
    if second.text != "by" or phrase.determiner:
        return False
    credited = (
        first.is_a("edge", "comma", "conjunction") or is_style(first) or first.among("credit")
    )
    return credited or any(token.word.is_name and not is_style(token) for token in phrase.words)


@IS_CREDIT.when(True)
def work_of(phrase: Phrase) -> object:
    """a fox, inspired by art of James Gurney => fox"""
    work = phrase.previous if phrase.follows("of") else None
    return work and work.before.text == "by" and is_style(work.head)


@IS_CREDIT.when(True)
def named_style(phrase: Phrase) -> object:
    """Tim Walker and Ann Lee style photo of a fox => fox"""
    rest = phrase.sentence[phrase.stop - 1 : phrase.stop + 12]
    end = next((t for t in rest if not (t.word.is_name or t.is_a("conjunction"))), EDGE)
    return phrase.head.word.is_name and end.text == "style"


@IS_CREDIT.when(True)
def comparison(phrase: Phrase) -> object:
    """A fox. The image looks like a page from an album. => fox"""
    if phrase.before.text not in ("like", "as", "for", "from"):
        return False
    if phrase.before.text == "like" and phrase.previous and phrase.follows("like"):
        return False  # "elements like torn banners"
    opening = phrase.sentence[: min(phrase.start, 6)]
    ends = (i for i, t in enumerate(opening) if t.is_a("verb", "be", "preposition", "of"))
    verb = at(opening, i := next(ends, 0))
    return verb.is_a("verb", "be") and is_style(at(opening, i - 1)) and not verb.among("showing")


def is_names(sentence: Sentence, after_credit: bool) -> bool:
    """Whether a tag is only a name, or one more in a list of them: "by Ann Lee, Greg Staples"."""
    words = [token for token in sentence if not token.is_a("conjunction")]
    if not all(token.is_a("noun", "adjective") for token in words) or len(words) < 2:
        return False
    names = [token.word.is_name or token.word.guessed for token in words]
    return all(names) or (after_credit and len(words) <= 4 and any(names[:-1]))


def is_commentary(phrases: list[Phrase]) -> bool:
    """Whether a sentence speaks only of the picture: "bold colours give the canvas energy"."""
    sentence = phrases[0].sentence if phrases else []
    if not any(token.is_a("verb", "be") for token in sentence):
        return False
    if any(token.among("showing") for token in sentence):
        return False
    about = [p for p in phrases if is_style(p.head) and not (p.head.among("picture") and p.whole())]
    return bool(about) and all(map(_is_doubtful, phrases))


def _is_doubtful(phrase: Phrase) -> bool:
    head = phrase.head
    if is_style(head):
        return not any(
            token.word.kind == "being" and token.is_a("noun") and not token.lists
            for token in phrase.words
        )
    if phrase.counted and (phrase.start == 0 or head.among("somebody")):
        return False
    return not head.visible or head.among("medium", "making", "light", "abstract")
