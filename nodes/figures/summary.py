"""A trace in a few lines of text."""

from __future__ import annotations

from collections.abc import Iterator

from ...frap_core.layout import Layout
from ...frap_core.trace import Choice, Trace
from .sheet import history_name


def summary(trace: Trace) -> str:
    lines = [f"Settings: {trace.settings}"] if trace.settings else []
    for image in range(trace.images):
        own = list(_image_lines(trace, image))
        if own and trace.images > 1:
            own = [f"Image {image + 1}", *(f"  {line}" for line in own)]
        lines += own
    lines += [f"Note: {note}" for note in trace.notes]
    return "\n".join(lines) or "FRAP did nothing in this run."


def _image_lines(trace: Trace, image: int) -> Iterator[str]:
    if trace.choice:
        yield _choice_line(trace.choice, image)
    for history in trace.histories:
        first, last = history.step[[0, -1]]
        yield f"{history_name(trace, history)}, presence from step {first} to step {last}:"
        for number, (before, after) in enumerate(history.presence[[0, -1], image].T):
            yield f"  {_object_name(history.layout, number)}: {before:.2f} → {after:.2f}"


def _choice_line(choice: Choice, image: int) -> str:
    winner, losses = choice.chosen[image], choice.losses[image]
    if not len(losses):
        return f"Candidate {winner} was picked."
    return f"Candidate {winner} won, of {len(losses)} tried, with a loss of {losses[winner]:.4g}."


def _object_name(layout: Layout, number: int) -> str:
    subject = layout.subjects[number]
    modifiers = ", ".join(word.text for word in subject.modifiers)
    return f"{subject.noun.text} ({modifiers})" if modifiers else subject.noun.text
