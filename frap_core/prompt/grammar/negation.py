"""Find what a prompt says is absent. This needs no spaCy, so it holds for typed objects too."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from ..syntax import Term
from .tagging import tag
from .tokens import Sentence, at, parts, pattern

_PHRASE = """(?: determiner | number ){0,3}
    (?: adjective | noun | adverb | possessive
    | (?<=adjective) [comma conjunction] (?=adjective) ){1,12}"""
# What follows the negator: "(not) wearing a red hat", "(not) gray", "(not) smiling".
_SCOPE = pattern(
    f"""[be adverb]{{0,2}} [verb participle]{{0,2}} preposition? {_PHRASE} (?: of {_PHRASE} )?
    | [be adverb]{{0,2}} [verb participle]"""
)
_MORE = pattern(f"(?: comma {_PHRASE} ){{0,8}} comma? (conjunction) [verb participle]? {_PHRASE}")
_LACKING = re.compile(r"(no|non)-.*|.*-(free|less)")


def negated(sentences: Iterable[Sentence]) -> set[Term]:
    """The words within reach of "no", "not", "without", "-free" and their like."""
    return {term for sentence in sentences for term in _negated(sentence)}


def _negated(sentence: Sentence) -> Iterator[Term]:
    yield from (token.term for token in sentence if _LACKING.fullmatch(token.text))
    if not any(token.among("negator") for token in sentence):
        return
    tag(sentence)
    grammar, stop = parts(sentence), 0
    for i, token in enumerate(sentence):
        if not token.among("negator") or at(sentence, i + 1).text in ("of", "than", "only", "just"):
            continue
        if token.text == "no" and at(sentence, i - 1).text in ("a", "the"):  # "a no parking sign"
            continue
        if (scope := _SCOPE.match(grammar, i + 1)) and scope.end() > stop:
            if _is_a_place(sentence[i + 1 : scope.end()]):
                yield sentence[i + 1].term
                continue
            reach = sentence[i + 1 : _list_end(sentence, grammar, scope.end(), token.text)]
            words = list(takewhile(lambda word: word.text not in ("but", "yet"), reach))
            stop = i + 1 + len(words)
            content = ("adjective", "noun", "number", "verb", "participle")
            yield from (word.term for word in words if word.part in content)


def _is_a_place(scope: Sentence) -> bool:
    """In "not looking at the dog", there is still a dog."""
    acts = scope[0].is_a("verb", "participle") and at(scope, 1).is_a("preposition")
    return acts and at(scope, 2).text in ("the", "his", "her", "its", "their")


def _list_end(sentence: Sentence, grammar: str, stop: int, negator: str) -> int:
    """A negation carries on through "or", and through "and" only in "without hat and gloves"."""
    while more := _MORE.match(grammar, stop):
        link = sentence[more.start(1)].text
        bare = negator in ("without", "not") and more.end() - stop == 2
        if not (
            link in ("or", "nor") or (link == "and" and bare and sentence[stop + 1].is_a("noun"))
        ):
            break
        stop = more.end()
    return stop
