"""The `objects` syntax, and its errors."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frap_core.errors import FrapError
from frap_core.prompt import read

PROMPT = "a fluffy orange cat near a black cat on a teal sofa, a t-shirt, teapot"


def reading(objects, text=PROMPT, length=None):
    words = re.findall(r"\w+", text.lower())[:length]
    return read(text, ["<|startoftext|>", *words, "<|endoftext|>"], objects)


def positions(objects, text=PROMPT):
    subjects = reading(objects, text).layout.subjects
    return [[word.positions for word in (s.noun, *s.modifiers)] for s in subjects]


@pytest.mark.parametrize(
    "objects",
    [
        "cat: fluffy, orange\ncat#2: black\nsofa",
        "Cat: Fluffy, ORANGE\r\n\r\n  cat #2 :black,\r\nsofa:\r\n",
        "\ufeffcat: fluffy orange; cat: black; sofa",
        "cat#1: fluffy, orange, cat#2: black\nsofa",
        "cat\uff1afluffy\uff0corange\ncat\uff032\uff1ablack\nsofa",
        "cat#1: fluffy\ncat#2: black\ncat#1: orange, fluffy\nsofa",
    ],
)
def test_objects_read_alike_however_they_are_typed(objects):
    assert positions(objects) == [[(4,), (2,), (3,)], [(8,), (7,)], [(12,)]]
    assert reading(objects).objects == "cat: fluffy, orange\ncat#2: black\nsofa"


def test_the_typed_order_is_kept():
    assert positions("sofa, teapot, cat") == [[(12,)], [(16,)], [(4,)]]


def test_a_name_may_span_words():
    assert positions("t-shirt\nblack cat") == [[(14, 15)], [(7, 8)]]


def test_a_modifier_is_the_one_nearest_its_noun_unless_numbered():
    text = "a red cat and a red dog"
    assert positions("dog: red", text) == [[(7,), (6,)]]
    assert positions("dog: red#1", text) == [[(7,), (2,)]]


def test_none_turns_frap_off_with_a_note():
    result = reading("(none)")
    assert not result.layout.subjects and "leaves this prompt alone" in result.notes[0]


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ("teapto", '"teapto" in objects is not in the prompt. Did you mean "teapot"?'),
        ("cat: flufy", '"flufy" in objects is not in the prompt. Did you mean "fluffy"?'),
        ("zebra", '"zebra" in objects is not in the prompt. Spell it as the prompt does.'),
        ("cat#3", 'the prompt has "cat" 2 times. Use #1 to #2.'),
        ("cat#0", "Use #1 to #2."),
        ("sofa#2", 'the prompt has "sofa" once. Write "sofa".'),
        ("(cat:1.2)", "the noun first and without weights"),
        (": black", "the noun first"),
        ("cat " * 17, "Write one object a line"),
        ("cat\n" * 5_001, "objects has 20,004 characters"),
    ],
    ids=lambda value: value[:12],
)
def test_an_error_names_the_cause_and_the_cure(objects, message):
    with pytest.raises(FrapError, match=re.escape(message)):
        reading(objects)


def test_a_word_that_the_tokenizer_cut_off_is_an_error():
    with pytest.raises(FrapError, match="never reaches the text encoder"):
        reading("teapot", length=10)


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(f"{PROMPT} is the and".split()), max_size=25))
def test_the_output_pasted_back_gives_the_same_layout(words):
    automatic = reading("", " ".join(words))
    assert reading(automatic.objects, " ".join(words)).layout == automatic.layout
