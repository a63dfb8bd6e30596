"""Prompts as people share them: other programs' syntax, refusals, names and loan words."""

from itertools import product

import pytest

from frap_core.prompt.parsing.markup import MARKUP
from tests.core.prompt_reader import described, reading


def found(text):
    return described(text, roles=False)


def held(text):
    layout = reading(text).layout
    return {layout.tokens[i] for i in layout.held}


REFUSALS = [
    *(
        "not {ing}",
        "who is not {ing}",
        "who isn't {ing}",
        "who isnt {ing}",
        "that isn\u2019t {ing}",
    ),
    *("does not {base}", "who doesn't {base}", "doesnt {base}", "never {ing}", "no longer {ing}"),
    *("who will not {base}", "who can't {base}", "who cannot {base}", "who didn't {base}"),
    *("without", "w/o", "without {ing}", "that does not have", "who is not really {ing}"),
]
VERBS = [("wear", "wearing"), ("hold", "holding"), ("carry", "carrying")]


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refused_thing_is_never_an_object_and_its_subject_stays_one(refusal):
    for subject, (base, ing), thing in product(("man", "cat"), VERBS, ("a red hat", "glasses")):
        text = f"a {subject} {refusal.format(base=base, ing=ing)} {thing}"
        assert found(text) == subject, text
        assert thing.split()[-1] in held(text), text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a man not wearing a hat and a dog", "man; dog"),
        ("a man not wearing a hat or holding a cane", "man"),
        ("a girl not looking at the dog", "girl; dog"),
        ("a man not only with a hat", "man; hat"),
        ("a no parking sign", "sign: parking"),
    ],
)
def test_a_refusal_reaches_no_further_than_it_should(text, expected):
    assert found(text) == expected


SETTINGS = "Steps: 20, Sampler: Euler a, CFG scale: 7, Size: 512x512, Model: rabbit mix"
MARKED_UP = {
    "JSON key": ['{"car": "a red cat", "house": "a blue bench"}'],
    "link": ["<https://example.org/dog/house.png> a red cat, a blue bench"],
    "wildcard file": ["a red cat, __dog__, a blue bench"],
    "parameter": ["a red cat, a blue bench --ar 16:9 --tile"],
    "artist tag": ["red cat, artist:fox, (artist:rose tree:1.2), @wolf, blue bench"],
    "character tag": ["a character: red cat, blue bench"],
    "schedule": ["a [detailed:red:0.5] cat, a [blue|perfect] bench"],
    "bare weight": ["a red:1.2 cat:1.1, a [blue::10] bench:2"],
    "f-number": ["a red cat f/1.8, a blue f2.8 bench"],
    "end of a refusal": ["(no hat:1.2) red cat, (without_dog) blue bench"],
    "initial": ["a red cat, a blue bench, by Ann C. Fisher"],
    "spaced hyphen": ["a red - colored cat, a blue bench"],
    "Chinese quotation": ["a red cat, 《小狗》, a blue bench"],
    "Chinese line of text": ['a red cat, a blue bench\n"小狗"'],
    "quotation in Chinese": ["a red cat, a blue bench, 上方是'hat'"],
    "negative section in Chinese": ["a red cat, a blue bench\n负面提示词: hat, car"],
    "short for without": ["a red cat w/o hat, a blue bench"],
    "settings line": [f"a red cat, a blue bench\r\n{SETTINGS}"],
    "negative section": [
        f"a red cat, a blue bench\nNegative prompt: hat,\ncar\n{SETTINGS}",
        "a red cat, a blue bench. Neg: hat, car",
        "a red cat, a blue bench\nNegative Prompt\nhat, car",
        "a red cat, a blue bench. Negative keywords: hat, car",
        "NEGATIVE: hat, car\nPrompt: a red cat, a blue bench",
        "a red cat, a blue bench. **Negative prompt**: hat, car",
    ],
    "negative in JSON": [
        '{"negative_prompt": "hat, car", "subject": "a red cat", "scene": "a blue bench"}',
        '{\n "prompt": ["a red cat", "a blue bench"],\n "negativePrompt": ["hat", "car"]\n}',
    ],
    "negative parameter": ["a red cat, a blue bench --no hat, car --ar 16:9"],
    "avoided sentence": [
        "A red cat. Avoid hat, car. A blue bench.",
        "a red cat, a blue bench\nAvoid: hat, car",
        "a red cat, a blue bench\n- Avoid hat, car",
        "A red cat, a blue bench. Things to avoid: hat, car",
    ],
    "avoided list": [
        "a red cat, avoid hat, dog and car, a blue bench",
        "dont include hat or car, a red cat, a blue bench",
    ],
}


@pytest.mark.parametrize("kind", MARKUP, ids=lambda kind: kind.name)
def test_markup_is_never_a_word(kind):
    for text in MARKED_UP[kind.name]:
        assert found(text) == "cat: red; bench: blue", text
        assert kind.reads_as != "refused" or {"hat", "car"} <= held(text), text


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("a blue T\u2011shirt, a polka\u2010dot dress", "a blue T-shirt, a polka-dot dress"),
        ("a red um\u00adbrel\u00adla", "a red umbrella"),
        (r"a red cat\na blue dog\r\nnest", "a red cat\na blue dog\nnest"),
        ("\u201cA red cat on a sofa.\u201d", "A red cat on a sofa."),
        ('a photo of "a red cat"', "a photo of a red cat"),
    ],
)
def test_pasted_characters_read_as_the_clean_prompt(text, clean):
    assert found(text) == found(clean) != ""
    assert reading(text, reading(clean).objects).layout == reading(text).layout


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a red car in Los Angeles", "car: red"),
        ("a surfer in Rio de Janeiro", "surfer"),
        ("cat, dog, Las Vegas", "cat; dog"),
        ("a cat, en plein air", "cat"),
        ("Lana Del Rey in a red dress", "rey: lana, del; dress: red"),
        ("a red rose by Claude Monet", "rose: red"),
        ("a red rose by Leonardo da Vinci", "rose: red"),
        ("a fox, by Ann Lee, Anna Fisher", "fox"),
    ],
)
def test_names_and_loan_words_leave_a_prompt_english(text, expected):
    assert (found(text), reading(text).notes) == (expected, ())


def test_a_foreign_phrase_never_silences_the_rest():
    assert found("kimi no na wa., building, sky") == "building; sky"
    assert found("la vie est belle et le ciel est bleu, cat") == "cat"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cat photo", "cat"),
        ("red fox oil painting", "fox: red"),
        ("wolf portrait, forest", "wolf; forest"),
        ("dragon concept art, castle", "dragon; castle"),
        ("Medieval Warrior Portrait, by Alex Ross", "warrior: medieval"),
        ("a room with a cat painting", "room; painting: cat"),
        ("a figure", "figure"),
        ("a hooded figure in the rain", "figure: hooded; rain"),
        ("hatsune miku", "miku: hatsune"),
        ("hatsune miku, blue hair", "miku: hatsune; hair: blue"),
        (r"1girl, ganyu \(genshin impact\), kokoro yume, hat", "1girl; ganyu; hat"),
        ("1girl long hair blue eyes red scarf", "1girl; hair: long; eyes: blue; scarf: red"),
        ("cute fennec fox snow", "fox: cute, fennec; snow"),
        ("A logo rotates slowly.", "logo"),
        ("sunset, 8k", "sunset"),
        ("seed: a brown acorn, pot: clay", "seed; acorn: brown; pot"),
        ("desolate space, 8k", "space: desolate"),
    ],
)
def test_the_subject_is_found(text, expected):
    assert found(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        'a mug that says "hot dog"',
        'a mug with "Cat Lover" on it',
        "a mug labelled 'dog, cat and mouse'",
        "a mug, \u201cBIG FISH\u201d",
        '"Cat" written on a mug',
        '{"subject": "a mug", "text": "Cat Lover"}',
    ],
)
def test_quoted_words_are_text(text):
    assert found(text) == "mug"
