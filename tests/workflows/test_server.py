import numpy as np
import pytest
from PIL import Image

from dev import demo
from dev.server import WorkflowError, WorkflowInterruptedError, serve
from dev.workflows import branch, empty_latent, inputs, small_model

TEXT = "a red cat and a blue dog"


def graph(objects=""):
    return inputs(small_model("sd15"), empty_latent(128, 64), TEXT, objects)


def picture(server, workflow, name="frap"):
    (only,) = server.pictures(server.run(workflow), name)
    return np.asarray(only)


def test_a_posted_workflow_comes_back_as_a_picture(server):
    schema = server.get("/object_info/FRAPKSampler")["FRAPKSampler"]["input"]["required"]
    defaults = {name: schema[name][1]["default"] for name in ("preset", "strength", "candidates")}
    workflow = graph() | branch("plain", "plain", steps=4)
    workflow |= branch("frap", "frap", steps=4, **defaults)
    workflow |= branch("off", "frap", steps=4, strength=0, candidates=1)
    plain, frap, off = (picture(server, workflow, name) for name in ("plain", "frap", "off"))
    assert frap.shape == (64, 128, 3)
    assert frap.std() > 10
    assert not np.array_equal(frap, plain)
    assert np.array_equal(off, plain)


@pytest.mark.parametrize(
    ("objects", "widgets", "message"),
    [
        ("dgo", {}, 'FRAPParsePrompt: "dgo" in objects is not in the prompt. Did you mean "dog"'),
        ("", {"positive": ["plain_prompt", 0]}, "FRAPKSampler: .*Parse Prompt"),
        ("", {"candidates": 0}, "smaller than min of 1.*candidates"),
    ],
)
def test_bad_input_comes_back_as_a_clear_error(server, objects, widgets, message):
    workflow = graph(objects) | branch("frap", "frap")
    workflow["frap_sampler"]["inputs"] |= widgets
    with pytest.raises(WorkflowError, match=message):
        server.run(workflow)


def test_an_interrupted_run_leaves_nothing_behind(server):
    for preset in ("fast", "paper"):
        start = len(server.log())
        run = server.queue(graph() | branch("frap", "frap", steps=100, preset=preset))
        server.until(lambda start=start: "%|" in server.log()[start:])  # a progress bar
        server.interrupt()
        with pytest.raises(WorkflowInterruptedError, match="FRAPKSampler"):
            server.wait(run)
    workflow = graph() | branch("frap", "frap", steps=4, seed=7)
    with serve() as fresh:
        assert np.array_equal(picture(server, workflow), picture(fresh, workflow))


def test_the_demo_saves_both_samplers_side_by_side(tmp_path):
    (tmp_path / "demo_001.png").write_text("an earlier picture")
    demo.main(["--output", str(tmp_path), "--seeds", "0"])
    assert (tmp_path / "demo_001.png").read_text() == "an earlier picture"
    plain, frap = np.array_split(
        np.asarray(Image.open(tmp_path / "demo_002.png"))[60:-8], 2, axis=1
    )
    for half in (plain, frap):
        coloured = np.ptp(half, axis=-1) > 200
        assert 0.02 < coloured.mean() < 0.6
