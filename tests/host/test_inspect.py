"""FRAP Inspect and FRAP Get Trace."""

import json
import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from dev import host
from frap_core import storage


def sampled(rig, **given):
    return host.call("FRAPKSampler", **rig.inputs(preset="fast", **given))[1]


@pytest.fixture(scope="module")
def trace(sd15):
    """Two images, two candidates and three recorded steps."""
    return sampled(sd15, steps=6, candidates=2, latent_image=sd15.latent(192, 128, images=2))


@pytest.fixture(scope="module")
def figures(sd15):
    return host.pack("nodes.figures")


@pytest.fixture
def captions(figures, monkeypatch):
    """For each sheet that is drawn: its title, and each tile's second line by its first."""
    sheet, seen = host.pack("nodes.figures.sheet"), []

    def render(figure, render=sheet.render):
        title, *lines = (text.get_text() for text in figure.texts)
        seen.append({"title": title, **dict(zip(lines[::2], lines[1::2], strict=True))})
        return render(figure)

    monkeypatch.setattr(sheet, "render", render)
    return seen


def inspect(trace, **inputs):
    """The node's five outputs, and the files that it saved."""
    with torch.inference_mode():
        output = host.pack("nodes.inspect").FRAPInspect.execute(trace, **inputs)
    return *output.args, output.ui["frap_saved"]


def with_history(trace, **changes):
    return replace(trace, histories=(replace(trace.histories[0], **changes),))


def test_each_image_gets_its_sheets_and_the_report_is_json(trace):
    heatmaps, curves, report, candidates, _, saved = inspect(
        trace, image=torch.rand(2, 128, 192, 3)
    )
    for sheets in (heatmaps, curves, candidates):
        assert (len(sheets), sheets.shape[3], sheets.dtype) == (2, 3, torch.float32)
        assert 0 <= sheets.min() < sheets.max() <= 1
        assert not torch.equal(*sheets)
    assert json.loads(report)["objects"] == [
        {"noun": "cat", "modifiers": ["red"]},
        {"noun": "bench", "modifiers": ["blue"]},
    ]
    assert not saved


def test_one_step_is_that_sheet_of_every_step_or_the_nearest(figures, trace):
    every = figures.heatmaps(trace, None, "every_step", 0, pytest.fail)
    assert len(every) == 6
    for step, sheets in [(1, [1, 4]), (99, [2, 5])]:
        one = figures.heatmaps(trace, None, "one_step", step, pytest.fail)
        assert torch.equal(one, every[sheets])


def test_heat_lies_over_the_part_of_the_picture_that_drew_attention(figures, trace):
    maps, pictures = np.zeros_like(trace.histories[0].maps), torch.zeros(2, 128, 192, 3)
    maps[:, :, 0, :2, -2:] = 1  # the top right of 4x6
    pictures[:, :64, -64:] = 1
    sheet = figures.heatmaps(with_history(trace, maps=maps), pictures, "average", 0, pytest.fail)[0]

    def area(colour):
        return int(((sheet[40:] - colour).abs().amax(dim=-1) < 0.02).sum())

    hottest = 0.6 * torch.tensor([0.988, 0.998, 0.645])  # the top of matplotlib's inferno
    assert area(hottest + 0.4) > 5000
    assert area(hottest) == 0


def test_pictures_of_another_run_are_left_out_with_a_note(figures, trace):
    notes = []
    sheets = figures.heatmaps(trace, torch.rand(3, 8, 8, 3), "average", 0, notes.append)
    assert torch.equal(sheets, figures.heatmaps(trace, None, "average", 0, pytest.fail))
    assert "image holds 3 pictures and the trace 2" in notes[0]


@pytest.mark.filterwarnings("ignore:Glyph .* missing")
def test_odd_words_are_drawn_as_text(figures, trace):
    layout = trace.layout

    def drawn(*texts):
        words = [replace(word, text=text) for word, text in zip(layout.words, texts, strict=True)]
        subjects = [
            replace(subject, noun=words[i], modifiers=(words[2 + i],))
            for i, subject in enumerate(layout.subjects)
        ]
        odd = with_history(trace, layout=replace(layout, subjects=tuple(subjects)))
        odd = replace(odd, images=1)
        heatmaps = figures.heatmaps(odd, None, "average", 0, pytest.fail)
        return heatmaps, figures.curves(odd, pytest.fail)

    # As matplotlib's maths, "$x$" and "${x}$" would look alike, and "$\nope$" would raise.
    rest = (r"$\nope$ <b>&amp;", "_猫🐈", "long" * 40)
    for one, other in zip(drawn("$x$", *rest), drawn("${x}$", *rest), strict=True):
        assert one.shape == other.shape and not torch.equal(one, other)


def test_a_run_that_overflowed_can_be_inspected(trace):
    history = trace.histories[0]
    names = ("loss", "presence", "maps")
    broken = with_history(trace, **{name: getattr(history, name) * np.nan for name in names})
    heatmaps, curves, report, *_ = inspect(replace(broken, images=1))
    assert heatmaps.isfinite().all() and curves.isfinite().all()
    assert json.loads(report)["images"][0]["steps"][0]["loss"] is None


def test_a_run_with_no_objects_gives_pictures_that_say_so(sd15):
    heatmaps, curves, report, candidates, *_ = inspect(sampled(sd15, positive=sd15.parse("")))
    assert [len(sheets) for sheets in (heatmaps, curves, candidates)] == [1, 1, 1]
    assert "No objects" in json.loads(report)["notes"][0]


def test_sheets_past_the_limit_are_left_out_with_a_note(figures, trace, monkeypatch):
    monkeypatch.setattr(host.pack("nodes.figures.sheet"), "MAX_PIXELS", 900 * 720)
    notes = []
    assert len(figures.curves(trace, notes.append)) == 1
    assert "first 1 of 2" in notes[0]


def test_a_trace_is_saved_only_when_named_and_frap_core_reads_it(trace, tmp_path, monkeypatch):
    import folder_paths

    monkeypatch.setattr(folder_paths, "output_directory", str(tmp_path / "output"))
    trace = replace(trace, images=1)
    with pytest.raises(ValueError, match="outside the output folder"):
        inspect(trace, save_as="../cat")
    inspect(replace(trace, histories=()), save_as=" ")
    assert not list(tmp_path.iterdir())
    _, _, report, _, _, [saved] = inspect(trace, save_as=" frap/cat\n")
    assert saved == "frap/cat_00001.safetensors"
    assert storage.load(tmp_path / "output" / saved).report() == json.loads(report)


def test_get_trace_gives_each_latent_its_own_run(sd15):
    rig = sd15.patched("FRAPApply", preset="fast")
    latents = [host.call("KSampler", **rig.inputs(seed=seed))[0] for seed in (1, 2)]
    for seed, latent in zip((1, 2), latents, strict=True):
        assert rig.report_of(latent) == sampled(sd15, seed=seed, candidates=1).report()


def test_get_trace_names_what_is_wrongly_connected(sd15):
    with pytest.raises(ValueError, match="no FRAP patch"):
        sd15.report_of(sd15.latent())
    with pytest.raises(ValueError, match="sampler's first output"):
        sd15.patched("FRAPApply").report_of(sd15.latent())


def test_weighting_and_nursing_in_one_run_get_a_sheet_each(sd15):
    rig = sd15.patched("FRAPApply").patched("FRAPDivideAndBind", max_rounds=0)
    (latent,) = host.call("KSampler", **rig.inputs(steps=2))
    heatmaps, curves, report, *_ = inspect(
        host.call("FRAPGetTrace", model=rig.model, latent=latent)[0]
    )
    report = json.loads(report)
    assert [part["method"] for part in (report, *report["others"])] == ["frap", "divide_and_bind"]
    assert len(heatmaps) == len(curves) == 2


def test_a_cancel_stops_the_drawing(trace):
    from comfy import model_management

    model_management.interrupt_current_processing(True)
    try:
        with pytest.raises(model_management.InterruptProcessingException):
            inspect(trace, show="every_step")
    finally:
        model_management.interrupt_current_processing(False)


def test_save_as_takes_the_tokens_of_save_image(trace, tmp_path, monkeypatch):
    import folder_paths

    monkeypatch.setattr(folder_paths, "output_directory", str(tmp_path))
    bare = replace(trace, images=1, histories=(), choice=None)
    before = time.strftime("%Y-%m")
    [saved] = inspect(bare, image=torch.zeros(1, 8, 24, 3), save_as="%year%-%month%/%width%_5%")[-1]
    assert saved in {f"{when}/24_5%_00001.safetensors" for when in (before, time.strftime("%Y-%m"))}
    assert (tmp_path / saved).is_file()


def test_a_strong_word_does_not_darken_the_other_tiles(figures, trace):
    maps = np.zeros_like(trace.histories[0].maps)
    maps[:, :, :, :2, -2:] = np.array([0.01, 1, 0.02, 0.03])[:, None, None]
    even = (maps > 0).astype(maps.dtype)
    sheets = [
        figures.heatmaps(with_history(trace, maps=one), None, "average", 0, pytest.fail)
        for one in (maps, even)
    ]
    assert torch.allclose(*sheets, atol=0.02)


def test_a_tile_and_the_summary_give_the_presence_that_the_report_gives(figures, trace, captions):
    steps = trace.report()["images"][1]["steps"]
    first, last = (f"{step['presence'][1]:.2f}" for step in (steps[0], steps[-1]))
    figures.heatmaps(trace, None, "average", 0, pytest.fail)
    assert captions[-1]["bench"] == f"presence {first} → {last}"
    assert captions[-1]["blue"] == "describes bench"
    figures.heatmaps(trace, None, "one_step", 99, pytest.fail)
    assert captions[-1]["bench"] == f"presence {last}"
    second = figures.summary(trace).partition("Image 2\n")[2]
    assert f"bench (blue): {first} → {last}" in second
    assert f"Candidate {trace.report()['images'][1]['chosen']} won, of 2 tried" in second


def test_a_place_is_outlined_on_the_picture_where_it_was(figures, trace):
    history = trace.histories[0]
    places = np.zeros((len(history.map_steps), 2, 2, 4, 6), np.float16)
    places[:2, :, 1, :2, 3:] = 1  # the second object's, top right, and let go before the end
    placed = with_history(trace, places=places, maps=history.maps * 0)
    sheet = figures.heatmaps(placed, torch.ones(2, 128, 192, 3) / 2, "average", 0, pytest.fail)[0]

    def where(*colour):
        return ((sheet * 255 - torch.tensor(colour)).abs().amax(dim=-1) < 1.5).nonzero()

    grey = where(127, 127, 127)
    top, left = grey[grey[:, 0] > 80].amin(dim=0)
    edge = where(0xD5, 0x5E, 0x00) - torch.stack([top, left])
    edge = edge[(edge[:, 0] < 213) & (edge[:, 1] < 320)]  # the picture's own tile
    assert edge[:, 0].max() == pytest.approx(213 / 2, abs=4)
    assert edge[:, 1].min() == pytest.approx(320 / 2, abs=4)
    assert not len(where(0x00, 0x72, 0xB2))  # the first object had no place


def test_each_block_gets_a_sheet_of_its_own_maps(figures, trace, captions):
    history = replace(trace.histories[0], places=None)
    own = np.stack([history.maps[0], history.maps[0, ..., ::-1]])
    both = replace(history, block_maps=own, blocks=np.array([3, 7]))
    sheets = figures.heatmaps(replace(trace, histories=(both,)), None, "each_block", 0, pytest.fail)
    assert [caption["title"].split(" · ")[::2] for caption in captions] == [
        [f"image {image}", f"block {block}"] for image in (1, 2) for block in (3, 7)
    ]
    first = figures.heatmaps(replace(trace, histories=(history,)), None, "one_step", 0, pytest.fail)
    tiles = slice(90, 250)
    assert torch.equal(sheets[0, tiles], first[0, tiles])
    assert not torch.equal(sheets[1, tiles], first[0, tiles])


def test_a_picked_noise_has_no_candidates_to_draw(figures, trace):
    choice = trace.choice
    picked = replace(choice, losses=choice.losses[:, :0], previews=choice.previews[:, :0])
    *_, candidates, summary, _ = inspect(replace(trace, choice=picked, histories=()))
    assert len(candidates) == 1
    assert f"Candidate {choice.chosen[0]} was picked." in summary
