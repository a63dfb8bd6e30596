"""The examples that the parser's comments give. Named rules' own are in test_prompt_rules.py."""

import pytest

from tests.core.prompt_reader import described

EXAMPLES = """
a man in red and blue stands on a box => man; box
a fox, painted by Ann Lee and Tom Hill => fox
a fox, by Ann Lee, Greg Staples => fox
a pirate with an eyepatch and a sun-hat => pirate; eyepatch; sun-hat
a bed => bed
1girl, bow \\(weapon\\) => 1girl; bow
a cat, not gray, not smiling => cat
a man without hat and gloves => man
a parked car => car: parked
a car parked there => car
a bat hanging from a branch => bat; branch
a bench painted blue => bench: painted, blue
a cup and a sliced orange => cup; orange: sliced
a chair made of glass => chair: glass
a cat and a parking meter => cat; meter: parking
a sink, vanity and toilet => sink; vanity; toilet
a family of four => family
a cat, moody => cat
the cat, red => cat: red
A mug. It is red. => mug: red
the mug is chipped => mug: chipped
the car is parked on a road => car; road
the sky is a deep blue => sky: deep, blue
the car is a bright red color => car: bright, red
the lamp is solid brass => lamp: solid, brass
a cat and a dog are black => cat: black; dog: black
a wooden spoon and fork => spoon: wooden; fork: wooden
the cat's hat at six o'clock => cat; hat
(red hat) (blue scarf) => hat: red; scarf: blue
(red) (car) => car: red
a sci - fi helmet => helmet
a fox, tom bagshaw => fox
red, white and blue flags => flags: red, white, blue
a fox, low-angle, hyper-detailed, 85mm, f2 => fox
high detailed skin => skin
a 2 0 year old man => man: year, old
a dog sleeps => dog
a cup and dog treats => cup; treats: dog
a cup, pancake stack => cup; stack: pancake
a cat on a grassy area => cat; area: grassy
a skater does a flip => skater
a red 1967 car => car: red, 1967
rolled-up sleeves => sleeves: rolled-up
a bowl full of rice => bowl; rice
a red and white bus => bus: red, white
grilled salmon, garnished with dill => salmon: grilled; dill
a fox, 120 film => fox
a fox, depth of field => fox
The collage blends elements like torn banners => banners: torn
"""


@pytest.mark.parametrize("example", EXAMPLES.strip().splitlines())
def test_an_example(example):
    text, expected = example.split(" => ")
    assert described(text, roles=False) == expected


def test_a_list_of_owned_things_goes_on_through_and():
    expected = "man; hat [of man]; bag [of man]"
    assert described("a man with a hat and a bag") == expected


def test_and_between_two_verbs_lists_nothing():
    assert described("a man sits and opens the bag") == "man; bag [of man]"


def test_the_objects_syntax_with_all_its_parts():
    text, edit = "a girl, a cat and a fluffy black cat", "+cat#2*1.5 [of girl]: black, fluffy"
    assert described(text, edit) == "girl; cat; cat#2*1.5 [of girl]: fluffy, black"
    assert described("a cat and a red dog", "cat, dog: red") == "cat; dog: red"
    assert described("a cat, a dog and a fox", "-cat, dog") == "fox"
