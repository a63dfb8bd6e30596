"""Turning a click on the page into a line of the `objects` input."""

from __future__ import annotations

import re
from collections.abc import Callable

from ....frap_core.prompt import Reading


def with_line(objects: str, line: str, read: Callable[[str], Reading]) -> str:
    """`objects` and `line`, less the edits of the same kind that no longer change the reading.

    So a second click takes the first one's line away, in place of adding its opposite.
    """
    lines = [*filter(str.strip, objects.splitlines()), line]
    wanted = read("\n".join(lines)).layout.subjects
    for index in [i for i, other in enumerate(lines) if _kind(other) == _kind(line)]:
        fewer = [*lines[:index], "", *lines[index + 1 :]]
        if read("\n".join(fewer)).layout.subjects == wanted:
            lines = fewer
    return "\n".join(filter(None, lines))


def _kind(line: str) -> str | None:
    """An edit without its sign, its push's size or its role's name."""
    edit = re.fullmatch(r"[+-](.*)", line.strip())
    return edit and re.sub(r"(?<=\*)[\d.]+|(?<=\[)(independent|belongs|scene)(?=\])", "", edit[1])
