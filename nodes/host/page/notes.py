"""Notes and steps from code that has no `Panel` of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor

from ....frap_core.layout import Layout
from ....frap_core.objective import Measurement
from .panel import Panel


def send_live(build: Callable[[], dict[str, Any]]) -> None:
    """The choice of noise shows when the node ends."""


class Notes:
    """One node's notes, each said once."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts: tuple[str, ...] = ()
        for text in texts:
            self.add(text)

    def add(self, text: str) -> None:
        if text not in self.texts:
            self.texts += (text,)
            Panel.resumed().add_note(text)


def send_step(
    prompt: int, layout: Layout, step: int, measured: Measurement, weights: Tensor
) -> None:
    Panel.resumed().show_step(prompt, layout, step, measured.presence, weights)
