"""Which objects are found in a prompt, and which words are never boosted."""

import cProfile
import re

import pytest

from frap_core.errors import FrapError
from frap_core.prompt import read

SYNTAX = r"(?<!\\)[()]|:-?[\d.]+\)|embedding:\S+"


def reading(text, objects=""):
    """With one token a word. The real tokenizers are in tests/host/test_alignment.py."""
    words = re.findall(r"[a-z0-9]+|:", re.sub(SYNTAX, " ", text).lower())
    return read(text, ["<|startoftext|>", *words, "<|endoftext|>"], objects)


def found(text):
    subjects = reading(text).layout.subjects
    return "; ".join(" ".join(w.text for w in (*s.modifiers, s.noun)) for s in subjects)


def held(text, objects=""):
    layout = reading(text, objects).layout
    return " ".join(layout.tokens[i] for i in sorted(layout.held))


@pytest.mark.parametrize(
    "text",
    [
        "a red car and a blue bench",
        "A Red Car And A Blue Bench",
        "A RED CAR AND A BLUE BENCH.",
        "red car,blue bench",
        "red_car, blue_bench,,",
        "\ufeffred car\r\n\r\n\r\nblue bench\r\n",
        "  a red\u200b car \t and a\u00a0blue bench",
        "(a ((red) car:1.2)) and a (blue:1.4) bench",
        "(red car) (blue bench)",
        "(((red car, blue bench",
        "red car BREAK blue bench",
        "embedding:big_dog, red car, embedding:tree blue bench",
        "<lora:green_dragon:0.8> red car, blue bench <lora:cat:1>",
        r"red car \(vehicle\), blue bench",
        "masterpiece, best quality, a red car near a blue bench, 8k, bokeh, 85mm lens",
        "oil painting of a red car and a blue bench, by Greg Rutkowski, James Gurney",
        "a red car, a blue bench, rim lighting, depth of field, rendered in Unreal Engine",
        "a red car in front of a blue bench, in the style of a comic",
        "The car is red. The bench is blue. Bold colours give the canvas energy.",
        "a car that is red and a bench, which is blue",
    ],
)
def test_a_prompt_reads_alike_however_it_is_typed(text):
    assert found(text) == "red car; blue bench"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1girl, short_black_hair, red scarf", "1girl; short black hair; red scarf"),
        ("a yellow ring and a blue cross, dark style", "yellow ring; blue cross"),
        ("a brown teddy bear", "brown teddy bear"),
        ("a pair of shoes on top of a pile of books", "shoes; books"),
        ("a red and white bus", "red white bus"),
        ("Pink, yellow, and green flowers", "pink yellow green flowers"),
        ("the cat on the mat is fat", "fat cat; mat"),
        ("the chair and the table are wooden", "wooden chair; wooden table"),
        ("the lamp is brass", "brass lamp"),
        ("A cat sleeps. It is black.", "black cat"),
        ("a black cat and a white cat", "black cat; white cat"),
        ("A cat on a sofa. The cat is grey.", "grey cat; sofa"),
        ("an orange bear and a green orange", "orange bear; green orange"),
        ("a duck ducks under a bridge", "duck; bridge"),
        ("a man in black leading a white horse", "man; white horse"),
        ("Bed with black sheets", "bed; black sheets"),
        ("a woman holding a camera, looking at the camera", "woman; camera"),
        ("a wide shot with a red car, shot on an iphone", "red car"),
        ('a sign that says "hot dog"', "sign"),
    ],
)
def test_grammar(text, expected):
    assert found(text) == expected


@pytest.mark.parametrize(
    ("text", "expected", "still"),
    [
        ("a man, no hat", "man", "hat"),
        ("no_humans, forest", "forest", "humans"),
        ("a man without glasses and a red scarf", "man; red scarf", "glasses"),
        ("a street with no red cars or people", "street", "red cars people"),
        ("a man isn't wearing a hat", "man", "wearing hat"),
        ("a helmet instead of a hat", "helmet", "hat"),
        ("the cup is not blue but pink", "pink cup", "blue"),
        ("a dog-free park", "park", "dog free"),
        ("a cat, (dog:0.5), (blue:0.6) bench", "cat; bench", "dog blue"),
        ("(cat:0.9) and a (big:0.7) dog, (bokeh:0.9)", "cat; big dog", "bokeh"),
        ("a cat, ((dog:0.5)), (owl:-1)", "cat", "dog owl"),
    ],
)
def test_negated_and_lowered_words_are_held(text, expected, still):
    assert (found(text), held(text)) == (expected, still)


def test_words_are_held_beside_typed_objects_unless_typed_themselves():
    assert held("a man, no hat, (dog:0.5)", "man") == "hat dog"
    assert held("a man, no hat, (dog:0.5)", "dog") == "hat"


def test_in_a_crowd_the_main_subjects_come_first():
    props = "lamp rug vase clock chair shelf mirror sofa desk kettle mug plate fork spoon jar box"
    text = f"kitchen, blue eyes, {props.replace(' ', ', ')}, (piano:1.3), old wizard, cat"
    nouns = [subject.noun.text for subject in reading(text).layout.subjects]
    assert len(nouns) == 21
    assert {"kitchen", "piano", "wizard", "cat"} <= set(nouns[:6]) and "eyes" not in nouns[:6]


@pytest.mark.parametrize(
    "text",
    [
        "un chat noir et un chien dans le jardin",
        "chat noir, chapeau rouge, masterpiece, best quality",
        "ein roter Hut und ein Hund",
        "un gato negro con pan, 8k",
        "una casa bianca sul mare, cane nero",
        "een rode kat op de bank",
        "赤い帽子の猫",
        "красная кошка",
    ],
)
def test_another_language_gives_no_objects_and_a_note(text):
    assert found(text) == "" and "does not read as English" in reading(text).notes[0]


def test_typed_objects_work_in_another_language():
    result = reading("un chat noir et un chien", "chat: noir\nchien")
    assert [word.positions for word in result.layout.words] == [(2,), (6,), (3,)]
    assert not result.notes


def test_the_english_part_of_a_mixed_prompt_is_read():
    text = "a red cat with a hat, un perro azul con pan"
    assert found(text) == "red cat; hat" and "English" in reading(text).notes[0]


def test_artists_names_do_not_make_a_prompt_foreign():
    text = "a fox in the snow, Guillermo del Toro, kilian eng, victo ngai, shintaro kago, rhads"
    assert (found(text), reading(text).notes) == ("fox; snow", ())


@pytest.mark.parametrize("text", ["", " \n", "masterpiece, 8k", "(((", "embedding:x"])
def test_a_prompt_with_no_object_gets_a_note(text):
    assert found(text) == "" and "No objects were found" in reading(text).notes[0]


def test_the_spans_join_up_to_the_prompt():
    text = "A (Red:1.2) t-shirt,\r\n<lora:x:1> BREAK embedding:y \\(cat\\)"
    assert "".join(span.text for span in reading(text).spans) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x" * 19_988 + " and the cat", "cat"),
        ("very " * 3_999 + "a cat", "cat"),
        ("(" * 100 + "cat" + ")" * 100, "cat"),
    ],
    ids=["word", "sentence", "brackets"],
)
def test_input_at_the_limits_is_read(text, expected):
    assert found(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x" * 20_001, "20,001 characters, and FRAP reads at most 20,000. Shorten it"),
        ("(" * 5_000 + "cat" + ")" * 5_000, "more than 100 deep. Remove some"),
    ],
    ids=["length", "brackets"],
)
def test_input_past_the_limits_is_refused(text, message):
    with pytest.raises(FrapError, match=message):
        reading(text)


@pytest.mark.parametrize(
    ("unit", "line"),
    [("a red cat and ", ""), ("a cat with ", "+cat: a\n"), ("一只猫和", "猫\n")],
    ids=["automatic", "edited", "typed"],
)
def test_the_work_grows_no_faster_than_the_prompt(unit, line):
    def calls(count):
        with cProfile.Profile() as profile:
            assert len(read(unit * count, None, line * count).layout.subjects) == count
        return sum(entry.callcount for entry in profile.getstats())

    calls(1)
    assert calls(1_400) < 11 * calls(140)
