"""Apply the `+` and `-` lines of `objects`, and find the ties that contradict the prompt."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from .names import Names
from .objects import Line, stated, tied
from .syntax import Entry, Term


class Edited:
    """A list of entries under edit. A dropped one keeps its place, so that it can be taken back."""

    def __init__(self, entries: Sequence[Entry], names: Names, encoded: Callable[[Term], object]):
        self._names, self._encoded = names, encoded
        self._entries = {entry.noun: entry for entry in entries}
        self._dropped: set[Term] = set()

    @property
    def entries(self) -> list[Entry]:
        """The entries that are left, in their order."""
        return [entry for noun, entry in self._entries.items() if noun not in self._dropped]

    def apply(self, line: Line) -> bool:
        """Make an edit, and say whether the prompt has its word."""
        if not (options := self._options(line.name)):
            return False
        # "+cat" can add the first cat beside a second. Other edits mean one that is an object.
        adds = line.sign == "+" and not (line.push or line.traits or line.modifiers)
        known = self._dropped if adds else self._entries
        noun = next((term for term in options if term in known), options[0])
        words = [terms for terms in map(self._options, line.modifiers) if terms]
        if line.sign != "-":
            self._dropped.discard(noun)
            entry = self._entries.get(noun, Entry(noun))
            entry = tied(entry, (self._names.nearest(terms, noun) for terms in words))
            self._entries[noun] = stated(entry, line, self._names, self._entries)
        elif line.modifiers:
            self._untie([noun], {term for terms in words for term in terms})
        elif noun in self._entries:
            self._dropped.add(noun)
        else:
            self._untie(list(self._entries), {noun})
        return bool(words) or not line.modifiers

    def _options(self, name: str) -> list[Term]:
        options = self._names.options(name)
        return options if options and self._encoded(options[0]) else []

    def _untie(self, nouns: Sequence[Term], words: set[Term]) -> None:
        for entry in filter(None, map(self._entries.get, nouns)):
            if not words.isdisjoint(entry.modifiers):
                kept = tuple(term for term in entry.modifiers if term not in words)
                self._entries[entry.noun] = entry._replace(modifiers=kept)


def contradictions(
    entries: Sequence[Entry], automatic: Sequence[Entry], negated: set[Term], names: Names
) -> Iterator[str]:
    """What is wrong with each tie that the prompt gives to another object, or denies."""
    owners: dict[Term, list[Entry]] = defaultdict(list)
    for entry in automatic:
        for word in entry.modifiers:
            owners[word].append(entry)
    for entry in entries:
        for word in entry.modifiers:
            tie = f'"{names.ref(word)}" to "{names.ref(entry.noun)}"'
            if word in negated:
                yield f"{tie}, but the prompt negates it"
            elif owners[word] and not any(_covers(one, entry.noun) for one in owners[word]):
                yield f'{tie}, but in the prompt it describes "{names.ref(owners[word][0].noun)}"'


def _covers(entry: Entry, noun: Term) -> bool:
    """Whether a noun is any word of an entry: "teddy" is, of "a brown teddy bear"."""
    terms = (entry.noun, *entry.modifiers)
    return any(term.start < noun.stop and noun.start < term.stop for term in terms)
