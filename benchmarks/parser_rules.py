"""Score each of the parser's named rules by taking it out: `python -m benchmarks.parser_rules`.

A rule is tried only on the prompts where it gave an answer. One whose removal lowers the
errors should go, and so should one that changes no reading in some thousands of prompts.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.parser import LISTS, SETS, Record, Row, mistakes, records
from benchmarks.table import markdown
from frap_core.prompt import read
from frap_core.prompt.rules import Rules

Rule = Callable[[Any], object]

COLUMNS = {
    "rule": ("Rule", "{}"),
    "answered": ("Prompts answered", "{}"),
    "changed": ("Readings changed without it", "{}"),
    "errors": ("Errors added without it", "{:+}"),
}


def scores(labelled: Sequence[Record]) -> Iterator[Row]:
    """A row for each rule."""
    answered: dict[Rule, set[int]] = defaultdict(set)
    usual: list[Any] = []

    def noting(rules: Rules[Any, Any], case: object) -> object:
        rule, answer = next(((r, a) for r, a in rules.rules if r(case)), (None, rules.otherwise))
        if rule:
            answered[rule].add(len(usual))
        return answer

    with patch.object(Rules, "__call__", noting):
        for record in labelled:
            usual.append(read(record.prompt, None).layout.subjects)
    for rules in Rules.everything:
        for rule, _ in rules.rules:
            with patch.object(
                rules, "rules", [pair for pair in rules.rules if pair[0] is not rule]
            ):
                without = {
                    i: read(labelled[i].prompt, None).layout.subjects for i in answered[rule]
                }
            changed = [i for i, found in without.items() if found != usual[i]]
            errors = (
                mistakes(labelled[i], without[i]) - mistakes(labelled[i], usual[i]) for i in changed
            )
            name = f"{rule.__module__.rpartition('.')[2]}.{rule.__name__}"
            yield dict(zip(COLUMNS, (name, len(without), len(changed), sum(errors)), strict=True))


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("files", nargs="*", type=Path, default=SETS[1:] + LISTS)
    labelled = [record for file in options.parse_args().files for record in records(file)]
    print(markdown(scores(labelled), COLUMNS))


if __name__ == "__main__":
    main()
