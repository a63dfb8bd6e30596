"""What a node shows once it has run, and what it leaves among the run's outputs, as its `ui`."""

from __future__ import annotations

from typing import Any

from ..frap_core.prompt import Reading
from ..frap_core.trace import Trace
from .host.page.panel import Panel

Ui = dict[str, list[Any]]
"""Lists of texts and numbers: the host would count a dict among the run's pictures."""


def of_reading(reading: Reading, typed: str) -> Ui:
    """`typed` is the objects input."""
    panel = Panel.resumed()
    panel.show_reading(reading, typed)
    panel.finish()
    return {"frap_notes": list(reading.notes)}


def of_trace(trace: Trace) -> Ui:
    Panel.resumed().show_trace(trace)
    chosen = trace.choice.chosen.tolist() if trace.choice else []
    return {"frap_notes": list(trace.notes), "frap_chosen": chosen}
