"""Compiled models and step caches, which hide or skip layers, and so sit out FRAP's passes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from comfy.patcher_extension import WrapperExecutor, WrappersMP
from comfy.samplers import CFGGuider
from torch import Tensor

ACCELERATORS = ("torch.compile", "easycache", "lazycache")
Options = dict[str, Any]
"""The host's model options."""


def accelerated(options: Options) -> bool:
    wrappers = options["transformer_options"].get("wrappers", {})
    return any(key in ACCELERATORS for by_key in wrappers.values() for key in by_key)


def without_accelerators(options: Options) -> Options:
    """A copy that is free to take more wrappers."""
    wrappers = {
        kind: {key: calls for key, calls in by_key.items() if key not in ACCELERATORS}
        for kind, by_key in options["transformer_options"].get("wrappers", {}).items()
    }
    inner = {**options["transformer_options"], "wrappers": wrappers}
    return {**options, "transformer_options": inner}


@contextmanager
def step_caches_held(guider: CFGGuider, while_at: Callable[[float], bool]) -> Iterator[None]:
    """LazyCache skips whole steps, above any pass. A guider's options are its run's own copy."""

    def gate(cache: Any, executor: WrapperExecutor, x: Tensor, sigma: Tensor, *rest: Any) -> Tensor:
        run = executor if while_at(float(sigma[0])) else partial(cache, executor)
        return run(x, sigma, *rest)

    wrappers = guider.model_options["transformer_options"]["wrappers"]
    by_key = wrappers.get(WrappersMP.PREDICT_NOISE, {})
    caches = {key: calls for key, calls in by_key.items() if key in ACCELERATORS}
    by_key |= {key: [partial(gate, cache) for cache in calls] for key, calls in caches.items()}
    try:
        yield
    finally:
        by_key |= caches
