"""Linear and convolution layers that are asked for their weight again on the way back."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from comfy.quant_ops import QuantizedTensor
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_input
from torch.overrides import TorchFunctionMode

AFFINE = (functional.linear, functional.conv2d)


class Visit:
    """One call of a layer. With a LoRA beside it, it makes several affine operations."""

    def __init__(self, layer: nn.Module, x: Tensor) -> None:
        self._layer, self._input = layer, x
        self._operations = 0

    def count(self, x: Tensor) -> Tensor:
        """Note an affine operation on `x`, and return the tensor that takes its gradient: a layer
        that rounds its input to fp8 is differentiated as if it did not."""
        self._operations += 1
        scaled = getattr(self._layer, "pre_quant_scale", None) is not None
        return self._input.reshape(x.shape) if isinstance(x, QuantizedTensor) and not scaled else x

    def apply(self, x: Tensor, run: Callable[[], Tensor]) -> Tensor:
        """The result of the operation last counted, tracked as a function of `x`."""
        place = self._layer, self._input.shape, self._input.dtype, self._operations
        return _Affine.apply(x, place, run)


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, place: Any, run: Callable[[], Tensor]) -> Tensor:
        ctx.place = place
        return run().detach()  # a view could not be written over by a patch

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None, None]:
        layer, shape, dtype, number = ctx.place
        blank = gradient.new_empty(shape, dtype=dtype)
        with torch.inference_mode(), _Transposing(number, gradient) as transposing:
            layer(blank)
        return transposing.result, None, None


class _Transposing(TorchFunctionMode):
    """While a layer runs again, swaps its nth affine operation for that operation's transpose."""

    def __init__(self, number: int, gradient: Tensor) -> None:
        super().__init__()
        self._left, self._gradient = number, gradient
        self.result: Tensor

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._left -= func in AFFINE
        if func not in AFFINE or self._left:
            return func(*args, **(kwargs or {}))
        options = {name: value for name, value in (kwargs or {}).items() if name != "bias"}
        x, weight = args[:2]
        if isinstance(weight, QuantizedTensor):
            weight = weight.dequantize().to(self._gradient.dtype)
        with torch.inference_mode(False), torch.no_grad():
            if func is functional.linear:
                self.result = self._gradient @ weight
            else:
                self.result = conv2d_input(x.shape, weight, self._gradient, *args[3:], **options)
        return torch.empty_like(self._gradient)
