"""Attention probabilities and their hand-written backward pass, against plain autograd."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention

from frap_core.attention import Layers, mean_attention


def random_layers(layers=3, heads=2, width=4, tokens=5, size=(2, 3), dtype=torch.float32):
    generator = torch.Generator().manual_seed(layers)
    queries, keys = (
        torch.randn(layers, 2, n, heads * width, generator=generator).to(dtype).requires_grad_()
        for n in (size[0] * size[1], tokens)
    )
    return Layers(queries, keys, heads, size)


def plain(stack):
    """Attention that reads out an identity matrix gives its probabilities."""
    q, k = (
        t.double().unflatten(-1, (stack.heads, -1)).transpose(2, 3)
        for t in (stack.queries, stack.keys)
    )
    identity = torch.eye(k.shape[3], dtype=k.dtype).expand(*k.shape[:4], -1)
    probabilities = scaled_dot_product_attention(q, k, identity)
    return probabilities.mean((0, 2)).mT.unflatten(2, stack.size).float()


def gradients(maps, inputs):
    weights = torch.randn(maps.shape, generator=torch.Generator().manual_seed(0))
    return torch.autograd.grad((maps * weights).sum(), inputs)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 7), st.integers(1, 3), st.integers(1, 12), st.integers(1, 9))
def test_maps_and_gradients_are_plain_attentions(layers, heads, width, tokens):
    stack = random_layers(layers, heads, width, tokens)
    found, expected, inputs = mean_attention([stack]), plain(stack), (stack.queries, stack.keys)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(gradients(found, inputs), gradients(expected, inputs))


@pytest.mark.parametrize(("moving", "held"), [("queries", "keys"), ("keys", "queries")])
def test_one_input_can_be_held(moving, held):
    stack = random_layers()
    getattr(stack, held).requires_grad_(False)
    found, expected = (
        gradients(f, getattr(stack, moving)) for f in (mean_attention([stack]), plain(stack))
    )
    torch.testing.assert_close(found, expected)


def test_every_layer_counts_alike_whatever_its_stack_and_size():
    one, three = random_layers(1, size=(4, 6)), random_layers(3, heads=1)
    found = mean_attention([one, three], (2, 3), "nearest")
    torch.testing.assert_close(found, (plain(one)[..., ::2, ::2] + 3 * plain(three)) / 4)
    assert mean_attention([one, three]).shape == (2, 5, 4, 6)


def test_logits_that_overflow_half_precision_are_computed_in_full():
    stack = random_layers(dtype=torch.float16)
    large = Layers(400 * stack.queries, 400 * stack.keys, stack.heads, stack.size)
    torch.testing.assert_close(mean_attention([large]), plain(large))


def test_the_backward_pass_keeps_only_queries_and_keys():
    stack, kept = random_layers(), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.shape), lambda t: t):
        mean_attention([stack])
    assert kept == [stack.queries.shape, stack.keys.shape]
