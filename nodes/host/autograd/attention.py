"""Attention that can be differentiated, at the host's precision and in little memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from comfy import model_management
from comfy.ldm.modules.attention import attention_pytorch, get_attn_precision
from torch import Tensor

QUERY_COPIES = 4
"""The probabilities held at one time are as large as this many copies of the queries."""
LEAST_ROWS = 32

Attend = Callable[[Tensor, Tensor, Tensor, slice], Tensor]
"""The output for some queries, given which rows of all the queries they are."""


def has_fused_backward(device: torch.device) -> bool:
    """Elsewhere, as on MPS, PyTorch's attention keeps every probability for the way back."""
    return device.type == "cpu" or (
        device.type == "cuda" and model_management.pytorch_attention_enabled()
    )


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    heads: int,
    mask: Tensor | None = None,
    attn_precision: torch.dtype | None = None,
    *,
    tracked: bool,
    **options: Any,
) -> Tensor:
    """The host's PyTorch attention, which by itself ignores the upcast to fp32 that SD2.x and
    macOS need against black pictures."""
    options.pop("transformer_options", None)  # any override has had its turn
    dtype = get_attn_precision(attn_precision, q.dtype) or q.dtype
    if dtype == q.dtype and has_fused_backward(q.device):
        return attention_pytorch(q, k, v, heads, mask, **options)

    def attend_rows(q: Tensor, k: Tensor, v: Tensor, rows: slice) -> Tensor:
        own = mask
        if own is not None:
            own = own[..., rows, :] if own.shape[-2] > 1 else own
            own = own.to(dtype, copy=True) if own.is_floating_point() else own.clone()
        return attention_pytorch(q, k, v, heads, own, **options)

    width = q.shape[-1] // (1 if options.get("skip_reshape") else heads)
    size = max(LEAST_ROWS, QUERY_COPIES * width * q.shape[-2] // k.shape[-2])
    parts = [slice(start, start + size) for start in range(0, q.shape[-2], size)]
    if tracked:
        return _Recomputed.apply(q, k, v, attend_rows, parts, dtype)
    return _in_parts(q, k, v, attend_rows, parts, dtype)


def _in_parts(
    q: Tensor, k: Tensor, v: Tensor, attend_rows: Attend, parts: list[slice], dtype: torch.dtype
) -> Tensor:
    queries, keys, values = (t.detach().to(dtype) for t in (q, k, v))
    outputs = [attend_rows(queries[..., rows, :], keys, values, rows) for rows in parts]
    return torch.cat(outputs, dim=-2).to(q.dtype)


class _Recomputed(torch.autograd.Function):
    """Keeps only its inputs, and works the probabilities out again a few queries at a time."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, *plan: Any) -> Tensor:
        ctx.save_for_backward(*(t.clone() if t.is_inference() else t for t in (q, k, v)))
        ctx.plan = plan
        return _in_parts(q, k, v, *plan)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        attend_rows, parts, dtype = ctx.plan
        q, k, v = (t.detach().to(dtype).requires_grad_() for t in ctx.saved_tensors)
        for rows in parts:
            with torch.enable_grad():
                output = attend_rows(q[..., rows, :], k, v, rows)
            output.backward(gradient[..., rows, :].to(dtype))
        return q.grad, k.grad, v.grad, None, None, None
