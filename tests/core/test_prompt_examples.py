"""Short prompts and their objects. Named rules' own examples are in test_prompt_rules.py."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.prompt_reader import described, reading

EXAMPLES = """
a man in red and blue stands on a box => man; box
a fox, painted by Ann Lee and Tom Hill => fox
a fox, by Ann Lee, Greg Staples => fox
a pirate with an eyepatch and a sun-hat => pirate; eyepatch; sun-hat
a bed => bed
pokémon, forest => pokémon; forest
a wedding => wedding
a party => party
an eldritch being => being: eldritch
portrait of an alien, realistic, high resolution => alien
a giant, realistic, red robot => robot: giant, red
green lamps glow on a desk => lamps: green; desk
a skycraper and a libary, masterpice => skycraper; libary
a pointy hat, by Charlie Bowater => hat: pointy
red car, blue car => car: red; car#2: blue
2girls, red dress, blue dress, dress => 2girls; dress: red; dress#2: blue
soccer ball, tennis ball => ball: soccer; ball#2: tennis
old man, young man => man: old; man#2: young
sky, cloudy sky, blue sky => sky: cloudy, blue
Hair: long, wavy => hair: long, wavy
a fox, a palette of burnt orange => fox
a deep red rose and a bright orange => rose: deep, red; orange: bright
red apple, orange, banana => apple: red; orange; banana
blue sky, white, sea => sky: blue; sea
a king's crown => king; crown
a white tee and a paint brush => tee: white; brush: paint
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
sky blue hair => hair: sky, blue
wolf portrait snowy forest => wolf; forest: snowy
fork, drinking glass => fork; glass: drinking
snow covered hills => hills: snow, covered
a brass flying robot => robot: brass, flying
a dog chewing bones => dog; bones
a cat at a crossing => cat; crossing
a mug, which is chipped and white => mug: chipped, white
holding sword => sword
the second holds green peas => peas: green
a skier jumps and finally lands steadily => skier
a cup, bold black typography reads "OPEN" => cup
a duck ducks under a bridge => duck; bridge
they sit around a round table set with cups => table: round; cups
trees and a sky with a grizzly bear eating => trees; sky; bear: grizzly
castle ruins in the fog => ruins: castle; fog
a pentagonal speed limit sign and a cup => sign: pentagonal, speed, limit; cup
a phone and a teardrop phone charm => phone; charm: teardrop, phone
A cat. It's red. => cat: red
the cups are both red => cups: red
a bus stops at a school => bus; school
the man does not wear a hat => man
a well lit room => room: lit
a pretty girl => girl: pretty
a purple hair drier => drier: purple, hair
a dog wearing bandana => dog; bandana
the plates yellow => plates: yellow
barn, rustic => barn
a flag in red and orange => flag: red, orange
table, square => table
a fox in the style of a tapestry => fox
a fox, shot on an iphone => fox
a fox. For kids => fox
a fox, painted by Turner => fox
a fox, inspired by art of James Gurney => fox
Tim Walker and Ann Lee style photo of a fox => fox
A fox. The image looks like a page from an album. => fox
a framed photo on a wall => photo: framed; wall
a fox, wide angle lens => fox
a photo of a fox => fox
a fox in warm yellow light => fox
a cup and a pencil on white paper => cup; pencil; paper: white
a camera on a shelf => camera; shelf
the face of an owl => face; owl
a pizza and a slice of bread on top of a pile of books => pizza; bread; books
a woman holding a camera => woman; camera
a wall with red text "OPEN" => wall; text: red
a boat and a red sunset => boat; sunset: red
Emma Watson and Tom Hanks at a pub => watson: emma; hanks: tom; pub
black letters on an airplane => letters: black; airplane
a cat with a big idea => cat
a sink, range and toilet => sink; range; toilet
satellite image of a mansion => mansion
a couple watching the city wake up => couple; city
an old man talks to the young man => man: old; man#2: young
a big red car passes the big blue car => car: big, red; car#2: big, blue
his hair is gray and her hair is black => hair: gray; hair#2: black
a girl with blue eyes and long, wavy hair => girl; eyes: blue; hair: long, wavy
In cinematic style: a red fox on a rock => fox: red; rock
head tilted back => head: tilted
a bird's-eye view of a red fox => fox: red
crystal clear water => water: crystal, clear
a 30 yo man => man
a cat named Biscuit => cat
something like a whale => whale
Grolnak the barbarian => grolnak; barbarian
can you draw a fox => fox
a gate burst open => gate: open
a jeep 1944 => jeep
portrait of an elderly native american => american: elderly, native
a blonde, studio photo => blonde
a goth, portrait => goth
a giant, detailed, ancient tree => tree: giant, ancient
an italian, vintage car => car: italian, vintage
a boy with brown hair. His messy hair shines. => boy; hair: brown, messy
a woman with a pale face and body => woman; face: pale; body
a street, dogs are forbidden => street
a street with no cars, buses, and people => street
a room with anything but chairs => room
a cat without a hat, a collar or a bell => cat
a cat, no hats/collars => cat
a cat, collar: none => cat
A cat. Please avoid dogs. => cat
A cat. Remove the collar and the leash. => cat
A cat sits on a mat. No logos, dogs, people. => cat; mat
A view of a hill. No humans, cat, tree => hill; cat; tree
a general riding a horse => general; horse
a goth in a cemetery => goth; cemetery
a blonde on a bench => blonde; bench
a large sleeping bag => bag: large, sleeping
a morning walking in the park => park
a crowd of souls => souls
a modern interior => interior: modern
a tall female standing alone in a field => female: tall; field
male fashion portrait, red scarf => male; scarf: red
young Tom Hanks, tattoos => hanks: young, tom; tattoos
1male, beard => 1male; beard
1girl, sleeve tug, cropped jacket => 1girl; sleeve; jacket: cropped
red hair ponytail => hair: red; ponytail
Style: watercolor, cat, hat => cat; hat
Portrait of a woman. Portrait of a woman with a hat. => woman; hat
a vase of arranged tulips => vase; tulips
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


WORDS = [
    "a",
    "the",
    "red",
    "cat",
    "hair",
    "not",
    "or",
    "with",
    "by",
    "is",
    "of",
    "1girl",
    "3",
    "猫",
]
FRAGMENTS = [*WORDS, *" -'\",.():\n[]_", "'s"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*FRAGMENTS, *(f"{one} " for one in FRAGMENTS)]), max_size=14))
def test_any_text_is_read_and_its_objects_can_be_typed_back(fragments):
    text = "".join(fragments)
    result = reading(text)
    assert "".join(span.text for span in result.spans) == text
    assert reading(text, result.objects).layout.subjects == result.layout.subjects
