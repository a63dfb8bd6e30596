"""The FRAP paper's way to find objects, as the baseline for `benchmarks.parser`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import spacy

from benchmarks.paper.prompts import plain_text

Objects = list[tuple[str, list[str]]]

_RELATIONS = {"amod", "nmod", "compound", "npadvmod", "advmod", "acomp", "nummod"}


@functools.cache
def paper_rule(model: str) -> Callable[[str], Objects]:
    """Every noun is an object, and its modifiers hang below it in spaCy's dependency tree.

    It is given the prompt without ComfyUI's syntax, and a compound's parts are not counted as
    objects. Both favour it.
    """
    nlp = spacy.load(model, exclude=["ner", "lemmatizer"])

    def parse(text: str) -> Objects:
        doc = nlp(plain_text(text).replace("_", " "))
        nouns = (token for token in doc if token.pos_ == "NOUN" and token.dep_ not in _RELATIONS)
        return [(noun.lower_, [word.lower_ for word in _modifiers(noun)]) for noun in nouns]

    return parse


def _modifiers(noun: Any) -> Iterator[Any]:
    yield from _below(noun, _RELATIONS | {"acl"})
    verbs = [child for child in noun.children if child.dep_ == "relcl"]
    verbs += [noun.head] if noun.dep_ == "nsubj" and noun.head.pos_ == "AUX" else []
    for verb in verbs:
        yield from _below(verb, {"acomp"})


def _below(token: Any, relations: set[str]) -> Iterator[Any]:
    for child in token.children:
        if child.dep_ in relations:
            yield child
            yield from _below(child, _RELATIONS | {"conj"})
