"""Differentiating a UNet that was loaded for inference, with respect to its inputs.

Its weights are inference tensors, which autograd refuses to save, and the host may stream them
through buffers that it reuses, so a saved alias would give a wrong gradient with no error. Here no
weight is ever saved but as a copy, and those of linear and convolution layers not at all.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from comfy.ldm.modules.attention import CrossAttention
from torch import Tensor, nn
from torch._ops import OpOverload, OpOverloadPacket
from torch.autograd.graph import saved_tensors_hooks
from torch.overrides import TorchFunctionMode

from ....frap_core.errors import FrapError
from . import attention
from .affine import AFFINE, Visit

LOSS_SCALE = 64.0
"""Keeps small gradients from vanishing in fp16. A power of two changes nothing else."""
FREE = frozenset({"__get__", "is_inference", "size", "dim", "numel", "__len__"})
"""Questions about a tensor, which make up most of a pass's operations and need no care."""


def _tracked(value: Any) -> bool:
    return (
        isinstance(value, Tensor)
        and value.requires_grad
        and not value.is_inference()
        and not isinstance(value, nn.Parameter)
    )


def _tensors(args: Any) -> Iterator[Tensor]:
    for arg in args:
        if isinstance(arg, Tensor):
            yield arg
        elif type(arg) in (list, tuple):
            yield from _tensors(arg)


def _own_copy(value: Any) -> Any:
    """What autograd may safely keep of an argument."""
    if type(value) in (list, tuple):
        return type(value)(map(_own_copy, value))
    return value.detach().clone() if isinstance(value, Tensor) and not _tracked(value) else value


def _foreign(func: Any) -> bool:
    """Whether another library registered this operation."""
    return isinstance(func, OpOverload | OpOverloadPacket) and not str(func).startswith("aten.")


class Tracking(TorchFunctionMode):
    """Builds a graph for what depends on a tracked tensor, and runs the rest as inference."""

    def __init__(self) -> None:
        super().__init__()
        self.on = True
        self.attending = False
        """Whether an attention layer is between its projections and its output."""
        self._visit: Visit | None = None

    def stop(self) -> None:
        """Let the rest of the pass run without a graph."""
        self.on = False

    def attend(self, q: Tensor, k: Tensor, v: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """This pass's attention back end."""
        tracked = self.on and any(map(_tracked, (q, k, v)))
        return attention.attend(q, k, v, *args, tracked=tracked, **kwargs)

    def layer_starts(self, layer: nn.Module, args: tuple[Any, ...]) -> None:
        visited = self.on and len(args) == 1 and _tracked(args[0])
        self._visit = Visit(layer, args[0]) if visited else None

    def layer_ends(self, layer: nn.Module, args: Any, output: Tensor) -> None:
        visit, self._visit = self._visit, None
        if visit and not _tracked(output):
            raise FrapError(
                f"This model's {type(layer).__name__} layers run a kernel that has no gradient. "
                f"Use the fast preset without FRAP Divide & Bind, or load an unquantised model "
                f"without --fast."
            )

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if (name := func.__name__) in FREE:
            # A quantised layer would take its path for training, which saves the weight.
            asked = name == "__get__" and func.__self__ is Tensor.requires_grad
            return False if asked and (self._visit or not self.on) else func(*args, **kwargs)
        if not self.on:
            with torch.inference_mode():
                return func(*args, **kwargs)
        if (self.attending and _foreign(func)) or (self._visit and _tracked(kwargs.get("out"))):
            # Flash's and Comfy Kitchen's kernels would fail on the way back, and fp8 layers clamp
            # in place.
            with torch.no_grad():
                return func(*args, **kwargs)
        if self._visit and func in AFFINE and _tracked(x := self._visit.count(args[0])):
            return self._visit.apply(x, lambda: func(*args, **kwargs))
        tensors = list(_tensors((*args, *kwargs.values())))
        in_place = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
        written = 1 if in_place else 0
        if any(map(_tracked, tensors)):
            args = (*args[:written], *_own_copy(tuple(args[written:])))
            return func(*args, **{key: _own_copy(value) for key, value in kwargs.items()})
        if any(t.is_inference() for t in _tensors((*args[:written], kwargs.get("out")))):
            with torch.inference_mode():  # the host is filling one of its buffers
                return func(*args, **kwargs)
        with torch.no_grad() if any(t.requires_grad for t in tensors) else nullcontext():
            return func(*args, **kwargs)


class _Bridge:
    """Carries the gradient across one attention layer if its kernel has none, as Sage's has not.

    A patch such as IPAdapter calls the host's default kernel past any override. The layer then
    keeps its result and takes plain attention's gradient, so what the patch adds is held fixed.
    """

    def __init__(self, attn: CrossAttention, mode: Tracking, scope: ExitStack) -> None:
        self._attn, self._mode = attn, mode
        self._made: dict[str, Tensor] = {}
        for name in "qkv":
            projection = getattr(attn, f"to_{name}")
            scope.enter_context(projection.register_forward_hook(partial(self._projected, name)))
        scope.enter_context(attn.to_out.register_forward_pre_hook(self._attended))

    def _projected(self, name: str, module: nn.Module, args: Any, output: Tensor) -> None:
        self._made.setdefault(name, output)
        self._mode.attending = name == "v"

    def _attended(self, module: nn.Module, args: tuple[Tensor]) -> Tensor | None:
        made, self._made, self._mode.attending = self._made, {}, False
        if _tracked(args[0]) or not any(map(_tracked, made.values())) or not self._mode.on:
            return None
        heads, precision = self._attn.heads, self._attn.attn_precision
        plain = self._mode.attend(made["q"], made["k"], made["v"], heads, attn_precision=precision)
        return _WithGradientOf.apply(plain, lambda: args[0].clone())


class _WithGradientOf(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, stand_in: Tensor, value: Any) -> Tensor:
        return value()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None


def _attend(mode: Tracking, override: Any, backend: Any, *args: Any, **kwargs: Any) -> Tensor:
    """Attention that can be differentiated, under any other patch's override."""
    attend = partial(override, mode.attend) if override else mode.attend
    return attend(*args, **kwargs)


@contextmanager
def tracking(unet: nn.Module, options: dict[str, Any]) -> Iterator[Tracking]:
    """Track the pass that runs with these transformer options, which must be its own copy."""
    slot = "optimized_attention_override"
    mode = Tracking()
    options[slot] = partial(_attend, mode, options.get(slot))
    with ExitStack() as scope:
        scope.enter_context(torch.inference_mode(False))
        scope.enter_context(torch.enable_grad())
        for module in unet.modules():
            if isinstance(module, CrossAttention):
                _Bridge(module, mode, scope)
            elif hasattr(module, "in_features") or isinstance(module, nn.Conv2d):
                scope.enter_context(module.register_forward_pre_hook(mode.layer_starts))
                scope.enter_context(module.register_forward_hook(mode.layer_ends, prepend=True))
        # ControlNet, FreeU and other patches write over activations.
        scope.enter_context(saved_tensors_hooks(lambda t: t.detach().clone(), lambda t: t))
        yield scope.enter_context(mode)


@torch.inference_mode(False)
def leaf(value: Tensor) -> Tensor:
    """A tracked fp32 copy."""
    return value.detach().to(torch.float32, copy=True).requires_grad_()


@torch.inference_mode(False)
@torch.enable_grad()
def gradient(loss: Tensor, of: Tensor) -> Tensor:
    """Each image's own gradient. It runs on this thread, where the host streams its weights."""
    with torch.autograd.set_multithreading_enabled(False):
        return torch.autograd.grad(loss.sum() * LOSS_SCALE, of)[0] / LOSS_SCALE
