"""The graphs that people already have: samplers, conditioning nodes, masks and stock patches."""

import pytest
import torch

from dev import host

host.start()
from comfy.samplers import SAMPLER_NAMES, SCHEDULER_NAMES  # noqa: E402

OWN_SCHEDULE = ("dpm_fast", "dpm_adaptive")
DOG = ("a big dog", "dog: big")


@pytest.fixture(scope="module")
def tiny(make_rig):
    return make_rig("sdxl", depth=1)


def patch_for(rig, method):
    if method == "divide_and_bind":
        return rig.patched("FRAPDivideAndBind", max_rounds=0)
    return rig.patched("FRAPApply", preset=method)


def updates(section, image=0):
    return [step["updates"] for step in section["images"][image]["steps"]]


@pytest.mark.parametrize(
    ("sampler", "scheduler"),
    [(name, "normal") for name in SAMPLER_NAMES] + [("euler", name) for name in SCHEDULER_NAMES],
)
def test_one_update_a_step_with_every_sampler(tiny, method, sampler, scheduler):
    from comfy.samplers import KSampler

    inputs = {"sampler_name": sampler, "scheduler": scheduler, "steps": 6}
    inputs |= {"latent_image": tiny.latent(64, 64)}
    if sampler == "dpm_adaptive":  # it takes hundreds of steps on a random model
        inputs["denoise"] = 0.75
    picture, report = tiny.run(method, candidates=2, **inputs)
    sigmas = KSampler(tiny.model, 6, "cpu", sampler, scheduler, inputs.get("denoise")).sigmas
    edge = tiny.model.get_model_object("model_sampling").percent_to_sigma(0.5)
    window = [sigma for sigma in sigmas.tolist() if sigma > edge]
    steps = report["images"][0]["steps"]
    assert picture.isfinite().all()
    if sampler in OWN_SCHEDULE:
        assert steps and max(updates(report)) == 1
    else:
        assert [step["sigma"] for step in steps] == window
        assert updates(report)[:-1] == [1] * (len(window) - 1)


def test_cfg_1(sd15, method):
    sd15.holds(method, cfg=1.0)


def custom_sample(rig, guider, latent):
    host.load_extras("custom_sampler")
    (noise,) = host.call("RandomNoise", noise_seed=3)
    (sampler,) = host.call("KSamplerSelect", sampler_name="euler")
    inputs = {"noise": noise, "guider": guider, "sampler": sampler, "sigmas": rig.sigmas()}
    return host.call("SamplerCustomAdvanced", latent_image=latent, **inputs)[0]


def test_basic_guider_in_a_custom_sampler(sd15, method):
    host.load_extras("custom_sampler")
    rig = patch_for(sd15, method)
    latent = host.call("FRAPSelectLatent", **rig.inputs(cfg=1.0))[0]
    (guider,) = host.call("BasicGuider", model=rig.model, conditioning=rig.parse())
    result = custom_sample(rig, guider, latent)
    assert torch.equal(result["samples"], rig.ksampler(cfg=1.0, latent_image=latent))
    assert updates(rig.report_of(result))[0] == 1


def test_a_guider_whose_positive_is_not_first(sd15, method):
    host.load_extras("custom_sampler")
    rig = patch_for(sd15, method)
    conds = {"cond1": rig.parse(), "cond2": rig.parse(*DOG), "negative": rig.encode("blurry")}
    (guider,) = host.call("DualCFGGuider", model=rig.model, style="regular", **conds)
    report = rig.report_of(custom_sample(rig, guider, rig.latent()))
    expected = rig.traced()[1]["images"][0]["steps"][0]["loss"]
    assert report["images"][0]["steps"][0]["loss"] == pytest.approx(expected, abs=1e-5)
    assert not report["others"]


def test_a_parsed_negative_is_left_alone(sd15, method):
    assert not sd15.holds(method, negative=sd15.parse(*DOG))["others"]
    assert not sd15.holds(method, negative=sd15.parse())["others"]


@pytest.mark.parametrize("zsnr", [False, True])
def test_v_prediction(sd15, method, zsnr):
    host.load_extras("model_advanced")
    sd15.patched("ModelSamplingDiscrete", sampling="v_prediction", zsnr=zsnr).holds(method)


def test_concat_optimises_the_first_part_and_says_so(sd15, preset):
    parts = {"conditioning_to": sd15.parse(), "conditioning_from": sd15.parse(*DOG)}
    (positive,) = host.call("ConditioningConcat", **parts)
    report = sd15.holds(preset, positive=positive)
    weights = report["images"][0]["steps"][-1]["weights"]
    assert weights[3] > 1 and weights[77:] == [1] * 77 and len(report["tokens"]) == 154
    assert "appended" in report["notes"][0]


def test_concat_with_nursing(sd15):
    parts = {"conditioning_to": sd15.parse(), "conditioning_from": sd15.encode("a dog")}
    (positive,) = host.call("ConditioningConcat", **parts)
    for method in "divide_and_bind", "syngen":
        assert "appended" in sd15.holds(method, positive=positive)["notes"][0]


def test_a_changed_embedding_stops_with_the_way_to_rewire(sd15, method):
    parts = {"conditioning_to": sd15.parse(), "conditioning_from": sd15.encode("a photo")}
    (averaged,) = host.call("ConditioningAverage", conditioning_to_strength=0.8, **parts)
    (zeroed,) = host.call("ConditioningZeroOut", conditioning=sd15.parse())
    watched, passes = sd15.watching()
    for positive in averaged, zeroed:
        with pytest.raises(ValueError, match="changed after FRAP Parse Prompt.*conditioning input"):
            watched.run(method, positive=positive)
    assert not passes
    sd15.holds(method, positive=sd15.parse(conditioning=averaged))
    sd15.holds(method, negative=zeroed)


def combine(*parts):
    return host.call("ConditioningCombine", conditioning_1=parts[0], conditioning_2=parts[1])[0]


def in_area(conditioning, x, width=64):
    area = {"width": width, "height": 128, "x": x, "y": 0}
    return host.call("ConditioningSetArea", conditioning=conditioning, **area)[0]


def test_each_prompt_of_a_combine_has_its_own_weights(sd15, method):
    watched, passes = sd15.watching()
    positive = combine(combine(sd15.parse(), sd15.encode("a photo")), sd15.parse(*DOG))
    _, report = watched.run(method, positive=positive)
    second = [seen for seen in passes if seen["sigma"] == sd15.sigmas()[1] and seen["finished"]]
    rows = torch.cat([seen["text"] for seen in second])
    expected = [sd15.encode("a photo")[0][0], sd15.encode("blurry")[0][0]]
    for section, alone in zip((report, *report["others"]), ([], DOG), strict=True):
        steps, own = section["images"][0]["steps"], sd15.run(method, positive=sd15.parse(*alone))[1]
        assert steps[0]["loss"] == pytest.approx(own["images"][0]["steps"][0]["loss"], abs=1e-5)
        assert steps[1]["weights"] == pytest.approx(own["images"][0]["steps"][1]["weights"], 1e-4)
        expected.append(sd15.weighted([steps[1]["weights"]], sd15.parse(*alone))[0][0])
    assert len(rows) == 4
    assert all((rows - text).abs().amax((1, 2)).min() < 1e-5 for text in expected)


def test_areas_never_weight_the_negative(sd15, method):
    """The host gives the negative a copy of each area's entry, with its mark and uuid."""
    positive = combine(in_area(sd15.parse(), 0), in_area(sd15.parse(*DOG), 64))
    watched, passes = sd15.watching()
    _, report = watched.run(method, candidates=2, positive=positive)
    assert updates(report)[0] == updates(report["others"][0])[0] == 1
    negatives = [
        text
        for seen in passes
        for kind, text in zip(seen["kinds"], seen["text"].chunk(len(seen["kinds"])), strict=True)
        if kind == 1
    ]
    assert negatives and all((text == sd15.encode("blurry")[0][0]).all() for text in negatives)


def test_an_area_on_a_parsed_negative(sd15, method):
    assert not sd15.holds(method, negative=in_area(sd15.parse(*DOG), 64))["others"]


def test_nursing_moves_only_its_area(sd15):
    watched, passes = sd15.watching()
    positive = combine(sd15.encode("a photo"), in_area(sd15.parse(), 64))
    watched.ksampler(positive=positive)
    watched.run("divide_and_bind", positive=positive)
    whole = [s["x"][0] for s in passes if s["x"].shape[3] == 16 and s["sigma"] > 14]
    moved = (whole[-1] - whole[0]).abs()
    assert moved[..., :8].max() == 0 < moved[..., 8:].mean()


def test_set_mask(sd15, method):
    mask = torch.zeros(1, 128, 128)
    mask[:, :, 64:] = 1
    inputs = {"conditioning": sd15.parse(), "mask": mask, "set_cond_area": "mask bounds"}
    sd15.holds(method, positive=host.call("ConditioningSetMask", **inputs)[0])


def test_timestep_ranges(sd15, method):
    def during(conditioning, start, end):
        inputs = {"conditioning": conditioning, "start": start, "end": end}
        return host.call("ConditioningSetTimestepRange", **inputs)[0]

    positive = combine(during(sd15.parse(), 0, 0.2), during(sd15.parse(*DOG), 0.2, 1))
    _, report = sd15.run(method, candidates=2, steps=8, positive=positive)
    steps = [
        [s["step"] for s in part["images"][0]["steps"]] for part in (report, *report["others"])
    ]
    assert steps == [[0, 1], [2, 3]]
    late = combine(during(sd15.encode(), 0, 0.7), during(sd15.parse(*DOG), 0.7, 1))
    picture, report = sd15.run(method, candidates=2, positive=late)
    assert torch.equal(picture, sd15.ksampler(positive=late))
    assert all("timestep range" in note for note in report["notes"]) and report["notes"]


def a_picture(images=1):
    return torch.randn(images, 4, 16, 16, generator=torch.Generator().manual_seed(1))


def test_img2img(sd15, method):
    sd15.holds(method, steps=8, denoise=0.8, window=3, latent_image={"samples": a_picture()})


@pytest.mark.parametrize("sampler", ["euler", "ddim"])
def test_inpainting_keeps_what_is_outside_the_mask(sd15, method, sampler):
    mask = torch.zeros(2, 1, 16, 16)
    mask[0, :, 8:], mask[1, :, :8] = 1, 1
    latent = {"samples": a_picture(2), "noise_mask": mask}
    sd15.holds(method, latent_image=latent, sampler_name=sampler)
    picture, _ = sd15.run(method, candidates=2, latent_image=latent, sampler_name=sampler)
    assert ((picture - a_picture(2)) * (1 - mask)).abs().max() < 1e-4


def test_an_inpainting_model(make_rig, method):
    rig = make_rig("sd15", in_channels=9)
    rig.model.model.set_inpaint()
    rig.holds(method)


@pytest.mark.parametrize("denoise", [0.4, 0.0])
def test_a_second_pass_is_the_stock_picture_at_the_stock_cost(sd15, method, denoise):
    watched, passes = sd15.watching()
    inputs = {"denoise": denoise, "latent_image": {"samples": a_picture()}}
    if denoise:
        picture, report = watched.run(method, candidates=4, **inputs)
        assert len(passes) == 4 and "starts after" in report["notes"][0]
    else:
        picture = watched.frap(**inputs)[0]
    assert torch.equal(picture, sd15.ksampler(**inputs))


def test_a_run_split_over_two_samplers(sd15, method):
    rig = patch_for(sd15, method)
    inputs = rig.inputs(steps=8, noise_seed=3, return_with_leftover_noise="enable")
    del inputs["seed"]
    (first,) = host.call("KSamplerAdvanced", add_noise="enable", end_at_step=2, **inputs)
    inputs |= {"latent_image": first, "start_at_step": 2}
    (second,) = host.call("KSamplerAdvanced", add_noise="disable", **inputs)
    steps = [rig.report_of(latent)["images"][0]["steps"] for latent in (first, second)]
    assert [step["sigma"] for part in steps for step in part] == rig.sigmas(8)[:4].tolist()
    assert steps[1][0]["weights"] == [1] * 77 and steps[1][0]["updates"] == 1


def test_a_later_apply_replaces_an_earlier_one(sd15, preset):
    once = sd15.patched("FRAPApply", preset=preset)
    earlier = sd15.patched("FRAPApply", preset="paper", strength=2.0)
    assert torch.equal(earlier.patched("FRAPApply", preset=preset).ksampler(), once.ksampler())
    assert torch.equal(earlier.frap(preset=preset)[0], sd15.frap(preset=preset)[0])
    assert not torch.equal(earlier.ksampler(), once.ksampler())


def test_one_patched_model_in_several_samplers(sd15, method):
    rig = patch_for(sd15, method)
    other = {"positive": sd15.parse(*DOG), "latent_image": sd15.latent(96, 64)}
    first = rig.ksampler()
    assert torch.equal(rig.ksampler(**other), sd15.run(method, **other)[0])
    picture, report = rig.traced(positive=sd15.encode())
    assert torch.equal(picture, sd15.ksampler()) and "not parsed" in report["notes"][0]
    assert rig.report_of({"samples": first})["objects"][0]["noun"] == "cat"


def test_controlnet_with_pag(sd15, method, controlled):
    host.load_extras("pag")
    rig = sd15.patched("PerturbedAttentionGuidance")
    positive, negative = controlled(rig, rig.parse(), rig.encode("blurry"))
    conds = {"positive": positive, "negative": negative}
    rig.holds(method, **conds)
    both = rig.run(method, **conds)[0]
    assert rig.error(both, rig.run(method)[0]) > 1e-3
    assert rig.error(both, sd15.run(method, **conds)[0]) > 1e-4


@pytest.mark.parametrize(
    ("extra", "node"),
    [
        ("sag", "SelfAttentionGuidance"),
        ("freelunch", "FreeU_V2"),
        ("model_advanced", "RescaleCFG"),
        ("cfg", "CFGZeroStar"),
    ],
)
def test_other_stock_patches(sd15, method, extra, node):
    host.load_extras(extra)
    sd15.patched(node).holds(
        method, latent_image=sd15.latent(320, 320) if extra == "sag" else sd15.latent()
    )


@pytest.mark.parametrize("node", ["EasyCache", "LazyCache"])
def test_a_cache_never_sees_a_watched_pass(sd15, method, node):
    host.load_extras("easycache")
    rig = sd15.patched(node, reuse_threshold=3.0, start_percent=0.0)
    inputs = {"steps": 12, "candidates": 2}
    assert torch.equal(rig.run(method, strength=0, steps=12)[0], rig.ksampler(steps=12))
    (picture, cached), (plain, full) = rig.run(method, **inputs), sd15.run(method, **inputs)
    assert cached["images"][0]["candidates"] == full["images"][0]["candidates"]
    assert cached["images"][0]["steps"][0] == full["images"][0]["steps"][0]
    assert picture.isfinite().all() and not torch.equal(picture, plain)


def test_a_compiled_model_runs_uncompiled_only_while_watched(sd15, preset):
    from comfy_api.torch_helpers import set_torch_compile_wrapper

    compiled = []

    def count(executor, *args, **kwargs):
        compiled.append(type(executor.class_obj.diffusion_model).__name__ == "OptimizedModule")
        return executor(*args, **kwargs)

    model = sd15.model.clone()
    set_torch_compile_wrapper(model, backend="eager")
    model.add_wrapper("apply_model", count)
    with torch.compiler.set_stance("force_eager"):
        picture, _ = sd15.using(model).run(preset, cfg=1.0)
    assert compiled == [False, False, True, True]
    assert torch.equal(picture, sd15.run(preset, cfg=1.0)[0])
