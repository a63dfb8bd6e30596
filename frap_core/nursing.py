"""Latent nursing: move the latent down a loss's gradient, and refine it at three noise levels."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor

from .nursing_losses import METHODS
from .schedule import Schedule
from .settings import Checked, choice, number, switch

STEP_SIZE = 20.0
MILESTONES = (0.0, 0.2, 0.4)
"""The papers' steps 0, 10 and 20 of 50, as shares of the noise schedule."""


@dataclass(frozen=True)
class Nursing(Checked):
    """These fields are a node's widgets, stored by position: add new ones at the end."""

    method: str = choice(
        tuple(METHODS),
        "divide_and_bind: spread objects apart and tie modifiers to them. attend_and_excite: "
        "strengthen the weakest object. syngen: bind modifiers only.",
    )
    strength: float = number(1.0, 0.0, 2.0, "Scales each move. 0 gives the stock picture.")
    binding: bool = switch(
        True, "divide_and_bind only: tie modifiers to their objects. Off is faster."
    )
    max_rounds: int = number(
        50,
        0,
        50,
        "Lowers the papers' cap on extra moves at each of three refinement steps (20, or 50 at "
        "divide_and_bind's first). 0: no refinement.",
    )
    until: float = number(
        0.5, 0.0, 1.0, "Act until this share of the noise schedule: 0.5 is 25 of 50 steps."
    )


@dataclass(frozen=True)
class Plan:
    """What one step does."""

    phase: int
    """The last milestone that the run has reached."""
    step_size: float
    """For a latent of unit variance."""
    threshold: float
    rounds: int
    """The most refinement rounds: 0 except at a milestone."""


def plans(nursing: Nursing, schedule: Schedule) -> list[Plan]:
    """One plan for each step of the window."""
    method = METHODS[nursing.method]
    starts = [schedule.window(share) for share in MILESTONES]
    result = []
    for step in range(schedule.window(nursing.until)):
        phase = sum(start <= step for start in starts) - 1
        decay = math.sqrt(1 - 0.5 * step / max(1, schedule.steps - 1)) if method.decays else 1
        threshold, cap = method.refinement[phase]
        rounds = min(cap, nursing.max_rounds) if step == starts[phase] else 0
        result.append(Plan(phase, nursing.strength * STEP_SIZE * decay, threshold, rounds))
    return result


def nurse(
    offset: Tensor, probe: Callable[[Tensor], tuple[Tensor, Tensor]], plan: Plan, variance: float
) -> tuple[Tensor, Tensor, Tensor]:
    """One step's moves of a latent with that `variance`, each image by itself.

    `probe(offset)` gives the loss's gradient at the latent plus `offset`, and each image's score
    for the threshold. A round measures, then moves; the round that passes is the last; and one
    ordinary move follows. -> the new offset, and each image's count of moves made and skipped.
    """
    pending = torch.ones(len(offset), dtype=torch.bool, device=offset.device)
    refining = pending
    made = skipped = torch.zeros_like(pending, dtype=torch.int32)
    for round in count(1):
        gradient, score = probe(offset)
        moved = offset - plan.step_size * variance * gradient
        moving = pending & moved.flatten(1).isfinite().all(dim=1)
        offset = torch.where(moving[:, None, None, None], moved, offset)
        made, skipped = made + moving, skipped + (pending & ~moving)
        if not plan.rounds:
            break
        missed = score < plan.threshold
        pending = moving & (missed if round == 1 else refining)
        refining = pending & missed & (round < plan.rounds)
        if not pending.any():
            break
    return offset, made, skipped
