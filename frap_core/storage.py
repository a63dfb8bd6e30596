"""A trace as a safetensors file: its arrays as tensors, and the rest as JSON in the metadata."""

from __future__ import annotations

import json
import re
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialise

from .errors import FrapError
from .layout import Layout, Object, Word
from .trace import Choice, History, Trace

FORMAT = "frap-trace"
VERSION = 1
"""Raise it when an older reader could not read the file, and keep reading the earlier ones."""

_UNFIT = re.compile(r'[<>:"|?*\x00-\x1f]')


def save(trace: Trace, folder: Path, name: str) -> Path:
    """Write `folder/name_00001.safetensors`, or the first free number. `name` may hold folders."""
    if unfit := _UNFIT.search(name):
        raise FrapError(f"A file name cannot hold {unfit[0]!r}. Take it out of {name!r}.")
    stem, data = name.replace("\\", "/"), _encode(trace)
    try:
        for number in count(1):
            path = folder / f"{stem}_{number:05}.safetensors"
            if "../" in stem or not path.parent.resolve().is_relative_to(folder.resolve()):
                raise FrapError(f'"{name}" is outside the output folder. Use a name like frap/cat.')
            path.parent.mkdir(parents=True, exist_ok=True)
            if _create(path, data):
                break
    except OSError as error:
        raise FrapError(f'The trace could not be saved as "{name}": {error.strerror}.') from error
    return path


def load(path: Path | str) -> Trace:
    """The trace that `save` wrote."""
    foreign = f"{path} is not a FRAP trace, or is damaged. Use a file that FRAP Inspect saved."
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise FrapError(foreign)
            if (version := int(metadata["version"])) > VERSION:
                raise FrapError(
                    f"{path} is a version {version} trace, and this FRAP reads up to version "
                    f"{VERSION}. Update FRAP."
                )
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        return _decode(json.loads(metadata["trace"]), arrays)
    except FrapError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise FrapError(foreign) from error


def _create(path: Path, data: bytes) -> bool:
    """False if the name is taken."""
    try:
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        return False
    return True


def _encode(trace: Trace) -> bytes:
    parts: dict[str, Any] = {f"histories.{i}": part for i, part in enumerate(trace.histories)}
    if trace.choice:
        parts["choice"] = trace.choice
    arrays = {
        f"{prefix}.{name}": np.ascontiguousarray(value)
        for prefix, part in parts.items()
        for name, value in vars(part).items()
        if isinstance(value, np.ndarray)
    }
    rest = {
        "images": trace.images,
        "layout": trace.layout and asdict(trace.layout),
        "histories": [{"method": h.method, "layout": asdict(h.layout)} for h in trace.histories],
        "notes": trace.notes,
        "settings": trace.settings,
    }
    text = json.dumps(rest, default=sorted)
    return serialise(arrays, {"format": FORMAT, "version": str(VERSION), "trace": text})


def _decode(rest: dict[str, Any], arrays: dict[str, Any]) -> Trace:
    def under(prefix: str) -> dict[str, Any]:
        return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

    histories = tuple(
        History(history["method"], _layout(history["layout"]), **under(f"histories.{i}."))
        for i, history in enumerate(rest["histories"])
    )
    choice = Choice(**under("choice.")) if under("choice.") else None
    layout = rest["layout"] and _layout(rest["layout"])
    notes, settings = tuple(rest["notes"]), rest.get("settings", "")
    return Trace(rest["images"], layout, histories, choice, notes, settings)


def _layout(saved: dict[str, Any]) -> Layout:
    def word(saved: dict[str, Any]) -> Word:
        return Word(saved["text"], tuple(saved["positions"]))

    def one(saved: dict[str, Any]) -> Object:
        parts: dict[str, Any] = {
            "noun": word(saved["noun"]),
            "modifiers": tuple(map(word, saved["modifiers"])),
            "sides": tuple(map(tuple, saved.get("sides", ()))),
        }
        return Object(**saved | parts)

    subjects = map(one, saved["subjects"])
    return Layout(
        tuple(saved["tokens"]), tuple(saved["kinds"]), tuple(subjects), frozenset(saved["held"])
    )
