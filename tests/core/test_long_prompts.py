"""A long prompt neither thins the maps nor takes more than its share of memory."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from frap_core import nursing_losses
from frap_core.attention import Layers, mean_attention
from frap_core.layout import Layout, Object, Word
from frap_core.maps import WordMaps, chunk_lengths
from frap_core.nursing_losses import METHODS
from frap_core.objective import Contrast, Objective
from frap_core.settings import PRESETS
from frap_core.sparse import Sparse
from frap_core.weights import TokenWeights, keys_only_gradient

CPU = torch.device("cpu")
SHORT = ("start", *["text"] * 7, "end", *["pad"] * 68)
FULL = ("start", *["text"] * 75, "end")
LOSSES = {
    "paper": PRESETS["paper"],
    "raw": replace(
        PRESETS["paper"],
        loss_presence="log_peak",
        loss_binding="contrast",
        weights_tokens="objects",
    ),
}


def randn(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def words_of(kinds, nouns, padding=True):
    """Each noun has the token before it as its modifier, one of five colours."""
    objects = (
        Object(Word("", (at,)), (Word(f"{i % 5}", (at - 1,)),)) for i, at in enumerate(nouns)
    )
    return WordMaps(Layout(kinds, kinds, tuple(objects)), CPU, padding)


def layers_of(keys, side=4):
    return Layers(randn(0, 2, 1, side * side, 8), keys, 2, (side, side))


@pytest.mark.parametrize("padding", [True, False])
@pytest.mark.parametrize(
    ("before", "after", "appended"), [(0, 1, 0), (2, 0, 0), (1, 1, 1), (0, 0, 2)]
)
def test_other_chunks_change_no_presence_gradient_or_nursing_score(
    before, after, appended, padding
):
    own = slice(77 * before, 77 * before + 77)
    keys, directions = randn(1, 2, 2, 1, 77 * (before + 1 + after + appended), 8)
    short = words_of(SHORT, [3, 7], padding)
    long = words_of(FULL * before + SHORT + FULL * after, [own.start + 3, own.start + 7], padding)
    alone, among = layers_of(keys[:, :, own]), layers_of(keys)
    for loss in LOSSES.values():
        expected, slope = keys_only_gradient(
            Objective(short, loss), [alone], [directions[:, :, own]]
        )
        found, gradient = keys_only_gradient(Objective(long, loss), [among], [directions])
        torch.testing.assert_close(found.presence, expected.presence)
        torch.testing.assert_close(gradient[:, own], slope)
        assert slope.abs().max() > 1e-3 and gradient.count_nonzero() == slope.count_nonzero()
    for name in "attend_and_excite", "divide_and_bind":
        scores = []
        for words, layers in (short, alone), (long, among):
            method = METHODS[name](words, True)
            measured = method(mean_attention([layers], chunks=words.chunks), None, 0)
            scores.append((measured.loss, method.score(measured)))
        torch.testing.assert_close(*scores)


@pytest.mark.parametrize(
    ("kinds", "lengths"),
    [
        (FULL + SHORT, [77, 77]),
        (("pad", "start", "start", "text", "end", "end", "pad"), [7]),
        (("text", "text", "end"), [3]),
    ],
)
def test_only_a_start_after_an_end_opens_a_chunk(kinds, lengths):
    assert chunk_lengths(Layout(kinds, kinds, ())) == lengths


def test_a_chunk_with_no_text_leaves_the_gradient_finite():
    words = words_of((*SHORT, "start", "end", *["pad"] * 75), [3], padding=False)
    keys, directions = randn(1, 2, 2, 1, 154, 8)
    objective = Objective(words, PRESETS["paper"])
    assert keys_only_gradient(objective, [layers_of(keys)], [directions])[1].isfinite().all()


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 699), st.floats(-2, 2, width=32))))
def test_a_sparse_product_is_the_dense_one(entries):
    dense, x = torch.zeros(6, 700), randn(0, 2, 700, 3)
    for row, column, value in entries:
        dense[row, column] += value
    torch.testing.assert_close(Sparse(entries, 6, CPU)(x), dense @ x)


def test_contrast_is_own_correlation_less_the_rivals_mean():
    words, maps = words_of(FULL, range(2, 16, 2)), randn(0, 1, 14, 3, 4)
    alike = torch.corrcoef(maps[0].flatten(1))[7:, :7]
    rivals = [[j for j in range(7) if j % 5 != i % 5] for i in range(7)]
    expected = [float(alike[i, i] - alike[i, rivals[i]].mean()) for i in range(7)]
    assert Contrast(words)(maps)[0].tolist() == pytest.approx(expected, abs=1e-6)
    assert Contrast(words_of(FULL, [2]))(maps[:, [0, 7]]).item() == pytest.approx(alike[0, 0])


def test_syngen_in_parts_is_syngen_at_once(monkeypatch):
    method = METHODS["syngen"](words_of(FULL, range(2, 16, 2)), True)
    attention = randn(0, 2, 77, 3, 3).softmax(1).requires_grad_()
    found = []
    for pairs in 7, 3:
        monkeypatch.setattr(nursing_losses, "PAIRS_AT_ONCE", pairs)
        loss = method(attention, None, 0).loss
        found.append((loss, *torch.autograd.grad(loss.sum(), attention)))
    torch.testing.assert_close(*found)


class Largest(TorchDispatchMode):
    """The most values in any tensor that an operation makes."""

    values = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        sizes = [t.numel() for t in tree_leaves(result) if isinstance(t, torch.Tensor)]
        self.values = max([self.values, *sizes])
        return result


@pytest.mark.parametrize("name", [*LOSSES, *METHODS])
def test_the_largest_tensor_grows_no_faster_than_the_prompt(name):
    def largest(chunks):
        nouns = [77 * chunk + at for chunk in range(chunks) for at in range(2, 76, 3)]
        keys = randn(1, 2, 1, 77 * chunks, 8).requires_grad_()
        with Largest() as seen:
            words, layers = words_of(FULL * chunks, nouns), layers_of(keys, side=2)
            if name in METHODS:
                attention = mean_attention([layers], chunks=words.chunks)
                METHODS[name](words, True)(attention, attention, 0).loss.backward()
            else:
                weights = TokenWeights(words.layout, *keys.detach(), LOSSES[name], 20)
                objective = Objective(words, LOSSES[name])
                weights.update(keys_only_gradient(objective, [layers], [keys.detach()])[1])
        return seen.values

    assert largest(60) <= 6 * largest(10), "1,500 objects against 250"
