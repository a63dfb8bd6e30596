"""Places, their bias and the default's loss, against plain loops."""

import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from frap_core.bias import widened
from frap_core.claims import Claims
from frap_core.judging import Judge
from frap_core.layout import Layout, Object, Word
from frap_core.maps import WordMaps
from frap_core.placing import Places, competitors
from frap_core.settings import Settings

HEIGHT, WIDTH = 12, 18
PIXELS = list(itertools.product(range(HEIGHT), range(WIDTH)))
SIDE = math.sqrt(HEIGHT * WIDTH)


def layout(*things):
    """Object i's noun is token i, and has the fields in `things[i]`."""
    objects = tuple(Object(Word(f"w{i}", (i,)), **fields) for i, fields in enumerate(things))
    return Layout(("w",) * 9, ("text",) * 9, objects)


def places_of(*things, **options):
    return Places(WordMaps(layout(*things), torch.device("cpu")), Settings(), **options)


def blob(y, x, radius=1.5):
    rows, columns = torch.arange(HEIGHT)[:, None] - y, torch.arange(WIDTH) - x
    return (-(rows**2 + columns**2) / 2 / radius**2).exp()


def claims_of(*maps):
    return Claims(0.01 + torch.stack(maps)[None, None, None], len(maps))


def found(places, *maps):
    return places.find(claims_of(*maps))[0, 0]


def heart(place):
    return divmod(int(place.argmax()), WIDTH)


@pytest.mark.parametrize(
    ("things", "expected"),
    [
        ([{}], []),
        ([{}, {}], [0, 1]),
        ([{"number": 3}, {}], [0, 0, 0, 1]),
        ([{}, {"number": None}], []),
        ([{}, {"role": "scene"}, {"role": "belongs", "owner": 0}], []),
        ([{"number": 12}, {}, {}], [1, 2]),
        ([{}] * 9, [0, 1, 2, 3, 4, 5]),
    ],
)
def test_only_independent_things_of_known_number_compete(things, expected):
    assert competitors(layout(*things)) == expected


def test_each_object_takes_the_spot_that_it_claims():
    places = found(places_of({}, {}), blob(4, 4), blob(8, 13))
    assert [heart(place) for place in places] == [(4, 4), (8, 13)]
    assert places[0, 4, 4] > 0.99 and places[0, 8, 13] < 1e-3


def test_the_weaker_claim_on_one_spot_moves_to_its_next_best():
    places = found(places_of({}, {}), blob(5, 4), blob(5, 4) + 0.7 * blob(6, 13))
    assert [heart(place) for place in places] == [(5, 4), (6, 13)]


def test_a_plural_has_a_place_for_each():
    [place] = found(places_of({"number": 2}), blob(5, 3) + 0.9 * blob(5, 14) + 0.5 * blob(10, 9))
    assert min(place[5, 3], place[5, 14]) > 0.99 and place[10, 9] < 0.05


def test_a_larger_claim_gets_a_larger_place():
    large, small = found(places_of({}, {}), blob(6, 5, 3.5), blob(6, 15, 1))
    assert large.sum() > 1.8 * small.sum()


@pytest.mark.parametrize(
    ("side", "axis", "sign"), [("left", 1, -1), ("right", 1, 1), ("above", 0, -1), ("below", 0, 1)]
)
def test_a_stated_side_orders_two_places(side, axis, sign):
    either = blob(3, 4) + blob(3, 13) + blob(8, 4) + blob(8, 13)
    one, other = map(heart, found(places_of({"sides": ((side, 1),)}, {}), either, either))
    assert sign * (one[axis] - other[axis]) >= 4


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 9), st.integers(1, 9), st.integers(2, 6), st.integers(1, 3))
def test_any_grid_gives_each_object_a_finite_place(height, width, objects, frames):
    torch.manual_seed(height * 10 + width)
    maps = torch.rand(2, 2, frames, objects, height, width)
    places = places_of(*[{}] * objects).find(Claims(maps, objects))
    assert places.shape == maps.shape[1:] and ((places >= 0) & (places <= 1)).all()


def test_a_block_whose_maps_are_noise_counts_for_little():
    clear = torch.stack([blob(4, 4), blob(8, 13)])
    noise = 30 * torch.rand(3, 2, HEIGHT, WIDTH, generator=torch.Generator().manual_seed(0))
    maps = torch.cat([noise, clear[None]])[:, None, None]
    places = places_of({}, {}).find(Claims(maps, 2))[0, 0]
    assert places[0, 4, 4] > 0.9 and places[1, 8, 13] > 0.9


@pytest.mark.parametrize("strength", [0.5, 1.0])
def test_the_bias_is_that_of_a_plain_loop(strength):
    """Two things, a hat on the first, a scene, and a push on the second."""
    things = {}, {"push": 1.5}, {"role": "belongs", "owner": 0}, {"role": "scene"}
    places = places_of(*things, strength=strength)
    where = places.find(claims_of(blob(4, 4), blob(8, 12), blob(2, 4), blob(6, 9, 9)))
    bias = places.bias(where)
    logits = (bias.by_pixel(1, HEIGHT, WIDTH)[0] @ bias.tokens).view(HEIGHT, WIDTH, 9)
    for y, x in PIXELS:
        first, second = where[0, 0, :, y, x].tolist()
        expected = [
            strength * (1.5 * own - 3 * (1 - own) - rival)
            for own, rival in ((first, second), (second, first), (first**0.5, second))
        ]
        expected[1] += math.log(1.5)
        assert logits[y, x].tolist() == pytest.approx([*expected, *[0] * 6], abs=1e-5)
    assert logits.min() >= -4 and logits[..., 0].max() <= 1.5


def test_a_word_that_describes_two_things_is_left_free():
    red = Word("red", (5,))
    places = places_of({"modifiers": (red,)}, {"modifiers": (red, Word("big", (6,)))})
    tokens = places.bias(torch.zeros(1, 1, 2, 2, 2)).tokens
    assert not tokens[:, 5].any() and tokens[1, 6] == 1


def test_a_free_prompt_or_no_strength_has_no_bias_but_for_a_push():
    assert not places_of({}, {}, free=True).acts and not places_of({"push": 2}, {}, strength=0).acts
    weights = places_of({"push": 2}, {}, free=True).bias(None).weights()
    assert weights[0].tolist() == pytest.approx([2] + [1] * 8)


@pytest.mark.parametrize("scale", [None, 0.3])
def test_wider_heads_add_the_bias_to_the_logits(scale):
    torch.manual_seed(0)
    q, k, v, by_query, by_key = (
        torch.randn(2, 3, 7, 40),
        *torch.randn(2, 2, 3, 5, 40),
        torch.randn(2, 7, 3),
        torch.randn(2, 5, 3),
    )
    wide = widened(q, k, v, by_query, by_key, scale)
    output = torch.nn.functional.scaled_dot_product_attention(*wide, scale=scale)
    logits = q @ k.mT * (scale or 40**-0.5) + (by_query @ by_key.mT)[:, None]
    assert output.shape[-1] == 48 and torch.allclose(
        output[..., :40], logits.softmax(-1) @ v, atol=1e-5
    )


def standard(values):
    return (values - values.mean()) / values.std()


def blur(values):
    def weights(length):
        taps = [
            [math.exp(-(((a - b) / SIDE / 0.1) ** 2) / 2) for b in range(length)]
            for a in range(length)
        ]
        return np.array(taps) / max(map(sum, taps))

    down, across = weights(HEIGHT), weights(WIDTH)
    sums = [(np.outer(down[y], across[x]) * values).sum() for y, x in PIXELS]
    return np.reshape(sums, (HEIGHT, WIDTH))


def test_the_loss_is_that_of_a_plain_loop():
    """Two blocks; two things, the first with a modifier; and a scene, which is not judged."""
    torch.manual_seed(1)
    spots = torch.stack([blob(4, 4), blob(7, 12), blob(0, 0), blob(4, 5)])
    maps = (
        0.05 * torch.rand(2, 4, HEIGHT, WIDTH) + torch.tensor([0.02, 0.3]).view(2, 1, 1, 1) * spots
    )
    places = places_of({"modifiers": (Word("red", (5,)),)}, {}, {"role": "scene"})
    claims = Claims(maps[:, None, None], 3)
    where = places.find(claims)
    measured = Judge(places, main=6)(claims, where)

    blocks, where = maps.double().numpy(), where[0, 0].numpy()
    clarity = np.array([np.mean([blur(standard(m)).max() for m in b[:3]]) ** 4 for b in blocks])
    shares = clarity / clarity.sum()
    mixed = [sum(s * b[word] for s, b in zip(shares, blocks, strict=True)) for word in range(4)]
    words = [sum(s * standard(b[w]) for s, b in zip(shares, blocks, strict=True)) for w in range(4)]
    words = [standard(blur(standard(word) + 1)) for word in words]
    expected = -math.log(min(blur(mixed[i]).max() for i in (0, 1)))
    for i, claim in enumerate([words[0] + words[3], words[1]]):
        expected += ((claim * (1 - where[i])).max() - (claim * where[i]).max()) / 2
        expected -= 4 * np.corrcoef(mixed[i].ravel(), where[i].ravel())[0, 1] / 2
    assert float(measured.loss) == pytest.approx(expected, abs=1e-3)
    presence = [1 - mixed[i].mean() / mixed[i].max() for i in range(3)]
    assert measured.presence[0].tolist() == pytest.approx(presence, abs=1e-4)


def test_a_doubled_or_a_missing_object_has_a_higher_loss():
    places = places_of({}, {})

    def loss(second):
        claims = claims_of(blob(4, 3), second)
        return float(Judge(places, main=6)(claims, places.find(claims)).loss)

    assert loss(blob(8, 14)) + 1 < min(loss(blob(8, 14) + blob(2, 10)), loss(0.02 * blob(4, 3)))
