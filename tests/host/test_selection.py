"""The choice of the starting noise."""

import pytest
import torch

from dev import host

host.start()
import comfy.utils  # noqa: E402


def starts(rig, **given):
    """FRAP KSampler's picture and report, and the latent from which each run or trial began."""
    watched, passes = rig.watching()
    picture, report = watched.frap(**{"cfg": 1.0} | given)
    return picture, report, [seen["x"] for seen in passes if seen["sigma"] == passes[0]["sigma"]]


def test_the_lowest_loss_candidate_is_the_one_used(tiny_rig, preset):
    settings = tiny_rig.settings(preset, selection_batched=False)
    latent = tiny_rig.latent(64, 64, images=6)
    _, report, (*tried, used) = starts(tiny_rig, settings=settings, latent_image=latent)
    assert len(tried) == 4 and any(image["chosen"] for image in report["images"])
    for i, image in enumerate(report["images"]):
        losses = image["candidates"]
        assert len(set(losses)) == len(losses) and losses[image["chosen"]] == min(losses)
        assert torch.equal(used[i], tried[image["chosen"]][i])


def test_candidates_are_unit_noise_and_unrelated(tiny):
    *tried, _ = starts(tiny, latent_image=tiny.latent(256, 256, images=2))[2]
    noises = torch.cat(tried).flatten(1)
    assert (noises @ noises.T / noises.shape[1] - torch.eye(8)).abs().max() < 0.08


@pytest.mark.parametrize("sampler", ["euler", "dpmpp_2m_sde"])
def test_a_pick_draws_the_winner_again_with_no_search(tiny, preset, sampler):
    given = {"preset": preset, "sampler_name": sampler, "latent_image": tiny.latent(images=3)}
    given["settings"] = tiny.settings(preset, selection_with_fresh_noise=True)
    picture, report = tiny.frap(**given)
    chosen = [image["chosen"] for image in report["images"]]
    watched, passes = tiny.watching()
    again, report = watched.frap(pick=", ".join(map(str, chosen)), **given)
    assert any(chosen) and torch.equal(again, picture)
    trials = sum(not seen["finished"] for seen in passes)
    assert trials == (preset == "fast")  # its one trial gives the places to start from
    assert [(i["chosen"], i["candidates"]) for i in report["images"]] == [(k, []) for k in chosen]


def test_a_pick_keeps_its_noise_when_the_prompt_changes(tiny):
    [one, *_], [other, *_] = (
        starts(tiny, pick=" 2\r\n", positive=p)[2] for p in (None, tiny.parse("a dog"))
    )
    assert torch.equal(one, other) and not torch.equal(one, starts(tiny, candidates=1)[2][0])


@pytest.mark.parametrize(
    "sampler", ["euler", "dpmpp_2m", "heun", "euler_ancestral", "dpmpp_2m_sde"]
)
def test_the_papers_score_is_the_loss_of_that_noises_own_run(tiny, sampler):
    """Of 10 steps, the third is the last above 0.3 of the schedule."""
    inputs = {"preset": "paper", "strength": 0, "steps": 10, "sampler_name": sampler}
    _, report = tiny.frap(candidates=3, **inputs)
    own = [tiny.steps(pick=str(k), **inputs) for k in range(3)]
    assert report["images"][0]["candidates"] == pytest.approx([s[2]["loss"] for s in own], abs=1e-5)


def test_the_papers_selection_stops_at_the_last_layer_it_reads(tiny):
    watched, passes = tiny.watching()
    host.call("FRAPSelectLatent", **watched.inputs(preset="paper", steps=50))
    shapes = [(len(seen["x"]), seen["finished"]) for seen in passes]
    assert shapes == [(8, True)] * 14 + [(4, False)]


@pytest.mark.parametrize(("cfg", "rows"), [(2.0, 2), (1.0, 1)])
def test_fast_never_runs_a_larger_batch_than_plain(tiny, cfg, rows):
    watched, passes = tiny.watching()
    watched.frap(cfg=cfg)
    assert max(len(seen["x"]) for seen in passes) == rows


@pytest.mark.parametrize("cfg", [1.0, 2.0])
@pytest.mark.parametrize(
    ("preset", "steps", "most"),
    [
        *(("fast", steps, 1.45) for steps in (1, 4, 8, 12, 20, 30)),
        ("fast", 50, 1.22),
        ("strong", 20, 1.92),
    ],
)
def test_candidates_0_tries_as_many_as_fit_the_time(tiny, preset, steps, most, cfg):
    """By the rows that pass through the UNet. A short pass runs three blocks of four."""
    watched, passes = tiny.watching()
    given = {"steps": steps, "cfg": cfg, "latent_image": tiny.latent(64, 64)}
    report = watched.frap(preset=preset, candidates=0, **given)[1]
    plain, tried = steps * (1 if cfg == 1 else 2), len(report["images"][0]["candidates"])
    work = sum(len(seen["x"]) * (1 if seen["finished"] else 0.75) for seen in passes)
    assert work <= most * plain
    assert (tried >= 2) == (steps >= 20) or steps == 12
    assert bool(tried) != any("would take too long" in note for note in report["notes"])


def test_a_score_is_the_loss_of_that_noise_on_the_same_sigmas(tiny, preset):
    settings = tiny.settings(
        preset, selection_steps=2, selection_until=0.45, selection_batched=False
    )
    watched, passes = tiny.watching()
    strength = float(preset == "fast")  # candidates get places, but no weighted embedding
    scores = watched.frap(settings=settings, strength=strength, candidates=3, cfg=1.0)[1]
    sigmas = [seen["sigma"] for seen in passes[:3]]
    assert sigmas[-1] == pytest.approx(tiny.model.model.model_sampling.percent_to_sigma(0.45))
    host.load_extras("custom_sampler")
    inputs = {"positive": tiny.parse(), "negative": tiny.encode("blurry"), "cfg": 1.0}
    inputs |= {"sampler": host.call("KSamplerSelect", sampler_name="euler")[0], "noise_seed": 3}
    inputs |= {"sigmas": torch.tensor([*sigmas, 0]), "latent_image": tiny.latent()}
    # A pick would start from its trial's places, so fast is checked on candidate 0 alone.
    for k, score in enumerate(scores["images"][0]["candidates"][: 1 if strength else 3]):
        rig = tiny.patched("FRAPApply", settings=settings, strength=strength, pick=str(k or ""))
        steps = rig.report_of(host.call("SamplerCustom", model=rig.model, **inputs)[0])
        assert score == pytest.approx(steps["images"][0]["steps"][2]["loss"], abs=1e-4)


def test_a_saved_budget_tries_more_than_candidates_asks_for(tiny):
    """Release 0.1.0's strong preset."""
    settings = tiny.settings("adaptive", selection_until=0.6, selection_budget=0.9)
    given = {"settings": settings, "latent_image": tiny.latent(64, 64)}
    for steps, asked, tried in (4, 4, 4), (20, 4, 7), (20, 9, 9), (20, 1, 0):
        report = tiny.select(steps=steps, candidates=asked, **given)
        assert len(report["images"][0]["candidates"]) == tried


@pytest.mark.parametrize("denoise", [0.3, 0.6])
@pytest.mark.parametrize("pick", ["", "2"])
def test_a_second_pass_tries_no_noise(tiny, preset, denoise, pick):
    watched, passes = tiny.watching()
    inputs = watched.inputs(preset=preset, denoise=denoise, candidates=4, pick=pick, steps=6)
    latent, _, trace = host.call("FRAPSelectLatent", **inputs)
    assert not passes and "batch_index" not in latent and "starts after" in trace.notes[0]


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


@pytest.mark.parametrize("sampler", ["euler", "euler_ancestral"])
def test_one_progress_bar_runs_once_with_previews(tiny, preset, sampler, monkeypatch):
    from comfy.cli_args import LatentPreviewMethod, args

    events = []
    monkeypatch.setattr(args, "preview_method", LatentPreviewMethod.Latent2RGB)
    monkeypatch.setattr(comfy.utils, "PROGRESS_BAR_HOOK", lambda *a, **_: events.append(a))
    tiny.frap(preset=preset, steps=10, sampler_name=sampler)
    done = [value / total for value, total, _ in events]
    assert done == sorted(done) and done[0] <= 0.1 and done.index(1) == len(done) - 1
    assert all(isinstance(preview, tuple) for *_, preview in events)


def test_select_latent_hands_its_winner_to_a_stock_sampler(tiny):
    watched, passes = tiny.watching()
    inputs = watched.inputs(latent_image=tiny.latent(images=3), candidates=4, cfg=1.0)
    latent, seed, trace = host.call("FRAPSelectLatent", **inputs)
    tried = [seen["x"] for seen in passes if seen["sigma"] == passes[0]["sigma"]]
    passes.clear()
    watched.ksampler(latent_image=latent, seed=seed, cfg=1.0)
    assert trace.choice.chosen.any() and not trace.notes
    assert all(
        torch.equal(passes[0]["x"][i], tried[k][i]) for i, k in enumerate(trace.choice.chosen)
    )


def test_select_latent_says_where_its_hand_over_is_weak(tiny):
    latent = tiny.latent(images=2, batch_index=[0, 64])
    assert "the same noise" in tiny.select(latent_image=latent)["notes"][0]
    assert "fresh noise" in tiny.select(sampler_name="lcm")["notes"][0]


def test_the_samplers_output_can_be_batched_and_redrawn(tiny):
    """It carries no batch_index of its own, which Latent Batch would merge."""
    host.load_extras("latent")
    made = [host.call("FRAPKSampler", **tiny.inputs(seed=s, pick=str(s)))[0] for s in (0, 1)]
    assert not any("batch_index" in latent for latent in made)
    (both,) = host.call("LatentBatch", samples1=made[0], samples2=made[1])
    assert len(tiny.frap(latent_image=both, denoise=0.8)[1]["images"][1]["candidates"]) == 4


def test_images_64_apart_share_no_candidate(tiny):
    latents = (tiny.latent(64, 64, batch_index=[index]) for index in (0, 64, 128))
    tried = torch.cat([x for latent in latents for x in starts(tiny, latent_image=latent)[2][:-1]])
    assert len(tried.flatten(1).unique(dim=0)) == 12


def test_images_that_were_given_one_noise_keep_one_winner(tiny):
    """As after Latent Batch Seed Behavior's "fixed"."""
    frames = 30 * torch.randn(6, 4, 8, 8, generator=torch.Generator().manual_seed(1))
    for indices, winners in ([0] * 6, 1), ([0, 1, 2, 3, 4, 5], 2):
        latent = {"samples": frames, "batch_index": indices}
        images = tiny.frap(latent_image=latent, denoise=0.8)[1]["images"]
        assert min(len({image["chosen"] for image in images}), 2) == winners


def test_a_prompt_at_strength_0_has_no_vote(tiny, preset):
    other = tiny.parse("a yellow dog and a white hat")
    (off,) = host.call("ConditioningSetAreaStrength", conditioning=other, strength=0.0)
    (both,) = host.call("ConditioningCombine", conditioning_1=tiny.parse(), conditioning_2=off)
    (picture, report), (alone, own) = (
        tiny.frap(preset=preset, positive=both),
        tiny.frap(preset=preset),
    )
    assert report["images"][0]["candidates"] == pytest.approx(
        own["images"][0]["candidates"], abs=1e-4
    )
    assert tiny.error(picture, alone) < 1e-4 and not report["others"]
