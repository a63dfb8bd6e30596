"""The lines of `objects` that edit the automatic reading."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frap_core.errors import FrapError
from tests.core.prompt_reader import described, reading

PROMPT = "a red heart, a blue ring and a yellow cross, bokeh"


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ("-cross", "heart: red; ring: blue"),
        (" - Heart, ring\r\n", "cross: yellow"),
        ("-heart, +bokeh", "ring: blue; cross: yellow; bokeh"),
        ("-heart\n+heart", "heart: red; ring: blue; cross: yellow"),
        ("-heart: red\n-blue", "heart; ring; cross: yellow"),
        ("+ring: bokeh, absent", "heart: red; ring: blue, bokeh; cross: yellow"),
        ("cross*1.5", "heart: red; ring: blue; cross*1.5: yellow"),
        ("+cross * 2\n-ring", "heart: red; cross*2.0: yellow"),
        ("+cross*2\n+cross*1", "heart: red; ring: blue; cross: yellow"),
        ("heart\ncross*1.5", "heart; cross*1.5"),
        ("cross*1.5: yellow", "cross*1.5: yellow"),
        ("heart\nring\n-heart\n+cross", "ring; cross"),
        ("(none)\n+ring", "ring"),
    ],
)
def test_an_edit(objects, expected):
    assert described(PROMPT, objects, roles=False) == expected
    assert not reading(PROMPT, objects).notes


def test_edits_outlive_their_prompt():
    edits = "-cross\n+heart*1.5\n+ring: red\n-square#2\n+square: absent"
    result = reading("a green square and a purple triangle", edits)
    assert result.objects == "square: green\ntriangle: purple"
    assert (result.skipped, result.notes) == (tuple(edits.split("\n")), ())


def test_a_misspelled_edit_gets_a_note():
    assert 'Did you mean "cross"?' in reading(PROMPT, "-crosss").notes[0]


def test_dropping_every_object_gets_a_note():
    assert "drop every object" in reading("a cat", "-cat").notes[0]


def test_an_edit_means_the_occurrence_that_is_an_object():
    assert described("cat ears, a black cat", "-cat", roles=False) == "ears: cat"


def test_a_word_tied_to_two_objects_is_shown_on_both():
    red = next(span for span in reading(PROMPT, "+ring: red").spans if span.text == "red")
    assert (red.role, red.subjects) == ("modifier", (0, 1))


@pytest.mark.parametrize(
    ("text", "objects", "note"),
    [
        ("a blue heart, a red ring", "heart: red\nring", 'in the prompt it describes "ring"'),
        ("a blue heart, a red ring", "+heart: red", 'in the prompt it describes "ring"'),
        ("the cup is not blue", "cup: blue", "the prompt negates it"),
    ],
)
def test_a_tie_that_contradicts_the_prompt_gets_a_note(text, objects, note):
    (found,) = reading(text, objects).notes
    assert note in found


@pytest.mark.parametrize("objects", ["teddy bear: brown", "teddy: brown", "man: red"])
def test_a_tie_that_the_prompt_allows_gets_none(objects):
    assert not reading("a brown teddy bear and a man in red", objects).notes


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ("cross*30", "a push goes from 0.25 to 3"),
        ("+cross*0", 'To drop an object, write "-cat"'),
        ("cross*1.2.3", "a push goes from"),
        ("+cross [huge]", '"huge" is no role or number'),
        ("+cross [0]", "1 to 99"),
        ("heart\ncross [of ring]", 'give "ring" a line of its own'),
    ],
)
def test_an_error_names_the_cause_and_the_cure(objects, message):
    with pytest.raises(FrapError, match=re.escape(message)):
        reading(PROMPT, objects)


EDITS = st.tuples(
    st.sampled_from("+-"),
    st.sampled_from(["heart", "ring", "cross", "red", "bokeh", "zebra"]),
    st.sampled_from(["", "", "*1.5", "*0.5"]),
    st.sampled_from(["", "", " [scene]", " [of ring, 2]", " [many]"]),
    st.sampled_from(["", "", ": red", ": blue, yellow"]),
).map("".join)


@settings(max_examples=80, derandomize=True, database=None, deadline=None)
@given(st.lists(EDITS, max_size=6))
def test_the_output_of_any_edits_pasted_back_gives_the_same_layout(edits):
    edited = reading(PROMPT, "\n".join(edits))
    assert reading(PROMPT, edited.objects).layout == edited.layout
