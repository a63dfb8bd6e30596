"""Derive the parser's lexicon from WordNet 3.0: `python -m dev.lexicon /usr/share/wordnet`.

Debian's `wordnet-base` package installs that folder. Each line of the result holds a word, how
often it is a noun, a verb, an adjective and an adverb, the percentage of its use as a noun that
names something visible, and the kind of thing that it mostly names. A line of three fields is an
irregular form, its part of speech and its base.
"""

from __future__ import annotations

import argparse
import gzip
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

TARGET = Path(__file__).resolve().parents[1] / "frap_core/prompt/data/wordnet.tsv.gz"
PARTS = {"noun": "1", "verb": "2", "adj": "35", "adv": "4"}

# WordNet's lexicographer files (see `man lexnames`) whose senses can be seen.
KINDS = {
    5: "being",
    18: "being",
    8: "part",
    27: "stuff",
    **dict.fromkeys((6, 13, 17, 20, 25), "thing"),
}
QUANTITY = 23  # "a carton" as an amount says nothing against a carton
# Visible branches of the other files, as (word, sense number).
BRANCHES = {
    "part": [("body_part", 1), ("body_covering", 1)],
    "being": [("person", 1), ("animal", 1), ("people", 1), ("imaginary_being", 1)],
    "thing": [
        *[("vegetation", 1), ("geographical_area", 1), ("plant", 2), ("food", 1), ("sign", 2)],
        *[("publication", 1), ("coin", 1), ("precipitation", 3), ("cloud", 2), ("flame", 1)],
    ],
}


class Synset(NamedTuple):
    file: int
    words: list[str]
    parents: list[str]
    instance: bool


def rows(path: Path) -> Iterator[list[str]]:
    """A WordNet file's lines as fields, without its licence header and glosses."""
    for line in path.read_text(encoding="latin-1").splitlines():
        if not line.startswith(" "):
            yield line.partition("|")[0].split()


class WordNet:
    """The part of the database that the lexicon needs."""

    def __init__(self, folder: Path) -> None:
        self.senses = {
            part: {row[0]: row[-int(row[2]) :] for row in rows(folder / f"index.{part}")}
            for part in PARTS
        }
        self.counts = {
            (key.partition("%")[0], key.partition("%")[2][0], int(number)): int(count)
            for key, number, count in rows(folder / "cntlist.rev")
        }
        self.synsets = {
            row[0]: Synset(
                int(row[1]),
                row[4 : 4 + 2 * int(row[3], 16) : 2],
                [row[i + 1] for i, field in enumerate(row) if field == "@"],
                "@i" in row,
            )
            for row in rows(folder / "data.noun")
        }
        self.branches = {
            self.senses["noun"][word][number - 1]: kind
            for kind, roots in BRANCHES.items()
            for word, number in roots
        }

    def kind(self, offset: str) -> str:
        """The kind of visible thing that a noun's sense is, or ""."""
        synset = self.synsets[offset]
        branch = self._branch(offset)
        return branch if branch == "part" else KINDS.get(synset.file, branch)

    def _branch(self, offset: str) -> str:
        inherited = filter(None, map(self._branch, self.synsets[offset].parents))
        return self.branches.get(offset) or next(inherited, "")

    def uses(self, word: str, part: str) -> Iterator[tuple[str, float]]:
        """Each sense's count in WordNet's tagged texts, smoothed in favour of early senses."""
        for number, offset in enumerate(self.senses[part].get(word, ()), 1):
            count = sum(self.counts.get((word, code, number), 0) for code in PARTS[part])
            if part != "noun" or not self._is_name(word, offset):
                yield offset, count + 1 / number

    def _is_name(self, word: str, offset: str) -> bool:
        synset = self.synsets[offset]
        return synset.instance or (word not in synset.words and synset.file not in (5, 6, 13))

    def entry(self, word: str) -> tuple[list[int], int, str]:
        """A word's four frequencies in tenths, its visible percentage, and its kind."""
        totals = [round(10 * sum(use for _, use in self.uses(word, part))) for part in PARTS]
        kinds: Counter[str] = Counter()
        for offset, use in self.uses(word, "noun"):
            if self.synsets[offset].file != QUANTITY:
                kinds[self.kind(offset)] += round(
                    100 * use**0.5
                )  # the texts are not about pictures
        total, hidden = kinds.total(), kinds.pop("", 0)
        visible = round(100 - 100 * hidden / total) if total else 0
        return totals, visible, kinds.most_common(1)[0][0] if kinds else ""


def lines(folder: Path) -> Iterator[str]:
    """Single words; two-word nouns where they say more than their last word; irregular forms."""
    wordnet = WordNet(folder)
    entries: dict[str, tuple[list[int], int, str]] = defaultdict(lambda: ([0] * 4, 0, ""))
    for word in sorted(set().union(*wordnet.senses.values())):
        if re.fullmatch("[a-z]{2,}([-_][a-z]+)?", word):
            entries[word] = wordnet.entry(word)
    for word, (totals, visible, kind) in list(entries.items()):
        first, _, last = word.partition("_")
        if last:
            (noun, verb, *_), last_visible, _ = entries[last]
            doubtful = last_visible < 60 or verb > noun / 2 or first.endswith("ing")
            if not (visible >= 50 and doubtful):
                continue
        yield "\t".join(map(str, [word.replace("_", " "), *totals, visible, kind]))
    for part in ("noun", "verb", "adj"):
        for form, base, *_ in rows(folder / f"{part}.exc"):
            if form.isalpha() and form != base and base in wordnet.senses[part]:
                yield f"{form}\t{part}\t{base}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Derive the parser's lexicon from WordNet 3.0.")
    parser.add_argument("wordnet", type=Path, help="the folder that holds data.noun")
    text = "\n".join(lines(parser.parse_args().wordnet))
    TARGET.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
