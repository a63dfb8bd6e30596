"""Steps and windows by noise level, and the nursing methods' plans and refinement."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from frap_core.nursing import Nursing, Plan, nurse, plans
from frap_core.schedule import Schedule

quick = settings(max_examples=50, derandomize=True, deadline=None, database=None)


def even(steps, start=1.0):
    """Noise levels that fall in a line, with each step in the middle of its share."""
    levels = [start * (1 - (i + 0.5) / steps) for i in range(steps)]
    return Schedule([*levels, 0.0], lambda share: 1 - share)


@pytest.mark.parametrize(
    ("sigma", "step"), [(99, 0), (8, 0), (4.1, 0), (4, 1), (4.0001, 1), (2, 2), (0.1, 2), (0, 2)]
)
def test_a_step_runs_from_its_own_sigma_to_just_above_the_next(sigma, step):
    assert Schedule([8, 4, 2, 0], float).step(sigma) == step


@quick
@given(st.sets(st.integers(-350, 850), min_size=1, max_size=60))
def test_a_sigma_rebuilt_from_its_logarithm_keeps_its_step(logarithms):
    sigmas = (torch.tensor(sorted(logarithms, reverse=True)) / 100).exp()
    schedule = Schedule([*sigmas.tolist(), 0.0], float)
    assert [*map(schedule.step, sigmas.log().exp().tolist())] == list(range(len(sigmas)))


@pytest.mark.parametrize(
    ("steps", "start", "until", "window"),
    [
        (50, 1, 0.5, 25),
        (50, 1, 0.3, 15),
        (20, 1, 0.5, 10),
        (4, 1, 1, 4),
        (4, 1, 0, 0),
        (50, 0.4, 0.5, 0),
    ],
)
def test_a_window_holds_the_steps_that_start_above_its_edge(steps, start, until, window):
    assert even(steps, start).window(until) == window


@pytest.mark.parametrize(
    ("method", "refinement"),
    [
        ("attend_and_excite", {0: (0.05, 20), 10: (0.5, 20), 20: (0.8, 20)}),
        ("divide_and_bind", {0: (0.05, 50), 10: (0.2, 20), 20: (0.3, 20)}),
    ],
)
def test_fifty_steps_follow_the_papers(method, refinement):
    found = plans(Nursing(method), even(50))
    assert [p.step_size for p in found] == pytest.approx(20 * np.linspace(1, 0.5, 50)[:25] ** 0.5)
    assert {i: (p.threshold, p.rounds) for i, p in enumerate(found) if p.rounds} == refinement
    assert [p.phase for p in found] == [0] * 10 + [1] * 10 + [2] * 5


def test_syngen_has_a_constant_step_and_no_refinement():
    found = plans(Nursing("syngen", strength=0.5), even(50))
    assert [(p.step_size, p.rounds) for p in found] == [(10, 0)] * 25


def test_a_run_that_starts_late_refines_for_the_last_milestone_it_passed():
    found = plans(Nursing("attend_and_excite"), even(14, start=0.7))
    assert {i: p.threshold for i, p in enumerate(found) if p.rounds} == {0: 0.5, 2: 0.8}


def moves_alone(passes_at, cap):
    """The papers' loop, for an image whose score passes once it has made `passes_at` moves."""
    moves, passed = 0, passes_at == 0
    while not passed and moves < cap:
        passed = moves >= passes_at
        moves += 1
    return moves + 1


@quick
@given(st.lists(st.integers(0, 7), min_size=1, max_size=4), st.integers(0, 5))
def test_each_image_is_refined_as_it_would_be_alone(passes_at, cap):
    probed = []

    def probe(offset):
        probed.append(offset)
        return -torch.ones_like(offset), offset.flatten() - torch.tensor(passes_at)

    start = torch.zeros(len(passes_at), 1, 1, 1)
    offset, made, skipped = nurse(start, probe, Plan(0, 0.25, 0.0, cap), variance=4.0)
    assert offset.flatten().tolist() == made.tolist() == [moves_alone(n, cap) for n in passes_at]
    assert len(probed) == made.max() and not skipped.any()


def test_a_move_that_is_not_finite_is_skipped_for_that_image_alone():
    gradient = torch.tensor([-1.0, torch.nan]).view(2, 1, 1, 1)
    offset, made, skipped = nurse(
        torch.ones(2, 1, 1, 1), lambda _: (gradient, torch.zeros(2)), Plan(0, 1.0, 0.5, 2), 1.0
    )
    assert (offset.flatten().tolist(), made.tolist(), skipped.tolist()) == ([4, 1], [3, 0], [0, 1])


def test_a_step_on_the_windows_edge_to_rounding_is_outside():
    assert Schedule([1.0, 0.9, 0.75000006, 0.5, 0.0], lambda share: 0.75).window(0.5) == 2


def test_an_inversion_has_no_window():
    assert Schedule([0.1, 0.4, 0.8, 1.0], lambda share: 1 - share).window(0.5) == 0


def test_coarse_steps_are_even_shares_from_where_the_run_starts():
    schedule = Schedule([0.8**2, 0.1, 0.0], lambda share: (1 - share) ** 2)
    assert schedule.coarse(0.6, 2) == pytest.approx([0.8**2, 0.6**2, 0.4**2, 0], abs=2e-3)
