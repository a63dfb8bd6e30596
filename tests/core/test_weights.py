"""The token weights, and their keys-only gradient."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from frap_core.attention import Layers
from frap_core.layout import Layout, Object, Word
from frap_core.maps import WordMaps
from frap_core.objective import Objective
from frap_core.settings import PRESETS
from frap_core.weights import TokenWeights, keys_only_gradient

KINDS = ("start", "text", "text", "text", "text", "end", "pad")
LAYOUT = Layout(KINDS, KINDS, (Object(Word("cat", (3,)), (Word("red", (2,)),)),), frozenset({4}))
FREE = torch.tensor([0, 1, 1, 1, 0, 0, 0], dtype=torch.bool)


def randn(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


PROMPT, EMPTY = randn(0, 2, 2, 7, 6)


def weights_for(steps=50, strength=1.0, prompt=PROMPT, **changes):
    return TokenWeights(
        LAYOUT, prompt, EMPTY, replace(PRESETS["paper"], **changes), steps, strength
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_the_first_embedding_is_the_prompts_bit_for_bit(dtype):
    embedding = weights_for(prompt=PROMPT.to(dtype)).embed()
    assert embedding.dtype == dtype and torch.equal(embedding, PROMPT.to(dtype))


def test_a_weight_moves_its_token_away_from_the_empty_prompt():
    values = 1 + 0.3 * randn(1, 2, 7)
    expected = EMPTY + values[..., None] * (PROMPT - EMPTY)
    torch.testing.assert_close(weights_for().embed(values), expected)


@pytest.mark.parametrize(("steps", "rate"), [(50, 1.0), (20, 2.5)])
def test_updates_are_the_papers_gradient_descent(steps, rate):
    alpha = torch.zeros(2, 7, requires_grad=True)
    weights, descent = weights_for(steps), torch.optim.SGD([alpha], rate)
    for seed in range(4):
        slope = randn(seed, 2, 7, 6)
        weights.update(weights.pull_back(slope))
        phi = torch.where(FREE, 0.6 + 0.8 * alpha.sigmoid(), 1)
        descent.zero_grad()
        (slope * (EMPTY + phi[..., None] * (PROMPT - EMPTY))).sum().backward()
        descent.step()
    torch.testing.assert_close(weights.values, 0.6 + 0.8 * alpha.sigmoid())


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(width=32), min_size=1, max_size=5), st.floats(0, 2))
def test_no_gradient_takes_a_weight_out_of_bounds_or_moves_a_held_one(scales, strength):
    weights = weights_for(strength=strength)
    for seed, scale in enumerate(scales):
        weights.update(scale * randn(seed, 2, 7))
    assert ((weights.values - 1).abs() <= 0.4 * strength + 1e-6).all()
    assert (weights.values[:, ~FREE] == 1).all()


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_an_update_that_is_not_finite_is_skipped_for_that_image_alone(bad):
    gradient, spoilt, clean = randn(0, 2, 7), weights_for(), weights_for()
    clean.update(gradient)
    gradient[0, 2] = bad
    assert spoilt.update(gradient).tolist() == [False, True]
    assert (spoilt.values[0] == 1).all() and torch.equal(spoilt.values[1], clean.values[1])


def test_static_weights_fall_on_objects_and_modifiers():
    found = weights_for(weights_mode="static", weights_static=1.4).values
    assert found[1].tolist() == pytest.approx([1, 1, 1.4, 1.4, 1, 1, 1])


def test_an_object_and_its_modifiers_can_share_one_weight():
    weights, gradient = weights_for(weights_tokens="objects"), randn(0, 2, 7)
    weights.update(gradient)
    expected = torch.ones(2, 7)
    expected[:, 2:4] = 0.6 + 0.8 * (-0.2 * gradient[:, 2:4].sum(1, keepdim=True)).sigmoid()
    torch.testing.assert_close(weights.values, expected)


def test_the_cosine_ignores_weights_that_cannot_move():
    one, other = randn(0, 2, 2, 7)
    expected = torch.cosine_similarity(one[:, FREE], other[:, FREE])
    torch.testing.assert_close(weights_for().cosine(one, other), expected)


def test_the_keys_only_gradient_is_autograds_with_the_queries_held():
    weights, queries, to_k = weights_for(), randn(1, 3, 2, 12, 8), 0.05 * randn(2, 3, 1, 6, 8)
    objective = Objective(WordMaps(LAYOUT, torch.device("cpu")), PRESETS["paper"])
    values = (1 + 0.2 * randn(3, 2, 7)).requires_grad_()
    keys = weights.embed(values) @ to_k
    logits = torch.einsum("lbphc,lbthc->lbhtp", *(t.unflatten(3, (2, 4)) for t in (queries, keys)))
    loss = objective((logits / 2).softmax(3).mean((0, 2)).unflatten(2, (3, 4))).loss
    with torch.inference_mode():
        seen = Layers(queries, keys.detach(), 2, (3, 4))
        measured, found = keys_only_gradient(objective, [seen], [weights.direction @ to_k])
    torch.testing.assert_close(measured.loss, loss)
    assert found.abs().max() > 1e-2
    torch.testing.assert_close(found, torch.autograd.grad(loss.sum(), values)[0])
