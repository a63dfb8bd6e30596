"""Find what a prompt says is absent. This needs no spaCy, so it holds for typed objects too."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from .sentences import Sentence
from .syntax import Term
from .tagging import assign_roles

# In the letters of `roles`: "(not) wearing a red hat", "(no) cars or people", "(not) gray".
_PHRASE = r"[DQ]{0,3}(?:[ANRS]|(?<=A)[,C](?=A)){1,12}"
_SCOPE = re.compile(rf"[BR]{{0,2}}(?:[VG](?=[DQAN]))?P?{_PHRASE}(?:O{_PHRASE})?|[BR]{{0,2}}[VG]")
_MORE = re.compile(rf"(?:,{_PHRASE}){{0,8}},?(?P<link>C){_PHRASE}")
_LACKING = re.compile(r"(no|non)-.*|.*-(free|less)")


def negated(sentences: Iterable[Sentence]) -> set[Term]:
    """The words within reach of "no", "not", "without", "-free" and their like."""
    return {term for sentence in sentences for term in _negated(sentence)}


def _negated(sentence: Sentence) -> Iterator[Term]:
    yield from (token.term for token in sentence if _LACKING.fullmatch(token.text))
    if not any(token.among("negator") for token in sentence):
        return
    roles = assign_roles(sentence)
    texts = ["", *(token.text for token in sentence), ""]
    stop = 0
    for i, token in enumerate(sentence):
        before, after = texts[i], texts[i + 2]
        if not token.among("negator") or after in ("of", "than", "only", "just"):
            continue
        if token.text == "no" and before in ("a", "the"):  # "a no parking sign"
            continue
        if (scope := _SCOPE.match(roles, i + 1)) and scope.end() > stop:
            stop = _list_end(sentence, roles, scope.end(), token.text)
            words = _until_but(sentence[i + 1 : stop])
            stop = i + 1 + len(words)
            yield from (word.term for word in words if word.role in "ANQVG")


def _list_end(sentence: Sentence, roles: str, stop: int, negator: str) -> int:
    """A negation carries on through "or", and through "and" only in "without hat and gloves"."""
    while more := _MORE.match(roles, stop):
        link = sentence[more.start("link")].text
        bare = negator == "without" and roles[more.start() : more.end()] == "CN"
        if not (link in ("or", "nor") or (link == "and" and bare)):
            break
        stop = more.end()
    return stop


def _until_but(tokens: Sentence) -> Sentence:
    stop = next((i for i, token in enumerate(tokens) if token.text in ("but", "yet")), len(tokens))
    return tokens[:stop]
