"""The second world: its captions, its true pictures and its judge."""

import random

import numpy as np
import pytest
import torch

from dev.shapes import codec
from dev.verdict import FAULTS
from dev.world import judge, pictures, scenes
from dev.world.pictures import Glyph
from dev.world.scenes import Scene, Thing

BEAR, RING = Glyph("bear", "red", "small", 4, 2), Glyph("ring", "green", "large", 9, 9)
HAT, BALL = Glyph("hat", "blue", "small", 2, 2), Glyph("ball", "blue", "small", 6, 6)
RED_BEAR, GREEN_RING = Thing("bear", "red"), Thing("ring", "green")
PAIR = Scene((RED_BEAR, GREEN_RING))
WORN = Scene((RED_BEAR, Thing("hat", "blue", owner=0), GREEN_RING))
HELD = Scene((RED_BEAR, Thing("ball", "blue", owner=0)))
LEFT = Scene((Thing("bear", "red", sides=(("left", 1),)), GREEN_RING))
BELOW = Scene((Thing("bear", "red", sides=(("below", 1),)), GREEN_RING))
TWO, SEVERAL = (Scene((Thing("bear", "red", number=number),)) for number in (2, None))
BEARS = [BEAR._replace(left=left) for left in (0, 5, 10)]


def latents(*drawn):
    return codec.to_latent(torch.from_numpy(np.stack(drawn)))


def faults(picture, scene):
    verdict = judge.judge(latents(picture), scene)
    named = {fault for fault in FAULTS if getattr(verdict, fault)}
    assert verdict.failed.item() == bool(named)
    return named


def test_captions_are_plain_english():
    dressed = (Thing("bear", "red", "huge", striped=True), WORN.things[1], HELD.things[1])
    crosses = (Thing("cross", "blue", number=3), GREEN_RING, RED_BEAR)
    written = [WORN, LEFT, SEVERAL, Scene(dressed, "forest"), Scene(crosses, style="pastel")]
    assert [scene.text for scene in written] == [
        "a red bear wearing a blue hat and a green ring",
        "a red bear to the left of a green ring",
        "red bears",
        "a huge striped red bear wearing a blue hat and holding a blue ball in a forest",
        "three blue crosses, a green ring and a red bear, pastel style",
    ]


@pytest.mark.parametrize("kind", scenes.KINDS)
def test_prompts_follow_their_seed(kind):
    assert scenes.prompts(kind, 9, 1) == scenes.prompts(kind, 9, 1) != scenes.prompts(kind, 9, 2)


@pytest.mark.parametrize("kind", scenes.KINDS)
def test_every_true_picture_passes_through_grain_and_is_read_exactly(kind):
    asked, rng = scenes.prompts(kind, 100, seed=0), random.Random(0)
    arranged = [pictures.arrange(scene, rng) for scene in asked]
    clean = latents(*(pictures.draw(g, s.background) for g, s in zip(arranged, asked, strict=True)))
    grain = torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))
    for batch in (clean, clean + 0.05 * codec.GAIN * grain):
        assert not judge.judge(batch, asked).failed.any()
        assert [set(seen.glyphs) for seen in judge.read(batch)] == [set(g) for g in arranged]


def test_true_pictures_use_every_place_and_two_sizes():
    rng = random.Random(0)
    glyphs = [glyph for _ in range(1000) for glyph in pictures.arrange(PAIR, rng)]
    assert len({(g.top, g.left, g.size) for g in glyphs}) == 7 * 7 + 6 * 6


@pytest.mark.parametrize(
    ("scene", "glyphs", "expected"),
    [
        (PAIR, [BEAR, RING], set()),
        (PAIR, [BEAR, RING._replace(top=3, left=6)], set()),  # touching, and off the grid
        (PAIR, [], {"missing"}),
        (PAIR, [BEAR, RING._replace(noun="cross")], {"missing", "extra"}),
        (PAIR, [BEAR, RING._replace(colour="red")], {"wrong_colour"}),
        (PAIR, [*BEARS[:2], RING], {"extra"}),
        (PAIR, [BEAR, HAT, RING], {"extra"}),
        (PAIR, [BEAR._replace(striped=True), RING], {"wrong_look"}),
        (PAIR, [BEAR._replace(style="pastel"), RING], {"wrong_look"}),
        (Scene(PAIR.things, style="dark"), [BEAR, RING], {"wrong_look"}),
        (Scene(PAIR.things, "forest"), [BEAR, RING], {"wrong_look"}),
        (Scene((Thing("ring", "green", "small"),)), [RING], {"wrong_look"}),
        (WORN, [BEAR, HAT, RING], set()),
        (WORN, [BEAR, RING], {"missing"}),
        (WORN, [BEAR, HAT._replace(top=7, left=10), RING], {"misplaced"}),
        (WORN, [BEAR, HAT._replace(top=8), RING], {"misplaced"}),
        (HELD, [BEAR, BALL], set()),
        (HELD, [BEAR, BALL._replace(left=8)], {"misplaced"}),
        (LEFT, [BEAR, RING], set()),
        (LEFT, [BEAR._replace(left=10), RING], {"misplaced"}),
        (BELOW, [BEAR, RING], {"misplaced"}),
        (TWO, BEARS[:1], {"missing"}),
        (TWO, BEARS[:2], set()),
        (TWO, BEARS, {"extra"}),
        (SEVERAL, BEARS[:1], {"missing"}),
        (SEVERAL, BEARS, set()),
        (SEVERAL, [*BEARS[:2], BEARS[2]._replace(colour="blue")], {"wrong_colour"}),
    ],
)
def test_judge_names_known_faults(scene, glyphs, expected):
    assert faults(pictures.draw(glyphs), scene) == expected


def test_a_flaw_passes_and_a_broken_glyph_is_no_object():
    picture = pictures.draw([BEAR, RING])
    picture[:, 5, 2:4], picture[:, 0, 15] = 0, 1
    assert faults(picture, PAIR) == set()
    picture[:, 5, 4] = 0
    assert faults(picture, PAIR) == {"missing", "broken"}


def test_a_colour_between_two_is_broken():
    red, yellow = (pictures.draw([BEAR._replace(colour=c), RING]) for c in ("red", "yellow"))
    assert faults((red + yellow) / 2, PAIR) == {"missing", "broken"}


def test_half_a_background_is_wrong():
    picture = pictures.draw([BEAR], "forest")
    picture[:, 10:] = 0
    assert faults(picture, Scene((RED_BEAR,), "forest")) == {"wrong_look"}


def test_a_picture_of_nans_fails():
    assert faults(pictures.draw([]) * np.nan, PAIR) >= {"missing", "broken"}


def test_judge_says_what_is_where_and_what_is_absent():
    verdict = judge.judge(latents(pictures.draw([RING]), pictures.draw([BEAR])), [WORN, TWO])
    assert verdict.absent == [("bear", "hat"), ("bears",)]
    assert verdict.found[0] == [("ring", "green", (12 / 16, 12 / 16), 36 / 256)]
    assert verdict.found[1] == [("bear", "red", (6 / 16, 4 / 16), 16 / 256)]


def test_judge_refuses_another_size():
    with pytest.raises(ValueError, match="16, 16"):
        judge.judge(torch.zeros(1, 4, 12, 18), PAIR)
