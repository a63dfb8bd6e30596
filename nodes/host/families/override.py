"""Stepping into the attention calls of chosen layers, in front of the user's own backend."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

SLOT = "optimized_attention_override"
Name = TypeVar("Name")


@dataclass(frozen=True)
class AttentionCall:
    """One call of the host's attention. Its tensors are (batch, head, token, channel)."""

    backend: Callable[..., Tensor]
    """The host's function."""
    onward: Callable[..., Tensor]
    """That function, behind any other pack's override."""
    q: Tensor
    k: Tensor
    v: Tensor
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def run(self, attend: Callable[..., Tensor], **tensors: Tensor) -> Tensor:
        """With some tensors changed. -> (batch, token, head, channel)."""
        call, heads = replace(self, **tensors), self.q.shape[1]  # type: ignore[arg-type]
        kwargs = self.kwargs | {"skip_reshape": True, "skip_output_reshape": False}
        output = attend(call.q, call.k, call.v, heads, *self.args, **kwargs)
        return output.unflatten(-1, (heads, -1))

    def as_asked(self, output: Tensor) -> Tensor:
        """`run`'s result in the shape that the model expects."""
        by_head = self.kwargs.get("skip_output_reshape")
        return output.transpose(1, 2) if by_head else output.flatten(2)


@contextmanager
def overriding(
    options: dict[str, Any],
    layers: Mapping[nn.Module, Name],
    handle: Callable[[Name, AttentionCall], Tensor | None],
) -> Iterator[None]:
    """Give `handle` each call made inside one of `layers`. Where it returns None, the call goes on
    untouched. The slot holds one override, so the one that is there is called in turn."""
    earlier = options.get(SLOT)
    running: list[Name] = []

    @torch.compiler.disable
    def attend(backend: Any, q: Tensor, k: Tensor, v: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        onward = partial(earlier, backend) if earlier else backend
        if running:
            others = dict(kwargs)
            heads = args[0] if args else others.pop("heads")
            tensors = (q, k, v) if kwargs.get("skip_reshape") else _by_head(heads, q, k, v)
            call = AttentionCall(backend, onward, *tensors, args[1:], others)
            if (output := handle(running[-1], call)) is not None:
                return call.as_asked(output)
        return onward(q, k, v, *args, **kwargs)

    options[SLOT] = attend
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(
                layer.register_forward_pre_hook(lambda m, _: running.append(layers[m]))
            )
            hooks.enter_context(layer.register_forward_hook(lambda *_: running.clear()))
        yield


def _by_head(heads: int, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    width = q.shape[-1] // heads
    q, k, v = (t.reshape(*t.shape[:2], -1, width).transpose(1, 2) for t in (q, k, v))
    return q, k, v
