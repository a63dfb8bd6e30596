"""Which noises are candidates, and which wins."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from frap_core.errors import FrapError
from frap_core.selection import Candidates, noise_indices, read_pick, winners


def test_candidates_are_64_noises_apart_and_the_first_is_the_images_own():
    assert noise_indices([0, 5], 3) == [[0, 5], [64, 69], [128, 133]]


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 63), min_size=1, max_size=64), st.integers(1, 32))
def test_an_images_candidates_do_not_depend_on_its_batch(images, candidates):
    last = [row[-1:] for row in noise_indices(images, candidates)]
    assert last == noise_indices(images[-1:], candidates)


@pytest.mark.parametrize("images", [range(65), [3, 131]])
def test_images_that_would_share_a_noise_are_refused(images):
    with pytest.raises(FrapError, match="at most 64, or set candidates to 1"):
        noise_indices(images, 3)
    assert noise_indices(images, 1) == [list(images)]


def test_the_earliest_of_the_lowest_finite_losses_wins():
    nan, inf = torch.nan, torch.inf
    losses = torch.tensor([[0.5, -0.2, 0.3], [0.4, 0.1, 0.1], [nan, -inf, 0.9], [nan, nan, nan]])
    assert winners(losses).tolist() == [1, 1, 2, 0]


def test_candidates_follow_the_given_noise_through_its_last_bits_and_its_size():
    noise = torch.randn(2, 4, 16, 16, generator=torch.Generator().manual_seed(0))
    drawn = Candidates(noise).draw([3, 0])
    assert torch.equal(drawn[1], noise[1]) and not torch.equal(drawn[0], noise[0])
    assert torch.allclose(Candidates(noise[:1] * (1 + 2e-7)).draw([3])[0], drawn[0], atol=1e-5)
    assert torch.allclose(Candidates(noise / 2).draw([3, 0]), drawn / 2)


@pytest.mark.parametrize(
    ("text", "pick"),
    [("", ()), (" \r\n", ()), ("2", (2,)), ("2, 0,1", (2, 0, 1)), ("2 0\r\n1,", (2, 0, 1))],
)
def test_a_pick_as_people_type_it(text, pick):
    assert read_pick(text) == pick
