"""What one node's work, such as a sampling run, tells the user."""

from __future__ import annotations

import logging
from typing import Any

from torch import Tensor

from ....frap_core.layout import Layout
from ....frap_core.prompt import Reading
from ....frap_core.trace import Choice, Trace
from . import parts
from .runs import Record, Slot


class Panel:
    """Shows a run on the node `owner`, or else on the node that is sampling.

    Without a server it only keeps the notes and logs them.
    """

    def __init__(self, owner: str | None = None) -> None:
        self._slot = Slot.of_executing_node()
        self._record: Record = {
            "owner": owner,
            "finished": False,
            "notes": (),
            "readings": [],
            "steps": {},
        }

    @classmethod
    def resumed(cls) -> Panel:
        """The executing node's latest panel, or a new one."""
        panel = cls()
        if panel._slot:
            panel._record |= panel._slot.resume()
        return panel

    @property
    def notes(self) -> tuple[str, ...]:
        return self._record["notes"]

    def add_note(self, text: str) -> None:
        if text not in self.notes:
            logging.warning("FRAP: %s", text)
            self._update(notes=(*self.notes, text))

    def show_reading(self, reading: Reading, typed: str) -> None:
        """A positive prompt that this run follows. `typed` is the objects input."""
        for note in reading.notes:
            self.add_note(note)
        self._update(readings=[*self._record["readings"], parts.reading_part(reading, typed)])

    def show_choice(self, choice: Choice) -> None:
        if self._slot:
            self._update(**parts.choice_part(choice))

    def show_step(
        self, prompt: int, layout: Layout, step: int, presence: Tensor, weights: Tensor
    ) -> None:
        """One step of the nth prompt: `presence` (image, object), `weights` (image, position)."""
        if self._slot and self._slot.watched:  # it reads from the device
            part = parts.step_part(layout, step, presence, weights)
            self._update(steps=self._record["steps"] | {str(prompt): part})

    def show_trace(self, trace: Trace) -> None:
        """The run has ended. Of several methods, the first one's last steps stay on show."""
        if trace.choice and "chosen" not in self._record:
            self.show_choice(trace.choice)
        alike = (h for h in trace.histories if h.method == trace.histories[0].method)
        self.finish(
            steps={str(prompt): parts.last_step_part(h) for prompt, h in enumerate(alike)},
            notes=tuple(dict.fromkeys((*self.notes, *trace.notes))),
            settings=trace.settings,
        )

    def finish(self, **details: Any) -> None:
        self._update(finished=True, **details)

    def _update(self, **changes: Any) -> None:
        self._record |= changes
        if self._slot:
            self._slot.write(self._record)
