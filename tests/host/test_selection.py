"""The choice of the starting noise."""

import pytest
import torch

from dev import host


def test_the_lowest_loss_candidate_is_the_one_used(tiny_rig, preset):
    rig = tiny_rig
    latent = rig.latent(64, 64, images=6)
    picture, report = rig.frap(preset=preset, strength=0, latent_image=latent)
    best = []
    for image in report["images"]:
        losses = image["candidates"]
        assert len(set(losses)) == len(losses) and losses[image["chosen"]] == min(losses)
        best.append(image["chosen"])
    assert any(best)
    indices = [i + 64 * k for i, k in enumerate(best)]
    assert torch.equal(picture, rig.ksampler(latent_image=latent | {"batch_index": indices}))


@pytest.mark.parametrize(
    "sampler", ["euler", "dpmpp_2m", "heun", "euler_ancestral", "dpmpp_2m_sde"]
)
def test_the_papers_score_is_the_loss_of_that_noises_own_run(tiny, sampler):
    """Of 10 steps, the third is the last above 0.3 of the schedule."""
    inputs = {"preset": "paper", "strength": 0, "steps": 10, "sampler_name": sampler}
    _, report = tiny.frap(candidates=3, **inputs)
    own = [tiny.steps(latent_image=tiny.latent(batch_index=[64 * k]), **inputs) for k in range(3)]
    assert report["images"][0]["candidates"] == pytest.approx([s[2]["loss"] for s in own], abs=1e-5)


def test_the_papers_selection_stops_at_the_last_layer_it_reads(tiny):
    watched, passes = tiny.watching()
    host.call("FRAPSelectLatent", **watched.inputs(preset="paper", steps=50))
    assert [(len(seen["x"]), seen["finished"]) for seen in passes] == [(8, True)] * 14 + [
        (4, False)
    ]


@pytest.mark.parametrize(("cfg", "rows"), [(2.0, 2), (1.0, 1)])
def test_fast_never_runs_a_larger_batch_than_plain(tiny, cfg, rows):
    watched, passes = tiny.watching()
    watched.frap(cfg=cfg)
    assert max(len(seen["x"]) for seen in passes) == rows


def test_fast_spends_two_coarse_steps_and_half_a_short_pass_on_a_candidate(tiny):
    watched, passes = tiny.watching()
    host.call("FRAPSelectLatent", **watched.inputs(steps=50))
    pair = [(2, True)] * 4 + [(2, False)]
    assert [(len(seen["x"]), seen["finished"]) for seen in passes] == pair * 2


def test_a_coarse_score_is_the_loss_of_that_noise_on_the_same_sigmas(tiny):
    watched, passes = tiny.watching()
    _, trace = host.call("FRAPSelectLatent", **watched.inputs(candidates=3))[1:]
    sigmas = sorted({seen["sigma"] for seen in passes}, reverse=True)
    assert sigmas[-1] == pytest.approx(tiny.model.model.model_sampling.percent_to_sigma(0.45))
    host.load_extras("custom_sampler")
    measuring = tiny.patched("FRAPApply", strength=0)
    inputs = {"positive": tiny.parse(), "negative": tiny.encode("blurry"), "cfg": 2.0}
    inputs |= {"sampler": host.call("KSamplerSelect", sampler_name="euler")[0], "noise_seed": 3}
    inputs |= {"model": measuring.model, "sigmas": torch.tensor([*sigmas, 0])}
    for k, score in enumerate(trace.choice.losses[0]):
        latent = tiny.latent(batch_index=[64 * k])
        steps = measuring.report_of(host.call("SamplerCustom", latent_image=latent, **inputs)[0])
        assert score == pytest.approx(steps["images"][0]["steps"][2]["loss"], abs=1e-4)


@pytest.mark.parametrize(
    ("steps", "asked", "tried"), [(4, 4, 4), (20, 4, 7), (20, 9, 9), (20, 1, 0)]
)
def test_strong_tries_as_many_noises_as_cost_less_than_the_run(tiny, steps, asked, tried):
    inputs = tiny.inputs(preset="strong", steps=steps, latent_image=tiny.latent(64, 64))
    trace = host.call("FRAPSelectLatent", candidates=asked, **inputs)[2]
    assert len(trace.report()["images"][0]["candidates"]) == tried


@pytest.mark.parametrize("denoise", [0.3, 0.45])
def test_a_hires_pass_is_never_charged_for_selection(tiny, preset, denoise):
    watched, passes = tiny.watching()
    latent, _, trace = host.call(
        "FRAPSelectLatent", **watched.inputs(preset=preset, denoise=denoise)
    )
    assert not passes and "batch_index" not in latent and "starts after" in trace.notes[0]


@pytest.mark.parametrize("sampler", ["euler_ancestral", "dpmpp_2m_sde_gpu", "lcm"])
def test_fast_makes_no_choice_that_fresh_noise_would_undo(tiny, sampler):
    watched, passes = tiny.watching()
    latent, _, trace = host.call("FRAPSelectLatent", **watched.inputs(sampler_name=sampler))
    assert not passes and "batch_index" not in latent and sampler in trace.notes[0]
    settings = tiny.settings(selection_with_fresh_noise=True)
    trace = host.call("FRAPSelectLatent", **tiny.inputs(sampler_name=sampler, settings=settings))[2]
    assert trace.choice.losses.shape == (1, 4)


def test_the_stock_samplers_that_add_noise_are_the_ones_named(tiny):
    from comfy import samplers

    candidates = host.pack("nodes.host.candidates")
    model = tiny.model.clone()
    model.set_model_unet_function_wrapper(lambda run, call: call["input"] / 2)
    inputs = {"model": model, "positive": tiny.encode(), "negative": tiny.encode(""), "cfg": 2.0}
    inputs |= {"steps": 10, "scheduler": "normal", "add_noise": "disable"}
    inputs |= {"latent_image": {"samples": torch.ones(1, 4, 2, 2)}}
    inputs["return_with_leftover_noise"] = "disable"
    for name in samplers.SAMPLER_NAMES:
        one, other = (
            host.call("KSamplerAdvanced", sampler_name=name, noise_seed=seed, **inputs)[0][
                "samples"
            ]
            for seed in (1, 2)
        )
        assert bool(candidates.FRESH_NOISE.search(name)) != torch.equal(one, other), name
        assert not candidates.NOISELESS.fullmatch(name) or torch.equal(one, other), name


@pytest.mark.parametrize("sampler", ["euler", "euler_ancestral"])
@pytest.mark.parametrize(("room", "largest"), [(1, 2), (3, 6)])
def test_free_memory_sets_the_batches_but_not_the_winner(tiny, monkeypatch, sampler, room, largest):
    from comfy import model_management

    inputs = {"preset": "paper", "steps": 10, "sampler_name": sampler}
    expected = tiny.frap(**inputs)[1]["images"][0]
    free = 1.51 * room * tiny.model.model.memory_required([2, 4, 16, 16])
    monkeypatch.setattr(
        model_management,
        "get_free_memory",
        lambda device=None, torch_free_too=False: (free, free) if torch_free_too else free,
    )
    watched, passes = tiny.watching()
    found = watched.frap(**inputs)[1]["images"][0]
    assert max(len(seen["x"]) for seen in passes) == (largest if sampler == "euler" else 2)
    assert found["chosen"] == expected["chosen"]
    assert found["candidates"] == pytest.approx(expected["candidates"], abs=1e-5)


def test_progress_and_previews_run_through_selection(tiny, preset, monkeypatch):
    import comfy.utils
    from comfy.cli_args import LatentPreviewMethod, args

    events = []
    monkeypatch.setattr(args, "preview_method", LatentPreviewMethod.Latent2RGB)
    monkeypatch.setattr(comfy.utils, "PROGRESS_BAR_HOOK", lambda *a, **_: events.append(a))
    host.call("FRAPSelectLatent", **tiny.inputs(preset=preset, steps=10))
    done = [value / total for value, total, _ in events]
    assert done == sorted(done) and done[0] < done[-1] == 1
    assert all(isinstance(preview, tuple) for *_, preview in events)
