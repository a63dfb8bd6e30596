"""Figures as a Markdown table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any


def markdown(rows: Iterable[Mapping[str, Any]], columns: Mapping[str, tuple[str, str]]) -> str:
    """`columns` gives each key's heading and format. A figure that a row lacks is left blank."""
    lines = [[heading for heading, _ in columns.values()], ["---"] * len(columns)]
    for row in rows:
        cells = ((row.get(key), form) for key, (_, form) in columns.items())
        lines.append(["" if value is None else form.format(value) for value, form in cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
