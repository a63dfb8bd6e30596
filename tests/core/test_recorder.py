"""A history holds what was measured, and stays small however long the run."""

import numpy as np
import pytest
import torch

from frap_core.layout import Layout, Object, Word
from frap_core.objective import Measurement
from frap_core.recorder import Recorder


def recorder_for(steps, objects=2, tokens=77):
    subjects = (Object(Word("", (2 * i,)), (Word("", (2 * i + 1,)),)) for i in range(objects))
    layout = Layout(("",) * tokens, ("text",) * tokens, tuple(subjects))
    return Recorder("frap", layout, steps, torch.device("cpu"))


def add(recorder, step, objects=2, tokens=77, size=(4, 6), skipped=0):
    """One image whose loss is the step's number, and whose nth word's map is n everywhere."""
    maps = torch.arange(2.0 * objects).view(1, -1, 1, 1).expand(-1, -1, *size)
    measured = Measurement(torch.tensor([float(step)]), torch.zeros(1, objects), maps)
    counts = torch.tensor([1]), torch.tensor([skipped])
    recorder.add(step, 1 / (1 + step), measured, torch.ones(1, tokens), *counts)


def test_a_short_run_is_kept_whole_and_in_order():
    recorder = recorder_for(3)
    for step in (0, 2, 1):
        add(recorder, step)
    history = recorder.finish()
    assert history.step.tolist() == history.map_steps.tolist() == [0, 1, 2]
    assert history.loss.tolist() == [[0], [1], [2]]
    assert history.sigma == pytest.approx([1, 1 / 2, 1 / 3])


def test_each_object_is_followed_by_its_modifiers():
    recorder = recorder_for(1)
    add(recorder, 0)
    history = recorder.finish()
    assert history.map_words.tolist() == history.maps[0, 0, :, 0, 0].tolist() == [0, 2, 1, 3]


@pytest.mark.parametrize(("steps", "objects", "tokens"), [(10_000, 2, 77), (200, 100, 77 * 40)])
def test_an_images_history_stays_under_six_megabytes(steps, objects, tokens):
    recorder = recorder_for(steps, objects, tokens)
    for step in range(steps):
        add(recorder, step, objects, tokens, size=(48, 64))
    history = recorder.finish()
    assert sum(v.nbytes for v in vars(history).values() if isinstance(v, np.ndarray)) < 6e6
    assert history.maps.shape[3:] == (30, 40)
    for kept in history.step, history.map_steps:
        assert len(set(np.diff(kept))) == 1 and kept[0] == 0 and kept[-1] > 0.95 * steps


def test_maps_keep_their_first_size_when_a_patch_changes_it():
    recorder = recorder_for(2)
    add(recorder, 0, size=(2, 3))
    add(recorder, 1, size=(4, 6))
    assert recorder.finish().maps.shape == (2, 1, 4, 2, 3)


def test_skipped_updates_count_also_in_steps_that_are_not_kept():
    recorder = recorder_for(1000)
    for step in range(4):
        add(recorder, step, skipped=1)
    assert len(recorder.finish().step) == 1 and recorder.skipped == 4


def test_a_run_that_measured_nothing_has_no_history():
    assert recorder_for(5).finish() is None
