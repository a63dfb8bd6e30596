"""The maps and the losses, against known values and plain formulas."""

import json
import math
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats
from scipy.spatial.distance import jensenshannon

from frap_core import losses
from frap_core.layout import Layout, Object, Word
from frap_core.maps import WordMaps, smooth
from frap_core.nursing_losses import METHODS
from frap_core.objective import Objective
from frap_core.settings import PRESETS

GOLDEN = json.loads((Path(__file__).parent / "data" / "golden_losses.json").read_text())
CHUNK = ("start", *["text"] * 7, "end", *["pad"] * 68)
quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)
sides, seeds = st.integers(1, 9), st.integers(0, 999)


def words_of(objects=GOLDEN["objects"], kinds=CHUNK, padding=True):
    subjects = tuple(
        Object(Word("", (int(noun),)), tuple(Word(f"word {m}", (m,)) for m in modifiers))
        for noun, modifiers in objects.items()
    )
    return WordMaps(Layout(kinds, kinds, subjects), torch.device("cpu"), padding)


def loss_of(attention, words=None, **changes):
    return Objective(words or words_of(), replace(PRESETS["paper"], **changes))(attention).loss


def golden_attention(height, width):
    t, y, x = torch.meshgrid(*map(torch.arange, (77, height, width)), indexing="ij")
    logits = 6 * (t == 0) + 2.5 * torch.sin(0.35 * x + 0.3 * t) * torch.cos(0.25 * y - 0.9 * t)
    return logits.softmax(0)[None]


def random_attention(seed, *shape):
    logits = 2 * torch.randn(shape, generator=torch.Generator().manual_seed(seed))
    logits[:, 0] += 7
    return logits.softmax(1)


@pytest.mark.parametrize("case", GOLDEN["cases"], ids=["square", "wide"])
def test_the_losses_equal_the_known_values(case):
    attention, words = golden_attention(case["height"], case["width"]), words_of()
    nouns = words.nouns(words.sharpened(attention))
    found = {
        "peaks": losses.peaks(nouns),
        "total_variation": losses.total_variation(nouns),
        "presence": loss_of(attention, loss_binding="none"),
        "binding": -loss_of(attention, loss_presence="none"),
        "frap_loss": loss_of(attention),
        "attend_and_excite_loss": METHODS["attend_and_excite"](words, False)(
            attention, None, 0
        ).loss,
    }
    for name, values in found.items():
        assert values[0].tolist() == pytest.approx(case[name], abs=GOLDEN["tolerance"] / 10), name


def scene(red_at):
    """A cat on the left, a blue bench on the right, and "red" somewhere between."""
    y, x = torch.meshgrid(torch.arange(16), torch.arange(16), indexing="ij")
    logits = torch.zeros(1, 77, 16, 16)
    logits[:, 0] = 8
    for token, column in {2: red_at, 3: 3, 6: 12, 7: 12}.items():
        logits[0, token] = 5 * torch.exp(-((x - column) ** 2 + (y - 8) ** 2) / 18)
    return logits.softmax(1)


@pytest.mark.parametrize("binding", ["contrast", "overlap", "jensen_shannon", "kullback_leibler"])
def test_binding_rises_as_a_modifier_moves_onto_its_own_object(binding):
    scenes = torch.cat([scene(column) for column in (12, 5, 4, 3)])
    bound = -loss_of(scenes, loss_presence="none", loss_binding=binding)
    assert (bound.diff() > 0).all()


@pytest.mark.parametrize("name", ["divide_and_bind", "syngen"])
def test_nursing_prefers_a_modifier_on_its_own_object(name):
    scenes = torch.cat([scene(12), scene(3)])
    wrong, right = METHODS[name](words_of({3: [2]}), True)(scenes, scenes, 2).loss
    assert right < wrong


def test_with_no_modifier_there_is_no_binding():
    attention, words = golden_attention(8, 8), words_of({3: [], 7: []})
    assert loss_of(attention, words) == loss_of(attention, words, loss_binding="none")


def test_the_divergences_are_scipys():
    p, q = torch.randn(2, 1, 1, 30, generator=torch.Generator().manual_seed(0)).softmax(-1)
    a, b = p.flatten().double(), q.flatten().double()
    both_ways = (stats.entropy(a, b) + stats.entropy(b, a)) / 2
    assert losses.kullback_leibler(p, q).item() == pytest.approx(both_ways, rel=1e-5)
    assert losses.jensen_shannon(p, q).item() == pytest.approx(jensenshannon(a, b) ** 2, rel=1e-5)


@pytest.mark.parametrize(
    ("padding", "rivals"),
    [(True, range(78, 153)), (False, range(78, 85))],
)
def test_the_second_softmax_stays_within_the_chunk_and_leaves_out_its_ends(padding, rivals):
    attention = random_attention(0, 1, 154, 1, 1)
    found = words_of({80: []}, CHUNK * 2, padding).sharpened(attention)
    shares = (100 * attention.flatten()[[*rivals]]).softmax(0)
    assert found.item() == pytest.approx(shares[rivals.index(80)].item(), rel=1e-5)


@quick
@given(sides, sides, seeds)
def test_smoothing_is_the_authors_kernel_with_reflected_edges(height, width, seed):
    maps = torch.rand(height, width, generator=torch.Generator().manual_seed(seed))
    taps = torch.tensor([1 / math.e, 1, 1 / math.e])
    expected = ndimage.convolve(maps, taps.outer(taps) / taps.sum() ** 2, mode="mirror")
    assert smooth(maps).numpy() == pytest.approx(expected, abs=1e-6)


@quick
@given(sides, sides, seeds)
def test_an_images_loss_ignores_its_batch_and_a_quarter_turn(height, width, seed):
    attention = random_attention(seed, 3, 77, height, width)
    turned_alone = torch.cat([loss_of(image[None].rot90(dims=(2, 3))) for image in attention])
    assert loss_of(attention).tolist() == pytest.approx(turned_alone.tolist(), abs=1e-6)


@quick
@given(sides, sides, st.sampled_from(list(METHODS)))
def test_a_word_with_no_attention_leaves_loss_and_gradient_finite(height, width, name):
    attention = random_attention(0, 1, 77, height, width)
    attention[:, 2:4] = 0
    attention.requires_grad_()
    loss = METHODS[name](words_of(), True)(attention, attention, 2).loss + loss_of(attention)
    assert loss.isfinite() and torch.autograd.grad(loss, attention)[0].isfinite().all()
