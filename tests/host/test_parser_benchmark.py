"""The parser meets its goals on the labelled sets, and the scorer counts as it should."""

import pytest

from benchmarks import parser
from benchmarks.paper_rule import paper_rule
from dev import models


@pytest.fixture(scope="module")
def frap():
    return parser.frap_parser(models.random_clip("sd15"), "en_core_web_sm")


def scores(records, parse):
    rows = [(record, parse(record.prompt)) for record in records]
    return [parser.f1(rows, pairs) for pairs in (False, True)]


def test_the_scorer_matches_multisets_and_ignores_optional_words():
    wanted = [("cat", ["red"]), ("cat", []), ("mat", ["old"])]
    record = parser.Record("hard", "", wanted, frozenset(["sitting", "night"]))
    found = [("cat", ["red", "sitting", "old"]), ("mat", []), ("night", ["dark"])]
    assert scores([record], lambda _: found) == [2 * 2 / (3 + 2), 2 * 1 / (2 + 2)]


def test_the_papers_rule_takes_every_noun():
    found = paper_rule("en_core_web_sm")("The car is red, and the photo has a high quality.")
    assert found == [("car", ["red"]), ("photo", []), ("quality", ["high"])]


@pytest.mark.parametrize("file", parser.SETS, ids=lambda file: file.stem)
def test_f1_is_at_least_088_overall_and_080_in_each_style(frap, file):
    records = list(parser.records(file))
    parse = {record.prompt: frap(record.prompt) for record in records}.get
    assert min(scores(records, parse)) >= 0.88
    for style in {record.style for record in records}:
        assert min(scores([r for r in records if r.style == style], parse)) >= 0.80


@pytest.mark.parametrize("file", parser.LISTS, ids=lambda file: file.stem)
def test_template_prompts_are_read_exactly(frap, file):
    records = list(parser.records(file))
    assert len(records) >= 100 and scores(records, frap) == [1, 1]
