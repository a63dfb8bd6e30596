"""Every named rule does what its examples say, and none can be taken out unnoticed."""

import pytest

from frap_core.prompt.rules import Rules
from tests.core.prompt_reader import described

RULES = [(rules, rule) for rules in Rules.everything for rule, _ in rules.rules]


@pytest.mark.parametrize(("rules", "rule"), RULES, ids=[rule.__name__ for _, rule in RULES])
def test_a_rules_examples_hold_with_it_and_not_without(rules, rule, monkeypatch):
    lines = (line.strip().partition(" =>") for line in rule.__doc__.splitlines())
    examples = {text: expected.strip() for text, arrow, expected in lines if arrow}
    roles = ".roles." in rule.__module__
    assert {text: described(text, roles=roles) for text in examples} == examples
    monkeypatch.setattr(rules, "rules", [pair for pair in rules.rules if pair[0] is not rule])
    assert {text: described(text, roles=roles) for text in examples} != examples
