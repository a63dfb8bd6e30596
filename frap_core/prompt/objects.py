"""The `objects` syntax: one object a line, as in "cat#2: black, fluffy"."""

from __future__ import annotations

import bisect
import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ..errors import FrapError
from .syntax import MAX_TERM, Entry, Prompt, Term, check_length, plain_pieces

NO_OBJECTS = "(none)"

_NUMBERED = re.compile(r"(.*)#(\d{1,6})")
_FULL_WIDTH = str.maketrans("\uff1a\uff0c\u3001\uff1b\uff03", ":,,;#")


def _fold(word: str) -> str:
    return unicodedata.normalize("NFKC", word.lower()).casefold()


def _lines(objects: str) -> Iterator[tuple[str, list[str]]]:
    """Each object's name and its modifiers' names. "cat, dog: red" on one line is two objects."""
    for line in re.split(r"[\r\n;]|,(?=[^,:\r\n;]*:)", objects.translate(_FULL_WIDTH)):
        heads, colon, tail = line.partition(":")
        if colon and (not heads.strip() or ":" in tail or "(" in heads):
            raise FrapError(
                f'"{line.strip()}" in objects is not an object. Write one a line, the noun '
                'first and without weights, as in "cat: fluffy, orange".'
            )
        for name in map(str.strip, heads.split(",")):
            if name.lower() not in ("", NO_OBJECTS):
                yield name, re.findall(r"[^\s,]+", tail)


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

    def write(self, entries: Iterable[Entry]) -> str:
        """Text that `read` turns back into the same entries."""
        lines = []
        for noun, modifiers in entries:
            names = ", ".join(self._modifier_ref(word, noun) for word in modifiers)
            lines.append(f"{self.ref(noun)}: {names}" if names else self.ref(noun))
        return "\n".join(lines)

    def read(self, objects: str) -> list[Entry]:
        """The entries that a user typed, in the order typed."""
        check_length(objects, "objects")
        entries: dict[Term, dict[Term, None]] = {}
        unused: dict[str, Iterator[Term]] = {}
        for name, words in _lines(objects):
            options = self._options(name)
            fresh = (t for t in unused.setdefault(name, iter(options)) if t not in entries)
            noun = next(fresh, options[0])
            found = (self._nearest(self._options(word), noun) for word in words)
            entries.setdefault(noun, {}).update((term, None) for term in found if term != noun)
        return [Entry(noun, tuple(modifiers)) for noun, modifiers in entries.items()]

    def _name(self, term: Term) -> tuple[str, int]:
        first, stop = (bisect.bisect_left(self._places, edge) for edge in term)
        terms = self._occurrences(self._keys[first:stop])
        number = 1 + bisect.bisect_left(terms, self._order(term), key=self._order)
        return self._prompt.spell(term), number

    def _modifier_ref(self, term: Term, noun: Term) -> str:
        name, number = self._name(term)
        name = name.replace(" ", "_")  # spaces separate modifiers
        plain = number == 1 and self._nearest(self._options(name), noun) == term
        return name if plain else f"{name}#{number}"

    def _order(self, term: Term) -> tuple[bool, int]:
        """Whole words are numbered first, so "cat" is not the one in "cat-like"."""
        return not (term.start in self._starts and term.stop in self._stops), term.start

    def _nearest(self, options: list[Term], noun: Term) -> Term:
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

    def _options(self, typed: str) -> list[Term]:
        """The terms that a typed name can mean: all its occurrences, or the numbered one."""
        numbered = _NUMBERED.fullmatch(typed)
        name = numbered[1].strip() if numbered else typed
        keys = tuple(_fold(piece.text) for piece in plain_pieces(name) if piece.kind == "word")
        if len(keys) > MAX_TERM:
            raise FrapError(
                f'"{name[:40]}..." in objects has over {MAX_TERM} words. Write one object a line, '
                'as in "cat: fluffy, orange".'
            )
        terms = self._occurrences(keys) if keys else []
        if not terms:
            words = {self._prompt.spell(word) for word in self._prompt.words}
            close = difflib.get_close_matches(name.lower()[:100], words, n=1)
            cure = f'Did you mean "{close[0]}"?' if close else "Spell it as the prompt does."
            raise FrapError(f'"{name}" in objects is not in the prompt. {cure}')
        if not numbered:
            return terms
        if not 1 <= int(numbered[2]) <= len(terms):
            times = "once" if len(terms) == 1 else f"{len(terms)} times"
            cure = f'Write "{name}".' if len(terms) == 1 else f"Use #1 to #{len(terms)}."
            raise FrapError(f'"{typed}" in objects: the prompt has "{name}" {times}. {cure}')
        return [terms[int(numbered[2]) - 1]]
