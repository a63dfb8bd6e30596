"""Derive the parser's lexicon from WordNet 3.0: `python -m dev.lexicon /usr/share/wordnet`.

Debian's `wordnet-base` package installs that folder. Each line of the result holds a word, how
often it is a noun, a verb, an adjective and an adverb, the percentage of its use as a noun that
names something visible, and the kind and the group of thing that it mostly names. A line of three
fields is an irregular form, its part of speech and its base.
"""

from __future__ import annotations

import argparse
import functools
import gzip
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import nltk
from nltk.corpus.reader.wordnet import Lemma, Synset, WordNetCorpusReader

from frap_core.prompt.parsing.lexicon import DATA, Row

TARGET = DATA / "wordnet.tsv.gz"
PARTS = {"noun": "n", "verb": "v", "adjective": "a", "adverb": "r"}

# WordNet's lexicographer files, by their numbers in `man lexnames`.
FILES = 45
ANIMAL, ARTIFACT, BODY, FOOD, OBJECT, PERSON, PLANT, QUANTITY = 5, 6, 8, 13, 17, 18, 20, 23
LOCATION, SHAPE, SUBSTANCE = 15, 25, 27
KINDS = {ANIMAL: "being", PERSON: "being", BODY: "part", SUBSTANCE: "stuff"}
KINDS |= dict.fromkeys((ARTIFACT, FOOD, OBJECT, PLANT, SHAPE), "solid")

# Visible branches of the other files. A root is a noun and, if not the first, its sense's number.
BRANCHES = {
    "part": "body_part body_covering",
    "being": "person animal people imaginary_being",
    "solid": "vegetation geographical_area plant.2 food sign.2 publication coin precipitation.3 "
    "cloud.2 flame",
}
# What `frap_core.prompt.roles` tells apart. The first group that holds a sense is its group.
GROUPS = {
    "person": "person people imaginary_being spiritual_being",
    "garment": "clothing footwear.2 jewelry spectacles body_armor makeup armor_plate",
    "place": "location geological_formation body_of_water vegetation room area.5 way.6 land.4 "
    "land.2 facility place_of_business sky establishment.4 workplace",
    "building": "building housing defensive_structure tower bridge building_complex",
    "furniture": "furniture",
    "vehicle": "conveyance.3",
    "drink": "beverage",
    **{name: name for name in ("dog", "cat", "horse", "bird", "fish", "flower", "tree")},
}


class WordNet(WordNetCorpusReader):
    """NLTK's reader, for a folder that lacks the files' names and the other languages."""

    def open(self, file: str) -> IO[str]:
        if file == "lexnames":
            return io.StringIO("".join(f"{i} {i} 0\n" for i in range(FILES)))
        return super().open(file)

    def map_wn(self, version: str = "") -> None:
        return None

    def senses(self, word: str, part: str) -> list[Lemma]:
        """The senses of a word as it is spelled, the most common first."""
        return list({lemma.synset(): lemma for lemma in self.lemmas(word, part)}.values())


class Lexicon:
    """What the parser needs to know of each word."""

    def __init__(self, wordnet: WordNet) -> None:
        self.wordnet = wordnet
        self.branch, self.group = (
            functools.cache(functools.partial(_first_above, self._roots(table)))
            for table in (BRANCHES, GROUPS)
        )

    def _roots(self, table: dict[str, str]) -> dict[Synset, str]:
        return {
            self.wordnet.senses(word, "n")[int(number or 1) - 1].synset(): name
            for name, roots in table.items()
            for word, _, number in (root.partition(".") for root in roots.split())
        }

    def kind(self, synset: Synset) -> str:
        """The kind of visible thing that a noun's sense is, or ""."""
        branch = self.branch(synset)
        return branch if branch == "part" else KINDS.get(int(synset.lexname()), branch)

    def uses(self, word: str, part: str) -> Iterator[tuple[Synset, float]]:
        """Each sense's count in WordNet's tagged texts, smoothed in favour of early senses."""
        for number, lemma in enumerate(self.wordnet.senses(word, part), 1):
            if part != "n" or not _is_name(word, lemma.synset()):
                yield lemma.synset(), lemma.count() + 1 / number

    def entry(self, word: str) -> Row:
        """A word's four frequencies in tenths, and what it names."""
        uses = [list(self.uses(word, part)) for part in PARTS.values()]
        noun, verb, adjective, adverb = (round(10 * sum(use for _, use in one)) for one in uses)
        kinds: Counter[str] = Counter()
        groups: dict[str, Counter[str]] = defaultdict(Counter)
        for synset, use in uses[0]:
            if int(synset.lexname()) != QUANTITY:  # "a carton" as an amount is still a carton
                # The root flattens the counts, since the tagged texts are not about pictures.
                kinds[self.kind(synset)] += round(100 * use**0.5)
                groups[self.kind(synset)][self.group(synset)] += round(100 * use)
        total, hidden = kinds.total(), kinds.pop("", 0)
        visible = round(100 - 100 * hidden / total) if total else 0
        kind = _most(kinds)
        group = _most(groups[kind]) if noun else self._name_group(word)
        return Row(noun, verb, adjective, adverb, visible, kind, group)

    def _name_group(self, word: str) -> str:
        """Whether a name is mostly a person's or a place's."""
        files = (int(lemma.synset().lexname()) for lemma in self.wordnet.senses(word, "n"))
        return {PERSON: "person", LOCATION: "place", OBJECT: "place"}.get(next(files, 0), "")


def _first_above(roots: dict[Synset, str], synset: Synset) -> str:
    above = {synset, *synset.closure(Synset.hypernyms)}
    return next((name for root, name in roots.items() if root in above), "")


def _most(counts: Counter[str]) -> str:
    return counts.most_common(1)[0][0] if counts else ""


def _is_name(word: str, synset: Synset) -> bool:
    capital = word not in synset.lemma_names()
    common = int(synset.lexname()) in (ANIMAL, ARTIFACT, FOOD)  # "Dalmatian", "Frisbee"
    return bool(synset.instance_hypernyms()) or (capital and not common)


def lines(wordnet: WordNet) -> Iterator[str]:
    """Single words; two-word nouns where they say more than their last word; irregular forms."""
    lexicon = Lexicon(wordnet)
    words = filter(re.compile("[a-z]{2,}([-_][a-z]+)?").fullmatch, wordnet.all_lemma_names())
    entries = {word: lexicon.entry(word) for word in sorted(words)}
    for word, entry in entries.items():
        first, _, rest = word.partition("_")
        last = entries.get(rest, Row())
        doubtful = last.visible < 60 or last.verb > last.noun / 2 or first.endswith("ing")
        if not rest or (entry.visible >= 50 and doubtful):
            yield "\t".join(map(str, [word.replace("_", " "), *entry]))
    for name in ("noun", "verb", "adjective"):
        for form, (base, *_) in wordnet._exception_map[PARTS[name]].items():
            if form.isalpha() and form != base and wordnet.senses(base, PARTS[name]):
                yield f"{form}\t{name}\t{base}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Derive the parser's lexicon from WordNet 3.0.")
    parser.add_argument("wordnet", type=Path, help="the folder that holds data.noun")
    folder = str(parser.parse_args().wordnet)
    nltk.data.path.append(folder)  # NLTK reads only the folders on this list
    text = "\n".join(lines(WordNet(folder, None)))
    TARGET.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
