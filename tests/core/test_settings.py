"""Settings refuse bad values, and the core stands without ComfyUI."""

import ast
import sys
from dataclasses import asdict, fields
from pathlib import Path

import pytest

import frap_core
from frap_core.errors import FrapError
from frap_core.nursing import Nursing
from frap_core.settings import PRESETS, Settings, resolve

ROOT = Path(frap_core.__file__).parents[1]


@pytest.mark.parametrize("kind", [Settings, Nursing])
def test_each_number_takes_its_range_and_refuses_the_rest_by_name(kind):
    ranges = {f.name: f.metadata["range"] for f in fields(kind) if "range" in f.metadata}
    assert ranges
    for name, (low, high) in ranges.items():
        assert [getattr(kind(**{name: edge}), name) for edge in (low, high)] == [low, high]
        for value in (low - 1, high + 1, float("nan")):
            with pytest.raises(FrapError, match=f"{name} is {value}. Use {low} to {high}"):
                kind(**{name: value})


def test_a_wrong_choice_lists_the_right_ones():
    with pytest.raises(FrapError, match=r'method is "bind".*attend_and_excite, syngen'):
        Nursing(method="bind")


def test_a_wrong_preset_lists_the_right_ones():
    with pytest.raises(FrapError, match=r'no preset "best".*fast, paper'):
        resolve("best")


def test_settings_replace_the_preset():
    own = Settings(weights_step_size=3.0)
    assert resolve("paper", own) is own and resolve("paper") is PRESETS["paper"]


def test_the_paper_preset_holds_the_papers_constants():
    published = {"weights_step_size": 1, "weights_updates": 1, "weights_until": 25 / 50}
    published |= {"weights_range": 0.4, "loss_binding_weight": 1, "selection_until": 15 / 50}
    assert published.items() <= asdict(PRESETS["paper"]).items()


@pytest.mark.parametrize("folder", ["frap_core", "examples"])
def test_nothing_imports_comfyui_or_the_nodes(folder):
    """Read from the source, so that an import inside a function counts too."""
    allowed = {"frap_core", "torch", "numpy", "safetensors", "spacy", "pooch"}
    found = set()
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level < len(file.relative_to(ROOT).parts), file
                found.add("frap_core" if node.level else node.module)
    assert "torch" in found
    assert {name.partition(".")[0] for name in found} - sys.stdlib_module_names <= allowed


def test_blocks_are_numbers_and_ranges():
    assert Settings(blocks=" 12, 15 - 17\r\n3;").block_numbers() == [12, 15, 16, 17, 3]
    for wrong in "double 3", "5-2", "1.5":
        with pytest.raises(FrapError, match="in blocks is no block"):
            Settings(blocks=wrong)
