"""The MODEL patch: weighting, latent nursing or both, for any sampler."""

from __future__ import annotations

import hashlib
from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any

from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...frap_core.errors import FrapError
from ...frap_core.nursing import Nursing
from ...frap_core.settings import Settings
from ...frap_core.trace import Trace
from . import memory
from .autograd.memory import backward_bytes, with_room_for_backward
from .families import Family, require_supported
from .offset import Offset
from .run import Run
from .stage import KEY, Stage
from .weighting import adapts

KEPT_TRACES = 8


@dataclass(frozen=True)
class Patch:
    """A model has at most one, so that a second FRAP Apply replaces the first."""

    settings: Settings | None = None
    strength: float = 1.0
    nursing: Nursing | None = None
    traces: deque[tuple[bytes, Trace]] = field(
        init=False, default_factory=lambda: deque(maxlen=KEPT_TRACES)
    )
    """The last runs' traces, each with the fingerprint of the latent that it made."""

    @property
    def _nurses(self) -> bool:
        return bool(self.nursing and self.nursing.strength)

    @property
    def _goes_backward(self) -> bool:
        weights = self.settings and adapts(self.settings, self.strength) and self.settings
        return self._nurses or bool(weights and weights.weights_gradient == "exact")

    def prepare(self, executor: Any, model: Any, shape: Any, *args: Any, **kwargs: Any) -> Any:
        """Have the host leave room for the backward pass when it loads the model."""
        if self._goes_backward:
            family = Family(model.model)
            read = family.map_blocks + (family.fine_blocks if self._nurses else [])
            kept = backward_bytes(model.model, shape, family.up_to_last(read), read)
            shape = with_room_for_backward(model.model, shape, kept)
        return executor(model, shape, *args, **kwargs)

    def __call__(
        self,
        executor: Any,
        guider: Any,
        sigmas: Tensor,
        extra_args: dict[str, Any],
        callback: Any,
        noise: Tensor,
        latent: Tensor,
        mask: Tensor | None,
        *rest: Any,
    ) -> Tensor:
        def sampler(extra_args: dict[str, Any], callback: Any) -> Tensor:
            return executor(guider, sigmas, extra_args, callback, noise, latent, mask, *rest)

        advice = "Lower the batch size or the picture's size"
        if self._goes_backward:
            advice += ", or use the fast preset alone, which needs no backward pass"
        with memory.advice_when_full(f"{advice}."):
            run = Run(Stage(guider, sigmas, noise))
            if self.settings:
                run.add_weighting(self.settings, self.strength, extra_args["model_options"])
            if self.nursing:
                run.add_nursing(self.nursing, Offset(guider, noise, mask))
            samples = run.sample(sampler, extra_args, callback)
        made = guider.inner_model.process_latent_out(samples.float())
        self.traces.append((_fingerprint(made), run.finish()))
        return samples


def _fingerprint(samples: Tensor) -> bytes:
    """In half precision, to which the host may round a latent between nodes."""
    return hashlib.sha256(samples.half().cpu().numpy().tobytes()).digest()


def patch_of(model: Any) -> Patch | None:
    return next(iter(model.get_wrappers(WrappersMP.SAMPLER_SAMPLE, KEY)), None)


def with_wrappers(model: Any, sample: Any, prepare: Any = None) -> Any:
    """A clone of a supported model with these as FRAP's only wrappers."""
    require_supported(model)
    model = model.clone()
    for kind, wrapper in (
        (WrappersMP.SAMPLER_SAMPLE, sample),
        (WrappersMP.PREPARE_SAMPLING, prepare),
    ):
        model.remove_wrappers_with_key(kind, KEY)
        if wrapper:
            model.add_wrapper_with_key(kind, KEY, wrapper)
    return model


def patched(model: Any, **changes: Any) -> Any:
    """A clone whose patch has these fields changed."""
    patch = replace(patch_of(model) or Patch(), **changes)
    return with_wrappers(model, patch, patch.prepare)


def trace_of(model: Any, latent: dict[str, Any]) -> Trace:
    """The trace of the run in which this model made this latent."""
    if not (patch := patch_of(model)):
        raise FrapError(
            "This model has no FRAP patch. Connect the model that goes into the sampler, from FRAP "
            "Apply or FRAP Divide & Bind."
        )
    if trace := dict(patch.traces).get(_fingerprint(latent["samples"])):
        return trace
    raise FrapError(
        f"None of this model's last {KEPT_TRACES} runs made this latent. Connect the model that "
        f"goes into the sampler, and the sampler's first output with no node between."
    )
