"""Ordered lists of named rules.

A rule is a function whose docstring ends with examples, each a line such as
`a red car => car: red`. The tests read every example, with the rule and without it, and
`python -m benchmarks.parser_rules` scores each rule by taking it out.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar

Case = TypeVar("Case")
Answer = TypeVar("Answer")


class Rules(Generic[Case, Answer]):
    """One question. The first rule that holds for a case gives the answer."""

    everything: ClassVar[list[Rules[Any, Any]]] = []

    def __init__(self, otherwise: Answer) -> None:
        self.otherwise = otherwise
        self.rules: list[tuple[Callable[[Case], object], Answer]] = []
        self.everything.append(self)

    def when(self, answer: Answer) -> Callable[[Callable[[Case], object]], None]:
        """Add the decorated function as the last rule."""
        return lambda rule: self.rules.append((rule, answer))

    def __call__(self, case: Case) -> Answer:
        for rule, answer in self.rules:
            if rule(case):
                return answer
        return self.otherwise
