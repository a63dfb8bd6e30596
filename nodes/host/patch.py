"""The MODEL patch, which takes a request into any sampler."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy.patcher_extension import WrapperExecutor, WrappersMP
from torch import Tensor

from .autograd.memory import with_room_for_backward
from .families.table import family_of, require_gradient
from .families.unet import UNetAttention
from .request import Request
from .run import run
from .sampling import memory
from .sampling.calls import SamplerCall
from .sampling.context import KEY, PLANNED_STEPS, attention_of, planned_steps
from .traces import KeptTraces


class Patch:
    """The host caches and reuses a MODEL, so this holds nothing of a run but its finished trace."""

    def __init__(self, request: Request) -> None:
        self.request, self.traces = request, KeptTraces()

    def __call__(self, executor: WrapperExecutor, *arguments: Any) -> Tensor:
        call = SamplerCall(executor, *arguments)
        advice = "Lower candidates, the batch size or the picture's size"
        if self.request.goes_backward:
            advice += ", or use the fast preset alone, which needs no backward pass"
        with memory.advice_when_full(f"{advice}."):
            samples, trace = run(self.request, call)
        self.traces.add(call.guider.inner_model.process_latent_out(samples.float()), trace)
        return samples

    def leave_room(
        self, executor: WrapperExecutor, model: ModelPatcher, shape: Any, *args: Any, **kwargs: Any
    ) -> Any:
        """Have the host leave room for a backward pass when it loads the model."""
        if self.request.goes_backward:
            attention = UNetAttention(model.model, self.request.blocks)
            kept = attention.backward_bytes(
                shape, "all layers" if self.request.nurses else "layers"
            )
            shape = with_room_for_backward(model.model, shape, kept)
        return executor(model, shape, *args, **kwargs)


def _count_steps(
    executor: WrapperExecutor,
    noise: Tensor,
    latent: Tensor,
    sampler: Any,
    sigmas: Tensor,
    *args: Any,
    **kwargs: Any,
) -> Tensor:
    """Here the sigmas have not yet been copied to the model's device."""
    executor.class_obj.model_options[PLANNED_STEPS] = planned_steps(sigmas)
    return executor(noise, latent, sampler, sigmas, *args, **kwargs)


def patch_of(model: ModelPatcher) -> Patch | None:
    return next(iter(model.get_wrappers(WrappersMP.SAMPLER_SAMPLE, KEY)), None)


def request_of(model: ModelPatcher) -> Request:
    return patch.request if (patch := patch_of(model)) else Request()


def patched(model: ModelPatcher, request: Request) -> ModelPatcher:
    """A clone with this as its only request. Raises FrapError if the model cannot meet it."""
    _require_able(model, request)
    model, patch = model.clone(), Patch(request)
    for kind, wrapper in (
        (WrappersMP.OUTER_SAMPLE, _count_steps),
        (WrappersMP.PREPARE_SAMPLING, patch.leave_room),
        (WrappersMP.SAMPLER_SAMPLE, patch),
    ):
        model.remove_wrappers_with_key(kind, KEY)
        model.add_wrapper_with_key(kind, KEY, wrapper)
    return model


def steered(model: ModelPatcher, request: Request) -> ModelPatcher:
    """`patched`, but keeping the model's latent nursing."""
    return patched(model, replace(request, nursing=request_of(model).nursing))


def _require_able(model: ModelPatcher, request: Request) -> None:
    family_of(model.model)
    if request.nursing:
        require_gradient(model.model, "FRAP Divide & Bind", "Use the FRAP node in its place.")
    if request.settings and request.settings.weights_mode in ("adaptive", "static"):
        what = f"The paper preset, like any weights_mode {request.settings.weights_mode},"
        require_gradient(model.model, what, "Use fast, strong, or weights_mode placed.")
    if request.blocks:
        attention_of(model.model, request.blocks)
