"""The parts of a record, as plain JSON. docs/traces.md lists their keys."""

from __future__ import annotations

import uuid
from pathlib import Path
from typing import Any

import folder_paths
import torch
from PIL import Image
from torch import Tensor

from ....frap_core.layout import Layout
from ....frap_core.prompt import Reading, Span
from ....frap_core.trace import Choice, History


def reading_part(reading: Reading, typed: str) -> dict[str, Any]:
    """`typed` is the objects input that gave the reading."""
    repeated = {s.ref.rpartition("#")[0].casefold() for s in reading.spans if s.ref}
    return {
        "typed": typed,
        "spans": [_span(span, repeated) for span in reading.spans],
        "names": reading.names,
        "objects": _objects(reading.layout),
        "notes": reading.notes,
        "skipped": reading.skipped,
    }


def choice_part(choice: Choice) -> dict[str, Any]:
    """Also writes the previews into the host's temporary folder."""
    losses = torch.tensor(choice.losses)
    return {
        "chosen": choice.chosen.tolist(),
        "tried": losses.shape[1],
        "losses": [[x if abs(x) < torch.inf else None for x in row] for row in losses.tolist()],
        "previews": _save_previews(choice) if choice.previews.size else None,
    }


def step_part(layout: Layout, step: int, presence: Tensor, weights: Tensor) -> dict[str, Any]:
    """From `presence` (image, object) and `weights` (image, position)."""
    return {
        "step": step,
        "objects": _objects(layout),
        "presence": presence.nan_to_num().tolist(),
        "weights": [
            [sum(row[p] for p in word.positions) / len(word.positions) for word in layout.words]
            for row in weights.nan_to_num().tolist()
        ],
    }


def last_step_part(history: History) -> dict[str, Any]:
    last = torch.tensor(history.presence[-1]), torch.tensor(history.weights[-1])
    return step_part(history.layout, int(history.step[-1]), *last)


def _span(span: Span, repeated: set[str]) -> dict[str, Any]:
    part = {"text": span.text, "ref": span.ref, "role": span.role, "objects": span.subjects}
    if span.ref:  # without a number, a modifier would be the occurrence nearest to its noun
        number = "#1" if span.ref.casefold() in repeated else ""
        part["as_modifier"] = span.ref.replace(" ", "_") + number
    return part


def _objects(layout: Layout) -> list[dict[str, Any]]:
    return [
        {
            "noun": subject.noun.text,
            "modifiers": [word.text for word in subject.modifiers],
            "role": subject.role,
            "owner": subject.owner,
            "number": subject.number,
            "push": subject.push,
        }
        for subject in layout.subjects
    ]


def _save_previews(choice: Choice) -> dict[str, Any]:
    """One picture, with a row for each image and a column for each candidate."""
    images, count, height, width, _ = choice.previews.shape
    grid = choice.previews.swapaxes(1, 2).reshape(images * height, count * width, 3)
    path = Path(folder_paths.get_temp_directory(), f"frap_{uuid.uuid4().hex}.png")
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(grid).save(path)
    return {"filename": path.name, "width": width, "height": height}
