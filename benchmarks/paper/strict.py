"""The strict count on GenEval's prompts: a picture fails if anything that was asked for is
missing, appears too often, or has the wrong colour."""

from __future__ import annotations

import json
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image

from .judges import Answerer, Box, Detector
from .prompts import Question

METADATA = Path(__file__).parents[1] / "data" / "geneval_metadata.jsonl"
HARD_TAGS = ("two_object", "counting", "color_attr")
TAGS = ("single_object", "colors", *HARD_TAGS)
"""All but "position", which the count does not judge."""
COCO_NAMES = {"computer mouse": "mouse", "computer keyboard": "keyboard", "tv remote": "remote"}


@dataclass(frozen=True)
class Wanted:
    name: str
    count: int = 1
    colour: str | None = None

    @property
    def label(self) -> str:
        """The detector's name for it."""
        return COCO_NAMES.get(self.name, self.name)


def read_geneval(tags: Sequence[str] = TAGS) -> dict[str, list[Wanted]]:
    """What each prompt asks for, in a fixed shuffle, so that any first part is a fair sample."""
    records = [json.loads(line) for line in METADATA.read_text(encoding="utf-8").splitlines()]
    random.Random(0).shuffle(records)
    return {
        record["prompt"]: [
            Wanted(item["class"], item["count"], item.get("color")) for item in record["include"]
        ]
        for record in records
        if record["tag"] in tags
    }


def faults(
    wanted: Sequence[Wanted],
    found: Mapping[str, Sequence[Box]],
    has_colour: Callable[[Wanted, Box], bool],
) -> dict[str, int]:
    """0 or 100 for each kind of fault, so that a mean is a percentage."""
    boxes = [(thing, found.get(thing.label, ())) for thing in wanted]
    kinds = {
        "missing": any(len(own) < thing.count for thing, own in boxes),
        "too_many": any(len(own) > thing.count for thing, own in boxes),
        "wrong_colour": any(
            not has_colour(thing, box)
            for thing, own in boxes
            if thing.colour
            for box in own[: thing.count]
        ),
    }
    return {name: 100 * bad for name, bad in {"fails": any(kinds.values()), **kinds}.items()}


class StrictScorer(torch.nn.Module):
    """The detector finds and counts the objects, and the answerer names each box's colour."""

    def __init__(self, detector: str, answerer: str) -> None:
        super().__init__()
        self.names = [detector, answerer]
        self.detector, self.answerer = Detector(detector), Answerer(answerer)

    @torch.inference_mode()
    def forward(
        self, pictures: Sequence[Image], prompt: str, wanted: Sequence[Wanted]
    ) -> list[dict[str, Any]]:
        return [self._judge(picture, wanted) for picture in pictures]

    def colour_of(self, picture: Image, name: str, box: Box) -> str:
        return self.answerer([picture.crop(box)], f"What color is the {name}?")[0]

    def _judge(self, picture: Image, wanted: Sequence[Wanted]) -> dict[str, Any]:
        found, answers = self.detector(picture), {}

        def has_colour(thing: Wanted, box: Box) -> bool:
            answers[thing.name] = self.colour_of(picture, thing.name, box)
            return Question("", thing.colour or "").accepts(answers[thing.name])

        return faults(wanted, found, has_colour) | {"found": found, "answers": answers}
