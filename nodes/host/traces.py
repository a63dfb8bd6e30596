"""The traces that a patched model keeps, each found by the latent that its run made."""

from __future__ import annotations

import hashlib
from collections import deque

from torch import Tensor

from ...frap_core.errors import FrapError
from ...frap_core.trace import Trace

KEPT = 8


class KeptTraces:
    def __init__(self) -> None:
        self._runs: deque[tuple[bytes, Trace]] = deque(maxlen=KEPT)

    def __len__(self) -> int:
        return len(self._runs)

    def add(self, samples: Tensor, trace: Trace) -> None:
        self._runs.append((_fingerprint(samples), trace))

    def last(self) -> Trace | None:
        return self._runs[-1][1] if self._runs else None

    def find(self, samples: Tensor) -> Trace:
        if trace := dict(self._runs).get(_fingerprint(samples)):
            return trace
        raise FrapError(
            f"None of this model's last {KEPT} runs made this latent. Connect the model that goes "
            f"into the sampler, and the sampler's first output with no node between. FRAP KSampler "
            f"has a trace output of its own. At denoise 0 nothing is sampled, so there is no trace."
        )


def _fingerprint(samples: Tensor) -> bytes:
    """In half precision, to which the host may round a latent between nodes."""
    return hashlib.sha256(samples.half().cpu().numpy().tobytes()).digest()
