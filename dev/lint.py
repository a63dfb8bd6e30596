"""Run ruff on everything and mypy on the source."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from .host import ROOT
from .links import link_folder


def _passes(*command: str | Path, **variables: str) -> bool:
    environment = os.environ | variables
    return not subprocess.call([sys.executable, "-m", *command], cwd=ROOT, env=environment)


def _types_pass() -> bool:
    """The checkout's name may be no identifier, so the pack is checked through a link, `pack`."""
    with tempfile.TemporaryDirectory() as scratch:
        pack = Path(scratch, "pack")
        link_folder(pack, ROOT)
        sources = ("frap_core", "dev", "benchmarks", pack / "__init__.py", pack / "nodes")
        return _passes("mypy", *sources, MYPYPATH=scratch)


if __name__ == "__main__":
    results = [_passes("ruff", "check"), _passes("ruff", "format", "--check"), _types_pass()]
    sys.exit(not all(results))
