"""Make a folder appear under another name."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path


def link_folder(link: Path, target: Path) -> None:
    """A symbolic link, or on Windows a junction, which needs no special rights."""
    link.parent.mkdir(parents=True, exist_ok=True)
    if os.name == "nt":
        subprocess.run(["cmd", "/c", "mklink", "/J", link, target], check=True, capture_output=True)
    else:
        link.symlink_to(target, target_is_directory=True)
