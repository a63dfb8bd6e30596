"""The cost of a transformer's run, composed from parts, for a machine that cannot afford the whole.

A narrowed model of the real depth counts the blocks that a run passes, reads and biases. A model of
the real width, with one block of each kind, times them. Both run through the real nodes.
"""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

from dev import host

REPEATS = {linear: 1, scaled_dot_product_attention: 2}
"""How often each size of product really runs. Attention is what differs, so it is timed twice."""
LEAST_ROWS = 1024
"""A product of fewer always runs."""


class Stopwatch(TorchFunctionMode):
    """A clock that charges each large product the least time that one of its size has taken.

    Once a size is timed, only its first row is worked out. So the values are wrong, but the
    shapes, the allocations and all other work are real.
    """

    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__()
        self._clock = clock
        self._taken: dict[Any, list[float]] = defaultdict(list)
        self._spent, self._calls = 0.0, Counter[Any]()
        self.on_attention: Callable[[Any], None] = lambda form: None

    def reading(self) -> Reading:
        return Reading(self._clock() - self._spent, self._calls.copy())

    def seconds(self, start: Reading, end: Reading) -> float:
        products = sum(n * min(self._taken[size]) for size, n in (end.calls - start.calls).items())
        return end.other_work - start.other_work + products

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func not in REPEATS:
            return func(*args, **kwargs)
        x, mask = args[0], kwargs.get("attn_mask")
        if func is scaled_dot_product_attention:
            self.on_attention((x.shape[-1], mask is None))
        if x.ndim < 2 or x.shape[-2] < LEAST_ROWS:
            return func(*args, **kwargs)
        size, start = (func, x.shape, args[1].shape, mask is None), self._clock()
        if len(self._taken[size]) < REPEATS[func]:
            result = func(*args, **kwargs)
            self._taken[size].append(self._clock() - start)
        else:
            first = kwargs | ({} if mask is None else {"attn_mask": mask[..., :1, :]})
            row = func(x[..., :1, :], *args[1:], **first)
            result = _like_the_real_one(row, x)
        self._spent += self._clock() - start
        self._calls[size] += 1
        return result


def _like_the_real_one(row: Tensor, x: Tensor) -> Tensor:
    """Attention's result has its queries' order in memory, which spares the model a copy."""
    if row.shape[-1] == x.shape[-1]:
        return torch.empty_like(x).copy_(row)
    return row.expand(*x.shape[:-1], -1).contiguous()


@dataclass(frozen=True)
class Reading:
    other_work: float
    calls: Counter[Any]


@dataclass
class Visit:
    """One call of a module. `end` is None where FRAP stopped the pass inside it."""

    kind: str
    start: Reading
    end: Reading | None = None
    attention: list[Any] = field(default_factory=list)
    """The form of each attention call in it."""


@dataclass
class Log:
    """A run's passes through the network, and through its blocks."""

    passes: list[Visit] = field(default_factory=list)
    blocks: list[Visit] = field(default_factory=list)

    def work(self, plain: Log) -> list[tuple[str, int, int]]:
        """Each block's kind, and how many attention calls it added (reading) and changed (a bias),
        against `plain`'s block of that kind."""
        usual = {visit.kind: visit.attention for visit in plain.blocks}
        found = []
        for visit in self.blocks:
            added = len(visit.attention) - len(usual[visit.kind]) if visit.end else 1
            changed = sum(form not in usual[visit.kind] for form in visit.attention)
            found.append((visit.kind, added, changed))
        return found


def block_lists(model: Any) -> dict[str, Sequence[nn.Module]]:
    family = host.pack("nodes.host.families.table").family_of(model.model)
    return {name: getattr(model.model.diffusion_model, name) for name in family.lists}


@contextmanager
def logged(model: Any, watch: Stopwatch) -> Iterator[Log]:
    log = Log()

    def follow(module: nn.Module, kind: str, visits: list[Visit]) -> None:
        def start(*_: Any) -> None:
            visits.append(Visit(kind, watch.reading()))
            watch.on_attention = visits[-1].attention.append

        def end(*_: Any) -> None:
            visits[-1].end, watch.on_attention = watch.reading(), lambda form: None

        scope.enter_context(module.register_forward_pre_hook(start))
        scope.enter_context(module.register_forward_hook(end))

    with ExitStack() as scope, watch:
        follow(model.model.diffusion_model, "pass", log.passes)
        for kind, blocks in block_lists(model).items():
            for block in blocks:
                follow(block, kind, log.blocks)
        yield log


class Prices:
    """From a plain run and a FRAP run that reads, then reads and biases, then does neither."""

    def __init__(self, watch: Stopwatch, plain: Log, frap: Log, frap_seconds: float) -> None:
        def seconds(visits: Sequence[Visit]) -> list[float]:
            return [watch.seconds(visit.start, visit.end) for visit in visits if visit.end]

        by_work = defaultdict(list)
        for work, taken in zip(frap.work(plain), seconds(frap.blocks), strict=True):
            by_work[work].append(taken)
        self.blocks: dict[str, tuple[float, float, float]] = {}
        """By kind: a plain block's seconds, and what reading it and biasing it add."""
        for kind in {visit.kind for visit in plain.blocks}:
            works = (kind, 0, 0), (kind, 1, 0), (kind, 1, 1)
            alone, read, both = (statistics.median(by_work[work]) for work in works)
            self.blocks[kind] = alone, read - alone, both - read
        self.rest = (frap_seconds - sum(seconds(frap.blocks))) / len(frap.passes)
        """A pass's seconds outside the blocks: embedding, refiners, the sampler and FRAP's sums."""

    def of(self, log: Log, plain: Log) -> float:
        """A counted run's seconds. A block in which a pass stops is charged in full."""
        total = len(log.passes) * self.rest
        for kind, reads, biases in log.work(plain):
            alone, read, bias = self.blocks[kind]
            total += alone + reads * read + biases * bias
        return total
