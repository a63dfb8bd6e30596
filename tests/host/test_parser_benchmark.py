"""The parser keeps its scores on the labelled sets, and the scorers count as they should."""

import pytest

from benchmarks import parser, parser_rules
from benchmarks.paper_rule import paper_rule
from dev import models
from frap_core.layout import Object, Word

# Just under the figures of docs/prompts.md: object F1, pair F1, and the least of any style.
GATES = {
    "parser_held_out": (0.988, 0.984, 0.955),
    "parser_steer": (0.992, 0.995, 0.98),
    "parser_dev": (0.995, 0.995, 0.985),
}


@pytest.fixture(scope="module")
def frap():
    return parser.frap_reader(models.random_clip("sd15"), "en_core_web_sm")


def scores(rows):
    return [parser.f1(rows, pairs) for pairs in (False, True)]


def test_the_scorer_matches_multisets_and_ignores_optional_words():
    wanted = [("cat", ["red"]), ("cat", []), ("mat", ["old"])]
    record = parser.Record("hard", "", wanted, frozenset(["sitting", "night"]))
    found = [("cat", ["red", "sitting", "old"]), ("mat", []), ("night", ["dark"])]
    assert scores([(record, found)]) == [2 * 2 / (3 + 2), 2 * 1 / (2 + 2)]


def test_roles_are_scored_on_the_objects_that_were_found():
    labels = {
        "man": ("independent", None, 1),
        "hat": ("belongs", "man", 1),
        "bags": ("belongs", "man", 2),
        "missed": ("scene", None, 1),
    }
    standings = tuple(parser.Standing(*label) for label in labels.values())
    record = parser.Record("hard", "", [(noun, []) for noun in labels], standings=standings)
    man, hat, bags = (Word(noun, (i,)) for i, noun in enumerate(("man", "hat", "bags")))
    found = [Object(hat), Object(man), Object(bags, role="belongs", owner=1, number=2)]
    expected = {"objects": 3, "role": 2 / 3, "owner": 1 / 2, "number": 1, "apart": 1 / 3}
    assert parser.role_scores([(record, found)]) == expected


def test_a_rule_is_scored_by_the_errors_that_its_removal_adds():
    record = parser.Record("hard", "boys playing baseball", [("boys", [])])
    rows = {row.pop("rule"): row for row in parser_rules.scores([record])}
    assert rows["objects: game"] == {"answered": 1, "changed": 1, "errors": 1}
    assert rows["objects: lamp"] == {"answered": 0, "changed": 0, "errors": 0}


def test_the_papers_rule_takes_every_noun():
    found = paper_rule("en_core_web_sm")("The car is red, and the photo has a high quality.")
    assert found == [("car", ["red"]), ("photo", []), ("quality", ["high"])]


@pytest.mark.parametrize("file", parser.SETS, ids=lambda file: file.stem)
def test_a_set_keeps_its_scores(frap, file):
    found = [(record, frap(record.prompt)) for record in parser.records(file)]
    rows = [(record, parser.words(objects)) for record, objects in found]
    least_objects, least_pairs, least = GATES[file.stem]
    objects, pairs = scores(rows)
    assert objects >= least_objects and pairs >= least_pairs
    for style in {record.style for record, _ in rows}:
        assert min(scores([row for row in rows if row[0].style == style])) >= least, style
    if found[0][0].standings:
        roles = parser.role_scores(found)
        assert roles["role"] >= 0.91 and roles["number"] >= 0.93 and roles["apart"] <= 0.025


@pytest.mark.parametrize("file", parser.LISTS, ids=lambda file: file.stem)
def test_template_prompts_are_read_exactly(frap, file):
    rows = [(record, parser.words(frap(record.prompt))) for record in parser.records(file)]
    assert len(rows) >= 100 and scores(rows) == [1, 1]
