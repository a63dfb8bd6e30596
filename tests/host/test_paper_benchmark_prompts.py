import pytest
from scipy import stats

from benchmarks.paper.prompts import Question, object_phrases, plain_text, questions, read_prompts
from benchmarks.paper.report import estimate
from frap_core.errors import FrapError


@pytest.mark.parametrize(
    "text",
    [
        "a cat and a dog\na café sign\n",
        "\ufeffa cat and a dog\r\na café sign",
        "\n\na cat and a dog  \r\n \t\r\n  a café\xa0sign\r\n\r\n",
        "a cat and a dog\ra café sign\ra cat and a dog\r",
    ],
)
def test_a_prompt_file_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "prompts.txt").write_bytes(text.encode())
    assert read_prompts(tmp_path / "prompts.txt") == ["a cat and a dog", "a café sign"]


@pytest.mark.parametrize(
    ("content", "cure"),
    [
        ("a café".encode("utf-16"), "Save it as UTF-8"),
        ("a café".encode("cp1252"), "Save it as UTF-8"),
        (b"\r\n\r\n", "Write one a line"),
    ],
)
def test_an_unreadable_prompt_file_is_refused_with_the_cure(tmp_path, content, cure):
    (tmp_path / "prompts.txt").write_bytes(content)
    with pytest.raises(FrapError, match=cure):
        read_prompts(tmp_path / "prompts.txt")


def test_the_scoring_models_see_no_weights():
    assert plain_text("a (red:1.3) ((cat)) embedding:style and a dog") == "a red cat and a dog"


def test_a_prompt_splits_at_and_and_with():
    assert object_phrases("a panda with a bow AND a wand") == ["a panda", "a bow", "a wand"]
    assert object_phrases("a sandy beach") == []


def test_each_object_and_modifier_gets_a_question():
    assert questions("apples: two, red\nowl: fluffy, grey\nbus") == [
        Question("Are there apples?", "yes"),
        Question("How many apples are there?", "2"),
        Question("What color are the apples?", "red"),
        Question("Is there an owl?", "yes"),
        Question("Is there a fluffy owl?", "yes"),
        Question("What color is the owl?", "gray"),
        Question("Is there a bus?", "yes"),
    ]
    assert questions("") == []


def test_two_objects_of_one_kind_get_no_ambiguous_question():
    asked = [question.text for question in questions("cat: red\ncat#2: blue")]
    assert asked == ["Is there a cat?", "Is there a red cat?", "Is there a blue cat?"]


@pytest.mark.parametrize(
    ("expected", "answer", "right"),
    [
        ("red", "red and white", True),
        ("red", "colored", False),
        ("2", "Two", True),
        ("gray", "grey", True),
        ("yes", "no", False),
    ],
)
def test_an_answer_is_judged_by_whole_words(expected, answer, right):
    assert Question("?", expected).accepts(answer) == right


def test_the_standard_error_is_over_seeds():
    values = {0: [0.1, 0.9], 1: [0.2, 1.0], 2: [0.6, 1.0]}
    records = [{"seed": seed, "score": v} for seed, pair in values.items() for v in pair]
    result = estimate([*records, {"seed": 0}], "score")
    assert result == pytest.approx((1.9 / 3, stats.sem([0.5, 0.6, 0.8])))
    assert result.show(2) == "0.63 ± 0.09"
    assert estimate(records[:2], "score").show(2) == "0.50"
    assert estimate(records, "absent").show(2) == "n/a"
