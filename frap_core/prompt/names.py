"""The names by which `objects` points at a prompt's words, such as "cat#2"."""

from __future__ import annotations

import bisect
import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

from ..errors import FrapError
from .syntax import MAX_TERM, SOFT_HYPHEN, Prompt, Term, plain_pieces

_NUMBERED = re.compile(r"(.*)#(\d{1,6})")


def _fold(word: str) -> str:
    return unicodedata.normalize("NFKC", word.lower()).casefold().replace(SOFT_HYPHEN, "")


def _numbered(typed: str) -> tuple[str, int | None]:
    match = _NUMBERED.fullmatch(typed)
    return (match[1].strip(), int(match[2])) if match else (typed, None)


class Names:
    """Turns a prompt's terms into the names that a user types, and back."""

    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._places = [i for i, piece in enumerate(prompt.pieces) if piece.kind == "word"]
        self._keys = tuple(_fold(prompt.pieces[i].text) for i in self._places)
        self._starts = {word.start for word in prompt.words}
        self._stops = {word.stop for word in prompt.words}
        self._by_length: dict[int, dict[tuple[str, ...], list[Term]]] = {}

    def ref(self, term: Term) -> str:
        """A term's name: "cat" for the first cat, "cat#2" for the second."""
        name, number = self._name(term)
        return name if number == 1 else f"{name}#{number}"

    def _name(self, term: Term) -> tuple[str, int]:
        first, stop = (bisect.bisect_left(self._places, edge) for edge in term)
        terms = self._occurrences(self._keys[first:stop])
        number = 1 + bisect.bisect_left(terms, self._order(term), key=self._order)
        return self._prompt.spell(term), number

    def modifier_ref(self, term: Term, noun: Term) -> str:
        """A modifier's name, which needs no number if it is the one nearest to its noun."""
        name, number = self._name(term)
        name = name.replace(" ", "_")  # spaces separate modifiers
        plain = number == 1 and self.nearest(self.options(name), noun) == term
        return name if plain else f"{name}#{number}"

    def _order(self, term: Term) -> tuple[bool, int]:
        """Whole words are numbered first, so "cat" is not the one in "cat-like"."""
        return not (term.start in self._starts and term.stop in self._stops), term.start

    def nearest(self, options: list[Term], noun: Term) -> Term:
        """Of a modifier's occurrences, the closest to its noun, and the earlier on a tie."""
        after = bisect.bisect_left(options, (False, noun.start), key=self._order)
        near = options[max(after - 1, 0) : after + 1]
        return min(near, key=lambda term: (self._order(term)[0], self._distance(term, noun)))

    def _distance(self, term: Term, noun: Term) -> int:
        return max(noun.start - term.stop, term.start - noun.stop)

    def _occurrences(self, keys: tuple[str, ...]) -> list[Term]:
        if len(keys) not in self._by_length:
            index = defaultdict(list)
            for i, term in sorted(self._runs(len(keys)), key=lambda run: self._order(run[1])):
                index[self._keys[i : i + len(keys)]].append(term)
            self._by_length[len(keys)] = index
        return self._by_length[len(keys)].get(keys, [])

    def _runs(self, length: int) -> Iterator[tuple[int, Term]]:
        for i in range(len(self._places) - length + 1):
            yield i, Term(self._places[i], self._places[i + length - 1] + 1)

    def options(self, typed: str) -> list[Term]:
        """The terms that a typed name can mean: all its occurrences, or the numbered one."""
        name, number = _numbered(typed)
        terms = self._named(name)
        return terms if number is None else terms[max(number - 1, 0) : number]

    def require(self, typed: str) -> list[Term]:
        """The `options` of a name that has to be in the prompt."""
        if terms := self.options(typed):
            return terms
        name, _ = _numbered(typed)
        if count := len(self._named(name)):
            times = "once" if count == 1 else f"{count} times"
            cure = f'Write "{name}".' if count == 1 else f"Use #1 to #{count}."
            raise FrapError(f'"{typed}" in objects: the prompt has "{name}" {times}. {cure}')
        close = self.close_to(name, 0.6)
        cure = f'Did you mean "{close}"?' if close else "Spell it as the prompt does."
        raise FrapError(f'"{name}" in objects is not in the prompt. {cure}')

    def close_to(self, name: str, likeness: float) -> str | None:
        """The prompt's word that a name may be a slip for."""
        words = {self._prompt.spell(word) for word in self._prompt.words}
        return next(iter(difflib.get_close_matches(name.lower()[:100], words, 1, likeness)), None)

    def _named(self, name: str) -> list[Term]:
        keys = tuple(_fold(piece.text) for piece in plain_pieces(name) if piece.kind == "word")
        if len(keys) > MAX_TERM:
            raise FrapError(
                f'"{name[:40]}..." in objects has over {MAX_TERM} words. Write one object a line, '
                'as in "cat: fluffy, orange".'
            )
        return self._occurrences(keys) if keys else []
