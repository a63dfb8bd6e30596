"""Lay pictures out in a labelled grid."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

GAP = 8
FONT_SIZE = 16
LINE = FONT_SIZE + 4


def contact_sheet(
    columns: Sequence[str], rows: Sequence[tuple[str, Sequence[Image.Image]]], cell_width: int
) -> Image.Image:
    """Column names on top, then each row's label over its pictures, `cell_width` pixels wide."""
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), FONT_SIZE)
    first = rows[0][1][0]
    cell = (cell_width, round(first.height * cell_width / first.width))
    lefts = [GAP + i * (cell_width + GAP) for i in range(len(columns))]
    width = lefts[-1] + cell_width + GAP
    labels = [_wrap(label, width) for label, _ in rows]
    heights = [len(lines) * LINE + cell[1] + GAP for lines in labels]
    top = LINE + 2 * GAP
    sheet = Image.new("RGB", (width, top + sum(heights)), "white")
    pen = ImageDraw.Draw(sheet)
    for left, name in zip(lefts, columns, strict=True):
        pen.text((left + cell_width / 2, GAP), name, "black", font, anchor="ma")
    for lines, height, (_, pictures) in zip(labels, heights, rows, strict=True):
        for i, line in enumerate(lines):
            pen.text((GAP, top + i * LINE), line, "#444", font)
        for left, picture in zip(lefts, pictures, strict=True):
            sheet.paste(picture.resize(cell), (left, top + len(lines) * LINE))
        top += height
    return sheet


def _wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, int(width / (0.6 * FONT_SIZE)), max_lines=3, placeholder=" …")
