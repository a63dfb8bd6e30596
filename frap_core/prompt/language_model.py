"""Find spaCy's English model: installed, in a folder, or by one hash-checked download."""

from __future__ import annotations

import functools
import importlib.util
import logging
import os
import shlex
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..errors import FrapError

if TYPE_CHECKING:
    from spacy.language import Language


class Download(NamedTuple):
    """A model's wheel, as its makers publish it."""

    url: str
    sha256: str


_RELEASES = "https://github.com/explosion/spacy-models/releases/download"
DOWNLOADS = {
    "en_core_web_sm": Download(
        f"{_RELEASES}/en_core_web_sm-3.8.0/en_core_web_sm-3.8.0-py3-none-any.whl",
        "1932429db727d4bff3deed6b34cfc05df17794f4a52eeb26cf8928f7c1a0fb85",
    ),
}
LANGUAGE_MODELS = ("en_core_web_sm", "en_core_web_md", "en_core_web_lg")
"""The models that a user can pick, the default first."""

_UNUSED = ("parser", "senter", "attribute_ruler", "lemmatizer", "ner")  # only the tags are read
_REQUIREMENTS = Path(__file__).resolve().parents[2] / "requirements.txt"  # not in the wheel
_OR_TYPE = "Or type the objects into `objects`, which needs no language model."


def python_command(*arguments: str) -> str:
    """A command line that runs a module in this very Python: on a portable Windows install, or
    outside the virtual environment, `python` is another one."""
    words = [sys.executable, *(["-s"] if sys.flags.no_user_site else []), "-m", *arguments]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


@functools.lru_cache(maxsize=1)
def load(name: str, folders: Sequence[Path] = ()) -> Language:
    """The named model. `folders` are searched in order, and a download goes into the first."""
    if name not in LANGUAGE_MODELS:
        raise FrapError(f'"{name}" is no language model. Pick one of {", ".join(LANGUAGE_MODELS)}.')
    try:
        import spacy
    except (ImportError, ValueError) as error:  # ValueError: built for another numpy
        wanted = ("-r", str(_REQUIREMENTS)) if _REQUIREMENTS.is_file() else ("spacy",)
        raise FrapError(
            f"FRAP finds objects with spaCy, which could not be imported ({error}). Run "
            f"`{python_command('pip', 'install', *wanted)}`, then restart ComfyUI. {_OR_TYPE}"
        ) from error
    source = name if importlib.util.find_spec(name) else _find(name, folders)
    source = source or _download(name, folders)
    try:
        return spacy.load(source, exclude=_UNUSED)
    except (ImportError, OSError, ValueError) as error:
        raise FrapError(
            f"spaCy could not load {source} ({error}). Delete it, or install it again with "
            f"`{python_command('spacy', 'download', name)}`. {_OR_TYPE}"
        ) from error


def _find(name: str, folders: Sequence[Path]) -> Path | None:
    """A model's own folder, or the one inside an unpacked wheel or source archive."""
    for folder in folders:
        for depth in ("", "*/", "*/*/"):
            for config in sorted(folder.glob(f"{name}*/{depth}config.cfg"), reverse=True):
                return config.parent
    return None


def _download(name: str, folders: Sequence[Path]) -> Path:
    place = f", or unzip its wheel into {folders[0]}" if folders else ""
    cure = f"Run `{python_command('spacy', 'download', name)}`{place}. {_OR_TYPE}"
    if name not in DOWNLOADS or not folders:
        raise FrapError(f"spaCy's model {name} is not installed. {cure}")
    url, sha256 = DOWNLOADS[name]
    logging.info("FRAP: downloading %s into %s", url, folders[0])
    try:
        import pooch

        folders[0].mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folders[0], prefix=".download-") as scratch:
            with zipfile.ZipFile(pooch.retrieve(url, f"sha256:{sha256}", path=scratch)) as wheel:
                wheel.extractall(scratch)
            # One rename, so that an interrupted download leaves no half of a model behind.
            model = next(Path(scratch, name).glob("*/config.cfg")).parent
            return model.rename(folders[0] / model.name)
    except (ImportError, OSError, ValueError) as error:  # ValueError: the hash differs
        raise FrapError(
            f"spaCy's model {name} is not installed, and downloading {url} failed ({error}). {cure}"
        ) from error
