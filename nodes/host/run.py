"""One sampling run of a patched model. All of its state ends with it."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from ...frap_core.errors import FrapError
from ...frap_core.nursing import Nursing
from ...frap_core.settings import Settings
from ...frap_core.trace import Trace
from .nursing import Nurse
from .offset import Offset
from .passes import Call, accelerated, hold_back_step_caches
from .stage import Stage, intercepted
from .weighting import Weighting


class Run:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._weighting: Weighting | None = None
        self._nurse: Nurse | None = None
        self._until = 0.0

    def add_weighting(self, settings: Settings, strength: float, options: dict[str, Any]) -> None:
        """With nothing to weight, the run is still measured where that leaves the picture alone."""
        idle = strength == 0 or settings.weights_mode == "off"
        if idle and (
            accelerated(options) or not self._stage.schedule.window(settings.weights_until)
        ):
            return
        if self._stage.has_window(settings.weights_until, "Prompt weighting"):
            self._weighting = Weighting(self._stage, settings, strength)
            self._until = max(self._until, settings.weights_until)

    def add_nursing(self, nursing: Nursing, offset: Offset) -> None:
        if nursing.strength and self._stage.has_window(nursing.until, nursing.method):
            nurse = Nurse(self._stage, nursing, offset)
            if nurse.recorders:
                self._nurse, self._until = nurse, max(self._until, nursing.until)

    def sample(self, sampler: Any, extra_args: dict[str, Any], callback: Any) -> Tensor:
        """`sampler(extra_args, callback)` runs the host's sampler."""
        if self._weighting or self._nurse:
            extra_args = intercepted(extra_args, self._denoise)
            edge = self._stage.schedule.sigma_at(self._until)
            hold_back_step_caches(self._stage.options, lambda sigma: sigma > edge)
        if self._nurse:
            return self._nurse.offset.sample(sampler, extra_args, callback)
        return sampler(extra_args, callback)

    def _denoise(self, call: Call) -> list[Tensor]:
        if len(call.x) != self._stage.images:
            raise FrapError(
                "A model patch samples the batch in parts (as Context Windows does), so FRAP "
                "cannot tell which image is which. Bypass that patch, or use the stock KSampler."
            )
        step = self._stage.schedule.step(float(call.sigma[0]))
        if self._weighting:
            call = self._weighting.weighted(call, step)
        if self._nurse:
            call = self._nurse.moved(call, step)
        return self._weighting.run(call, step) if self._weighting else call.run()

    def finish(self) -> Trace:
        stage = self._stage
        recorders = [r for part in (self._weighting, self._nurse) if part for r in part.recorders]
        histories = tuple(filter(None, (recorder.finish() for recorder in recorders)))
        if len(histories) < len(recorders):
            stage.notes.add(
                "A parsed prompt was never measured: its timestep range misses FRAP's window, or a "
                "caching patch skipped the attention layers. Widen the range, or bypass the patch."
            )
        if skipped := int(sum(recorder.skipped for recorder in recorders)):
            stage.notes.add(
                f"{skipped} updates were skipped because their numbers overflowed. Run the UNet in "
                f"bf16 or fp32 (--bf16-unet, --fp32-unet) if that is most of them."
            )
        return Trace(stage.images, stage.layout, histories, notes=stage.notes.texts)
