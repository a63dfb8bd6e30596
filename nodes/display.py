"""What a node shows once it has run: the events that js/panel.js draws, as the node's `ui`."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from ..frap_core.prompt import Reading
from ..frap_core.trace import Trace
from .host.page.notes import note_events, send_live, step_event

Ui = dict[str, list[str]]


def of_reading(reading: Reading, typed: str) -> Ui:
    """`typed` is the objects input, by which the page tells that a reading is out of date."""
    spans = [{"text": span.text, "ref": span.ref} for span in reading.spans]
    event = {"kind": "reading", "spans": spans, "objects": reading.objects, "typed": typed}
    return _ui(reading.notes, [event])


def of_trace(trace: Trace) -> Ui:
    """The choice of noise, and the first method's last step for each prompt."""
    events = []
    if choice := trace.choice:
        events.append(
            {
                "kind": "choice",
                "of": choice.losses.shape[1],
                "chosen": choice.chosen.tolist(),
                "losses": [[f"{loss:.4g}" for loss in row] for row in choice.losses],
            }
        )
    alike = (h for h in trace.histories if h.method == trace.histories[0].method)
    for prompt, history in enumerate(alike):
        last = torch.tensor(history.presence[-1]), torch.tensor(history.weights[-1])
        events.append(step_event(prompt, history.layout, int(history.step[-1]), *last))
    return _ui(trace.notes, events)


def of_inspection(notes: Iterable[str], saved: Path | None) -> Ui:
    return _ui(notes, [{"kind": "saved", "file": saved.as_posix()}] if saved else [])


def _ui(notes: Iterable[str], events: list[dict[str, Any]]) -> Ui:
    """As JSON text, because the host would count a dict among the run's pictures."""
    send_live(dict)  # an empty event tells the page which of its tabs this output is for
    return {"frap": [json.dumps(event) for event in (*events, *note_events(notes))]}
