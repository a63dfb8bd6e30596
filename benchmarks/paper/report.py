"""Write a run's tables and contact sheet."""

from __future__ import annotations

import csv
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.table import markdown
from dev.sheet import contact_sheet

from .store import Job

Record = Mapping[str, Any]
Columns = Mapping[str, tuple[str, int]]
"""For a record's key: its heading and its decimals."""

COSTS = {
    "unet_calls": ("Model calls", 1),
    "unet_samples": ("Model samples", 1),
    "seconds": ("Latency (s)", 2),
}
STRICT_COLUMNS = {
    "fails": ("Fails (%)", 1),
    "change": ("Change from plain", 1),
    "missing": ("Missing", 1),
    "too_many": ("Too many", 1),
    "wrong_colour": ("Wrong colour", 1),
    **COSTS,
}
PAPERS_COLUMNS = {
    "text_text": ("Text-Text", 3),
    "full_prompt": ("Full-Prompt", 3),
    "minimum_object": ("Minimum Object", 3),
    "question_answering": ("Questions", 3),
    "clip_iqa": ("CLIP-IQA", 3),
    "clip_iqa_real": ("CLIP-IQA-Real", 3),
    **COSTS,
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


def write_tables(folder: Path, jobs: Sequence[Job], columns: Columns, caption: str) -> str:
    """Write pictures.csv, table.csv and table.md, and return the last."""
    by_method = defaultdict(list)
    for job in jobs:
        file = job.picture_file.relative_to(folder).as_posix()
        by_method[job.method].append(
            {"method": job.method, "seed": job.seed, "file": file} | job.record()
        )
    if "change" in columns:
        _add_changes(by_method)
    fields = ["method", "prompt", "seed", *columns, "caption", "file"]
    each = ([r.get(field) for field in fields] for group in by_method.values() for r in group)
    _write_csv(folder / "pictures.csv", fields, each)

    table = {name: [estimate(group, key) for key in columns] for name, group in by_method.items()}
    header = ["method", "pictures", *(key + suffix for key in columns for suffix in ("", "_se"))]
    rows = ([m, len(by_method[m]), *(v for cell in row for v in cell)] for m, row in table.items())
    _write_csv(folder / "table.csv", header, rows)

    text = f"{_markdown(table, columns)}\n\n{caption}\n"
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


def _add_changes(by_method: Mapping[str, list[dict[str, Any]]]) -> None:
    """Each picture's failure less plain's on the same prompt and seed. Pairs lower the error."""
    plain = {(r["prompt"], r["seed"]): r["fails"] for r in by_method.get("plain", ())}
    for method, records in by_method.items():
        for record in records if plain and method != "plain" else ():
            record["change"] = record["fails"] - plain[record["prompt"], record["seed"]]


def _markdown(table: Mapping[str, Sequence[Estimate]], columns: Columns) -> str:
    rows = (
        {"method": method}
        | {key: cell.show(columns[key][1]) for key, cell in zip(columns, row, strict=True)}
        for method, row in table.items()
    )
    headings = {key: (heading, "{}") for key, (heading, _) in columns.items()}
    return markdown(rows, {"method": ("Method", "{}")} | headings)


def _write_csv(file: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with file.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([header, *rows])
