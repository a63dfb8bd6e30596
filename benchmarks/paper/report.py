"""Write a run's tables and contact sheet."""

from __future__ import annotations

import csv
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dev.sheet import contact_sheet

from .store import Job

Record = Mapping[str, Any]

COLUMNS = {  # a record's key: its heading and its decimals
    "text_text": ("Text-Text", 3),
    "full_prompt": ("Full-Prompt", 3),
    "minimum_object": ("Minimum Object", 3),
    "question_answering": ("Questions", 3),
    "clip_iqa": ("CLIP-IQA", 3),
    "clip_iqa_real": ("CLIP-IQA-Real", 3),
    "unet_calls": ("UNet calls", 1),
    "unet_samples": ("UNet samples", 1),
    "seconds": ("Latency (s)", 2),
}
SHEET_ROWS = 24
SHEET_CELL = 256


class Estimate(NamedTuple):
    """A mean and its standard error, or None where there is too little to tell."""

    mean: float | None
    error: float | None

    def show(self, decimals: int) -> str:
        return " ± ".join(f"{value:.{decimals}f}" for value in self if value is not None) or "n/a"


def estimate(records: Iterable[Record], key: str) -> Estimate:
    """The prompts are fixed and share each seed's noise, so a seed is one independent sample."""
    by_seed = defaultdict(list)
    for record in records:
        if key in record:
            by_seed[record["seed"]].append(record[key])
    means = [statistics.fmean(values) for values in by_seed.values()]
    return Estimate(
        statistics.fmean(means) if means else None,
        statistics.stdev(means) / math.sqrt(len(means)) if len(means) > 1 else None,
    )


def write_tables(folder: Path, jobs: Sequence[Job], caption: str) -> str:
    """Write pictures.csv, table.csv and table.md, and return the last."""
    by_method = defaultdict(list)
    for job in jobs:
        file = job.picture_file.relative_to(folder).as_posix()
        by_method[job.method].append(
            {"method": job.method, "seed": job.seed, "file": file} | job.record()
        )
    fields = ["method", "prompt", "seed", *COLUMNS, "caption", "file"]
    each = ([r.get(field) for field in fields] for group in by_method.values() for r in group)
    _write_csv(folder / "pictures.csv", fields, each)

    table = {name: [estimate(group, key) for key in COLUMNS] for name, group in by_method.items()}
    header = ["method", "pictures", *(key + suffix for key in COLUMNS for suffix in ("", "_se"))]
    rows = ([m, len(by_method[m]), *(v for cell in row for v in cell)] for m, row in table.items())
    _write_csv(folder / "table.csv", header, rows)

    text = f"{_markdown(table)}\n\n{caption}\n"
    (folder / "table.md").write_text(text, encoding="utf-8")
    return text


def write_sheet(folder: Path, jobs: Sequence[Job]) -> None:
    """A column a method, for the first jobs in order. Nothing is picked by its score."""
    rows = defaultdict(list)
    for job in jobs:
        rows[f"{job.prompt} (seed {job.seed})"].append(job)
    shown = list(rows.items())[:SHEET_ROWS]
    names = [job.method for job in shown[0][1]]
    pictures = [(label, [job.picture() for job in row]) for label, row in shown]
    contact_sheet(names, pictures, SHEET_CELL).save(folder / "contact_sheet.png")


def _markdown(table: Mapping[str, Sequence[Estimate]]) -> str:
    headings, decimals = zip(*COLUMNS.values(), strict=True)
    lines = [["Method", *headings], ["---", *["---:"] * len(headings)]]
    lines += [[method, *map(Estimate.show, row, decimals)] for method, row in table.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _write_csv(file: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with file.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([header, *rows])
