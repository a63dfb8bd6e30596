"""Saved traces."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from frap_core import storage
from frap_core.errors import FrapError
from frap_core.layout import Layout, Object, Word
from frap_core.trace import Choice, History, Trace

RELEASED = sorted(Path(__file__).parent.glob("data/traces/*.safetensors"))
LAYOUT = Layout(
    ("<start>", "<b>", "猫", "🐈", "<end>"),
    ("start", "text", "text", "text", "end"),
    (Object(Word("猫🐈", (2, 3)), (Word("<b>", (1,)),)),),
    frozenset({1}),
)


def history(method):
    rng = np.random.default_rng(len(method))
    return History(
        method,
        LAYOUT,
        step=np.arange(3, dtype=np.int32),
        sigma=rng.random(3, np.float32),
        loss=rng.random((2, 3), np.float32).T,  # not contiguous
        presence=rng.random((3, 2, 1), np.float32),
        weights=rng.random((3, 2, 5), np.float32),
        updates=rng.integers(9, size=(3, 2), dtype=np.int32),
        skipped=rng.integers(9, size=(3, 2), dtype=np.int32),
        cosine=np.full((3, 2), np.nan, np.float32),
        maps=rng.random((3, 2, 2, 4, 6)).astype(np.float16),
        map_steps=np.arange(3, dtype=np.int32),
        map_words=np.arange(2, dtype=np.int32),
    )


CHOICE = Choice(
    np.array([[0.5, 0.25], [np.inf, 1]], np.float32),
    np.array([1, 1], np.int32),
    np.arange(48, dtype=np.uint8).reshape(2, 2, 2, 2, 3),
)
TRACE = Trace(2, LAYOUT, (history("frap"), history("syngen")), CHOICE, ('A "note"\n',))


@pytest.fixture
def saved(tmp_path):
    return storage.save(TRACE, tmp_path, "cat")


def rewrite(path, change=lambda arrays: None, **changes):
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    arrays = {name: array.copy() for name, array in load_file(path).items()}
    change(arrays)
    save_file(arrays, path, metadata | changes)


@pytest.mark.parametrize(
    "trace",
    [
        TRACE,
        Trace(1),
        Trace(2, LAYOUT, choice=CHOICE),
        Trace(2, LAYOUT, tuple(history("m" * length) for length in range(12))),
    ],
)
def test_a_saved_trace_comes_back_whole(tmp_path, trace):
    loaded = storage.load(storage.save(trace, tmp_path, "cat"))
    np.testing.assert_equal(asdict(loaded), asdict(trace))


def test_a_trace_from_each_release_still_gives_its_report():
    assert RELEASED
    for path in RELEASED:
        then = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
        assert holds(storage.load(path).report(), then), path.name


def holds(now, then):
    """Equal, except that `now` may have more keys."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_a_newer_version_asks_for_an_update(saved):
    rewrite(saved, version=str(storage.VERSION + 1))
    with pytest.raises(FrapError, match="Update FRAP"):
        storage.load(saved)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-10]),
        lambda path: path.write_text("a cat"),
        lambda path: save_file({"weight": np.zeros(2)}, path),
        lambda path: rewrite(path, trace="{"),
        lambda path: rewrite(path, trace="[]"),
        lambda path: rewrite(path, version="one"),
        lambda path: rewrite(path, lambda arrays: arrays.pop("histories.1.loss")),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_by_name(saved, damage):
    damage(saved)
    with pytest.raises(FrapError, match=r"cat_00001\.safetensors is not a FRAP trace"):
        storage.load(saved)


def test_saving_again_keeps_the_earlier_file(saved, tmp_path):
    assert storage.save(Trace(1), tmp_path, "cat") == tmp_path / "cat_00002.safetensors"
    assert storage.load(saved).images == 2


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("frap/cat", "frap/cat"),
        ("frap\\cat", "frap/cat"),
        ("猫 🐈 v1.5", "猫 🐈 v1.5"),
        ("..", ".."),
    ],
)
def test_a_name_may_hold_folders_and_any_script(tmp_path, name, stem):
    storage.save(TRACE, tmp_path, name)
    assert (tmp_path / f"{stem}_00001.safetensors").is_file()


@pytest.mark.parametrize(
    "name",
    ["../cat", "a/../../cat", "..\\cat", "../output2/cat", "{root}/cat", "C:\\cat", "a\0b", "a\nb"],
)
def test_a_name_cannot_leave_the_output_folder(tmp_path, name):
    with pytest.raises(FrapError, match=r"outside the output folder|cannot hold"):
        storage.save(TRACE, tmp_path / "output", name.format(root=tmp_path))
    assert not list(tmp_path.iterdir())


def test_a_detour_through_another_folder_makes_nothing_there(tmp_path):
    with pytest.raises(FrapError, match="outside the output folder"):
        storage.save(TRACE, tmp_path / "output", "../other/../output/cat")
    assert not list(tmp_path.iterdir())


def test_a_name_that_the_disk_refuses_gives_its_reason(tmp_path):
    with pytest.raises(FrapError, match=r"could not be saved as .*: \w+"):
        storage.save(TRACE, tmp_path, "cat" * 200)
