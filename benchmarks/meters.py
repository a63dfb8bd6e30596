"""Time and peak memory of a call, on a GPU or the CPU."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile


def seconds(run: Callable[[], Any], clock: Callable[[], float], device: torch.device) -> float:
    wait = torch.get_device_module(device).synchronize
    wait()
    start = clock()
    run()
    wait()
    return clock() - start


def peak_bytes(run: Callable[[], Any], device: torch.device) -> int:
    """The most that torch's allocator holds during the call, beyond what it held before."""
    if device.type != "cpu":
        torch.accelerator.reset_peak_memory_stats(device)
        before = torch.accelerator.memory_allocated(device)
        run()
        return torch.accelerator.max_memory_allocated(device) - before
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as record:
        run()
    events = [e for e in record.profiler.kineto_results.events() if e.name() == "[memory]"]
    return max(accumulate(e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())))
