"""FRAP against plain sampling on the trained model, and the benchmarks' own instruments."""

import json

import numpy as np
import pytest
import torch

from benchmarks import meters, quality, speed
from benchmarks.as_written import AsWritten
from dev import host
from dev.shapes import model, scenes


def test_frap_has_far_fewer_failures_than_plain_sampling(capsys):
    quality.main(["--images", "64", "--seed", "7", "--methods", "plain,fast", "--json"])
    plain, fast = json.loads(capsys.readouterr().out).values()
    assert plain["failure"] - fast["failure"] > 2 * plain["standard_error"]
    assert fast["missing"] < plain["missing"] and fast["wrong_colour"] < plain["wrong_colour"]
    assert fast["failure"] == fast["missing"] + fast["wrong_colour"]
    assert plain["object_weight"] == 1 < fast["object_weight"] <= 1.2


def test_the_parser_finds_the_scenes_that_are_judged():
    clip = model.load_clip()
    for scene in (scene for count in range(1, 5) for scene in scenes.prompts(40, count, seed=0)):
        _, objects = host.call("FRAPParsePrompt", clip=clip, text=scene.text, objects="")
        assert objects.splitlines() == [f"{shape}: {colour}" for shape, colour in scene.objects]


def test_the_standard_error_counts_prompts_not_pictures():
    """Where a prompt's pictures all fail or all pass, it is that of one picture a prompt."""
    outcomes = np.array([1, 0, 0, 1, 1, 0, 0, 0])
    found = quality._summary([{"failure": 4 * failed} for failed in outcomes], np.full(8, 4))
    assert found["failure"] == 3 / 8
    assert found["standard_error"] == pytest.approx(outcomes.std(ddof=1) / 8**0.5)


def test_one_picture_makes_a_table(capsys):
    quality.main(["--images", "1", "--steps", "2", "--methods", "static"])
    assert capsys.readouterr().out.splitlines()[2].split(" | ")[7] == "1.40"


@pytest.mark.parametrize("benchmark", [quality, speed])
def test_an_unknown_method_is_named(benchmark, capsys):
    with pytest.raises(SystemExit):
        benchmark.main(["--methods", "plain,fats"])
    assert 'no method "fats". Use: plain, fast' in capsys.readouterr().err


def test_the_paper_preset_draws_what_the_algorithm_as_written_draws():
    unet, clip, _ = model.load()
    positive, _ = host.call("FRAPParsePrompt", clip=clip, text=scenes.prompts(1, 3, 0)[0].text)
    (negative,) = host.call("CLIPTextEncode", clip=clip, text="")
    inputs = {"positive": positive, "negative": negative, "steps": 10, "cfg": 2.0, "seed": 5}
    inputs |= {"sampler_name": "euler", "scheduler": "normal", "preset": "paper"}
    latent = {"samples": torch.zeros(2, 4, 12, 18)}
    ours, trace = host.call("FRAPKSampler", model=unet, latent_image=latent, **inputs)
    assert trace.choice.chosen.any()
    written = AsWritten(unet, positive, 2.0)((2, 4, 12, 18), steps=10, seed=5)
    torch.testing.assert_close(ours["samples"], written, atol=0.01, rtol=0)


def test_the_memory_meter_finds_a_known_peak():
    def run():
        kept = torch.zeros(1000)
        for _ in range(3):
            torch.zeros(5000)
        return kept

    assert meters.peak_bytes(run, torch.device("cpu")) == 4 * 6000


@pytest.mark.parametrize("tokens", [77, 231])
def test_the_speed_prompts_have_their_stated_lengths(sd15, tokens):
    assert sd15.encode(speed.prompt(tokens))[0][0].shape[1] == tokens


def test_the_speed_benchmark_gives_a_row_for_each_case(capsys):
    case = "--families sdxl --through nodes --steps 2 --batches 1 --tokens 77 --side 64"
    speed.main([*case.split(), "--methods", "fast", "--json"])
    memory, time = sorted(json.loads(capsys.readouterr().out), key=lambda row: row["measure"])
    assert (time["steps"], time["family"]) == (2, "sdxl") and time["fast"] > 0
    assert 1 <= memory["fast"] <= 1.1
