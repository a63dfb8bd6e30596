"""How often the strict count's judge agrees with COCO's annotators, on real photographs."""

from __future__ import annotations

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from tqdm import tqdm

from benchmarks.table import markdown
from dev.checkpoints import existing_file

from .judges import ANSWERER, DETECTOR
from .prompts import COLOURS, Question
from .strict import METADATA, StrictScorer

LABELS = METADATA.with_name("coco_colours.json")
"""The colours of some of val2017's objects, by annotation."""
LEAST_SHARE = 0.01
MOST_OBJECTS = 4
"""GenEval asks for up to four of a thing, as the picture's subject."""

Annotation = Mapping[str, Any]


def is_subject(things: Sequence[Annotation], picture: Image.Image) -> bool:
    least = LEAST_SHARE * picture.width * picture.height
    large = all(thing["area"] >= least and not thing["iscrowd"] for thing in things)
    return large and len(things) <= MOST_OBJECTS


def checks(
    scorer: StrictScorer,
    picture: Image.Image,
    labelled: Mapping[str, Sequence[Annotation]],
    colours: Mapping[str, str],
) -> Iterator[tuple[str, bool]]:
    """(check, whether the judge got it right). `labelled` has each class, present or not."""
    found = scorer.detector(picture)
    for name, things in labelled.items():
        count = len(found.get(name, ()))
        if not things:
            yield "An absent class is not found", count == 0
        elif is_subject(things, picture):
            yield "A present class is found", count > 0
            yield f"The count of {'one' if len(things) == 1 else '2 to 4'}", count == len(things)
        for thing in things:
            if colour := colours.get(str(thing["id"])):
                x, y, width, height = map(round, thing["bbox"])
                said = scorer.colour_of(picture, name, (x, y, x + width, y + height))
                yield "The colour is accepted", Question("", colour).accepts(said)
                others = COLOURS - {colour}
                yield "No other colour is", not any(Question("", c).accepts(said) for c in others)


@torch.inference_mode()
def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.paper.check_judge", description=__doc__)
    parser.add_argument("annotations", type=existing_file, help="COCO's instances_val2017.json")
    parser.add_argument("photographs", type=Path, help="a folder with some of its photographs")
    parser.add_argument("--detector", default=DETECTOR)
    parser.add_argument("--answerer", default=ANSWERER)
    options = parser.parse_args(arguments)
    coco, colours = (json.loads(file.read_bytes()) for file in (options.annotations, LABELS))
    images = [i for i in coco["images"] if (options.photographs / i["file_name"]).is_file()]
    if not images:
        parser.error(f"{options.photographs} holds none of that file's photographs")
    things = defaultdict(list)
    for thing in coco["annotations"]:
        things[thing["image_id"], thing["category_id"]].append(thing)

    scorer, tally = StrictScorer(options.detector, options.answerer), Counter[tuple[str, bool]]()
    for image in tqdm(images, "Judging"):
        picture = Image.open(options.photographs / image["file_name"]).convert("RGB")
        labelled = {kind["name"]: things[image["id"], kind["id"]] for kind in coco["categories"]}
        tally.update(checks(scorer, picture, labelled, colours))
    rows = [
        {"check": name, "right": tally[name, True], "of": tally[name, True] + tally[name, False]}
        for name in sorted({name for name, _ in tally})
    ]
    print(markdown(rows, {key: (key.capitalize(), "{}") for key in rows[0]}))
    print(f"\nOn {len(images)} photographs.")


if __name__ == "__main__":
    main()
