"""A run's folder: each picture and its record, written so that an interruption loses nothing."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from frap_core.errors import FrapError


@dataclass(frozen=True)
class Job:
    """One picture. It is finished once its record exists."""

    folder: Path
    method: str
    prompt: str
    seed: int

    @property
    def picture_file(self) -> Path:
        """Named after the prompt's hash, so a prompt file can be edited between runs."""
        key = hashlib.sha256(self.prompt.encode()).hexdigest()[:16]
        return self.folder / "pictures" / self.method / f"{key}_{self.seed}.png"

    @property
    def record_file(self) -> Path:
        return self.picture_file.with_suffix(".json")

    def picture(self) -> Image.Image:
        with Image.open(self.picture_file) as file:
            return file.convert("RGB")

    def record(self) -> dict[str, Any]:
        return json.loads(self.record_file.read_bytes())

    def finished(self) -> bool:
        return self.record_file.exists() and self.picture_file.exists()

    def finish(self, picture: Image.Image, costs: dict[str, float]) -> None:
        self.picture_file.parent.mkdir(parents=True, exist_ok=True)
        self.record_file.unlink(missing_ok=True)
        picture.save(self.picture_file)
        _write(self.record_file, {"prompt": self.prompt, **costs})

    def add(self, scores: dict[str, Any]) -> None:
        _write(self.record_file, self.record() | scores)


def claim(folder: Path, settings: dict[str, Any]) -> None:
    """Make a run's folder, or check that the pictures in it were made with the same settings."""
    file = folder / "settings.json"
    if file.exists() and any(folder.glob("pictures/*/*.json")):
        before = json.loads(file.read_bytes())
        if changed := [name for name in settings if before.get(name) != settings[name]]:
            was = ", ".join(f"{name} {before.get(name)!r}" for name in changed)
            raise FrapError(
                f"The pictures in {folder} were made with {was}. "
                "Use the same settings to carry on, or another --output."
            )
    folder.mkdir(parents=True, exist_ok=True)
    _write(file, settings)


def _write(file: Path, value: dict[str, Any]) -> None:
    partial = file.with_suffix(".partial")
    partial.write_text(json.dumps(value, indent=1), encoding="utf-8")
    partial.replace(file)
