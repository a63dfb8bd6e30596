"""What one sampling run tells the user."""

from __future__ import annotations

from torch import Tensor

from ....frap_core.layout import Layout
from ....frap_core.prompt import Reading
from ....frap_core.trace import Choice, Trace
from .notes import Notes, send_live, step_event


class Panel:
    """Shows a run on the node `owner`, or else on the node that is sampling."""

    def __init__(self, owner: str | None = None) -> None:
        self._owner = owner
        self._notes = Notes()

    @property
    def notes(self) -> tuple[str, ...]:
        return self._notes.texts

    def add_note(self, text: str) -> None:
        self._notes.add(text)

    def show_reading(self, reading: Reading, typed: str) -> None:
        """A positive prompt that this run follows. `typed` is the objects input."""
        for note in reading.notes:
            self.add_note(note)

    def show_choice(self, choice: Choice) -> None:
        count = choice.losses.shape[1]
        send_live(lambda: {"kind": "choice", "of": count, "chosen": choice.chosen.tolist()})

    def show_step(
        self, prompt: int, layout: Layout, step: int, presence: Tensor, weights: Tensor
    ) -> None:
        """One step of the nth prompt: `presence` (image, object), `weights` (image, position)."""
        send_live(lambda: step_event(prompt, layout, step, presence, weights))

    def show_trace(self, trace: Trace) -> None:
        """The run has ended."""
