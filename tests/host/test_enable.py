"""The one node: any encoder, any sampler, and never a stopped workflow."""

import pytest
import torch

from dev import host

host.start()
import comfy.samplers  # noqa: E402
from comfy_execution.validation import validate_node_input  # noqa: E402

FRESH = ["euler_ancestral", "dpmpp_2m_sde", "dpmpp_sde", "er_sde", "lcm", "sa_solver"]


def sampled(rig, **given):
    return rig.traced(**{"positive": rig.encode()} | given)


def advanced(rig, latent, start, end, steps=16, **given):
    inputs = rig.inputs(positive=rig.encode(), latent_image=latent, steps=steps, **given)
    inputs |= {"noise_seed": inputs.pop("seed"), "start_at_step": start, "end_at_step": end}
    inputs["add_noise"] = "disable" if start else "enable"
    inputs["return_with_leftover_noise"] = "enable" if end < steps else "disable"
    return host.call("KSamplerAdvanced", **inputs)[0]


def test_every_stock_sampler_node_draws_the_same_picture(tiny):
    host.load_extras("custom_sampler")
    rig = tiny.enabled(candidates=3)
    picture, report = sampled(rig)
    assert len(report["images"][0]["candidates"]) == 3 and not report["notes"]
    assert report["objects"][1] == {"noun": "bench", "modifiers": ["blue"]}
    conds = {
        "model": rig.model,
        "positive": rig.encode(),
        "negative": rig.encode("blurry"),
        "cfg": 2.0,
    }
    shared = {"sampler": host.call("KSamplerSelect", sampler_name="euler")[0]}
    shared |= {"sigmas": rig.sigmas(), "latent_image": rig.latent()}
    parts = {"guider": host.call("CFGGuider", **conds)[0]}
    parts["noise"] = host.call("RandomNoise", noise_seed=3)[0]
    for latent in (
        advanced(rig, rig.latent(), 0, 4, steps=4),
        host.call("SamplerCustom", noise_seed=3, **conds, **shared)[0],
        host.call("SamplerCustomAdvanced", **parts, **shared)[0],
    ):
        assert torch.equal(latent["samples"], picture) and rig.report_of(latent) == report


def test_typed_objects_need_not_fit_the_negative_prompt(tiny):
    _, report = sampled(tiny.enabled(objects="bench: blue", candidates=2))
    assert report["objects"] == [{"noun": "bench", "modifiers": ["blue"]}]


@pytest.mark.parametrize("cut", [8, 13])
def test_a_run_split_after_the_window_equals_the_unsplit_run(tiny, preset, cut):
    rig = tiny.enabled(preset=preset)
    whole, first = advanced(rig, rig.latent(), 0, 16), advanced(rig, rig.latent(), 0, cut)
    assert rig.report_of(first)["images"] == rig.report_of(whole)["images"]
    second = advanced(rig, first, cut, 16)
    assert rig.error(second["samples"], whole["samples"]) < 1e-5
    assert "set to add none" in rig.report_of(second)["notes"][0]


def test_split_sigmas_count_as_the_whole_schedule(tiny):
    host.load_extras("custom_sampler")
    count = host.pack("nodes.host.sampling.context").planned_steps
    high, low = host.call("SplitSigmas", sigmas=tiny.sigmas(20), step=12)
    assert (count(high), count(low), count(high.clone())) == (20, 8, 12)


@pytest.mark.parametrize(
    ("steps", "scheduler", "denoise"),
    [(1, "normal", 1.0), (2, "sgm_uniform", 1.0), (3, "normal", 1.0), (10, "normal", 0.55)],
)
def test_too_few_steps_to_act_are_named(tiny, preset, steps, scheduler, denoise):
    given = {"steps": steps, "scheduler": scheduler, "denoise": denoise}
    picture, report = tiny.applying(preset).traced(**given)
    assert torch.equal(picture, tiny.ksampler(**given)) and "too few steps" in report["notes"][0]


@pytest.mark.parametrize("sampler", FRESH)
def test_fresh_noise_waits_for_the_layout_and_then_shapes_the_detail(tiny, sampler):
    """With one starting noise and two seeds for the sampler's own."""
    rig, passes = tiny.enabled(candidates=2).watching()
    noise = torch.randn(1, 4, 8, 8, generator=torch.Generator().manual_seed(0))
    inputs = rig.model, noise, 2.0, comfy.samplers.sampler_object(sampler), rig.sigmas(8)
    inputs += rig.encode(), rig.encode(""), torch.zeros_like(noise)
    with torch.inference_mode():
        one, other = (comfy.sample.sample_custom(*inputs, seed=seed) for seed in (1, 2))
    halfway = [
        s["x"] for s in passes if s["sigma"] == pytest.approx(rig.sigmas(8)[4]) and s["finished"]
    ]
    assert torch.equal(halfway[0], halfway[-1]) and len(halfway) > 1
    assert rig.error(one, other) > 0.005
    assert len(rig.report_of({"samples": one})["images"][0]["candidates"]) == 2


def test_exactly_the_stock_samplers_that_add_noise_are_settled(tiny):
    quiet = host.pack("nodes.host.stages.settle").without_fresh_noise
    row_by_row = host.pack("nodes.host.stages.choose").ROW_BY_ROW
    model = tiny.model.clone()
    model.set_model_unet_function_wrapper(lambda run, call: call["input"] / 2)
    inputs = {"model": model, "positive": tiny.encode(), "negative": tiny.encode(""), "cfg": 2.0}
    inputs |= {"steps": 10, "scheduler": "normal", "add_noise": "disable"}
    inputs |= {"latent_image": {"samples": torch.ones(1, 4, 2, 2)}}
    inputs["return_with_leftover_noise"] = "disable"
    for name in comfy.samplers.SAMPLER_NAMES:
        one, other = (
            host.call("KSamplerAdvanced", sampler_name=name, noise_seed=seed, **inputs)[0][
                "samples"
            ]
            for seed in (1, 2)
        )
        sampler = comfy.samplers.sampler_object(name)
        assert bool(quiet(sampler)) != torch.equal(one, other), name
        assert not row_by_row.fullmatch(sampler.sampler_function.__name__) or not quiet(sampler)


@pytest.mark.parametrize("sampler", FRESH)
@pytest.mark.parametrize("steps", [1, 2, 3])
def test_a_short_run_with_fresh_noise(tiny, sampler, steps):
    given = {"sampler_name": sampler, "steps": steps, "latent_image": tiny.latent(64, 64)}
    assert sampled(tiny.enabled(candidates=2), **given)[0].isfinite().all()


def test_saved_settings_still_skip_the_choice_with_fresh_noise(tiny):
    report = tiny.frap(preset="adaptive", sampler_name="euler_ancestral")[1]
    assert not report["images"][0]["candidates"] and "fresh noise" in report["notes"][0]


def averaged(rig):
    parts = {"conditioning_to": rig.encode(), "conditioning_from": rig.encode("a photo")}
    return host.call("ConditioningAverage", conditioning_to_strength=0.5, **parts)[0]


def zeroed(rig):
    return host.call("ConditioningZeroOut", conditioning=rig.encode())[0]


@pytest.mark.parametrize(
    ("widgets", "encode", "cause"),
    [
        ({}, averaged, "Conditioning (Average)"),
        ({}, zeroed, "Zero Out"),
        (
            {"objects": "teapot"},
            lambda rig: rig.encode(),
            '"teapot" in objects is not in the prompt',
        ),
        ({"pick": "1, 2"}, lambda rig: rig.encode(), "pick names 2 candidates"),
        ({}, lambda rig: rig.encode(""), "No objects"),
    ],
)
def test_a_prompt_that_cannot_be_followed_samples_as_stock(tiny, preset, widgets, encode, cause):
    rig = tiny.enabled(preset=preset, candidates=2, **widgets)
    picture, report = sampled(rig, positive=encode(rig))
    assert (
        torch.equal(picture, tiny.ksampler(positive=encode(tiny))) and cause in report["notes"][0]
    )


def tiled(model):
    def halves(apply_model, args):
        tiles = args["input"].chunk(2, dim=3)
        return torch.cat([apply_model(t, args["timestep"], **args["c"]) for t in tiles], dim=3)

    model.set_model_unet_function_wrapper(halves)


def negpip(model):
    model.set_model_attn2_patch(lambda q, k, v, options: (q, k[:, 0:76:2], v[:, 1::2]))


def rolled_late(model):
    """It clashes only once the run is under way."""

    def roll(apply_model, args):
        text = args["c"]["c_crossattn"].roll(int(args["timestep"][0] < 10), 1)
        return apply_model(args["input"], args["timestep"], **args["c"] | {"c_crossattn": text})

    model.set_model_unet_function_wrapper(roll)


@pytest.mark.parametrize(
    ("pack", "cause"), [(tiled, "Tiled Diffusion"), (negpip, "NegPiP"), (rolled_late, "replaces")]
)
@pytest.mark.parametrize("candidates", [1, 2])
def test_a_clashing_patch_samples_as_stock(tiny, preset, pack, cause, candidates):
    rig = tiny.enabled(preset=preset, candidates=candidates).hooked(pack)
    picture, report = sampled(rig, sampler_name="euler_ancestral")
    assert torch.equal(picture, tiny.hooked(pack).ksampler(sampler_name="euler_ancestral"))
    assert cause in report["notes"][-1] and "Bypass" in report["notes"][-1].title()


def test_a_patch_that_fails_only_beside_frap_samples_as_stock(tiny):
    def by_step(model):
        """It looks each sigma up in the run's own schedule, which a trial's are not in."""

        def wrapper(apply_model, args):
            tiny.sigmas().tolist().index(float(args["timestep"][0]))
            return apply_model(args["input"], args["timestep"], **args["c"])

        model.set_model_unet_function_wrapper(wrapper)

    picture, report = sampled(tiny.enabled(candidates=2).hooked(by_step))
    assert torch.equal(picture, tiny.ksampler()) and "is not in list" in report["notes"][0]


def test_a_cancel_is_not_taken_for_a_clash(tiny):
    from comfy.model_management import InterruptProcessingException

    def cancel(apply_model, args):
        calls.append(args)
        raise InterruptProcessingException

    calls, rig = [], tiny.enabled().hooked(lambda m: m.set_model_unet_function_wrapper(cancel))
    with pytest.raises(InterruptProcessingException):
        sampled(rig)
    assert len(calls) == 1


def test_a_clip_that_went_around_the_node_is_named(tiny):
    picture, report = sampled(tiny.enabled(), positive=tiny.encode())
    assert torch.equal(picture, tiny.ksampler()) and "CLIP that comes out" in report["notes"][0]


def test_divide_and_bind_combines_with_the_node_in_either_order(tiny):
    def nursed(rig):
        return rig.patched("FRAPDivideAndBind", max_rounds=0)

    (one, report), (other, _) = sampled(nursed(tiny.enabled())), sampled(nursed(tiny).enabled())
    assert torch.equal(one, other) and report["others"][0]["method"] == "divide_and_bind"


def test_divide_and_bind_until_0_names_that_setting(tiny):
    assert "until 0" in tiny.patched("FRAPDivideAndBind", until=0.0).traced()[1]["notes"][0]


def test_only_the_stock_nodes_inputs_are_required():
    host.load(host.ROOT)
    required = {
        k: n.INPUT_TYPES()["required"]
        for k, n in host.start().NODE_CLASS_MAPPINGS.items()
        if k.startswith(("FRAP", "KSampler", "CLIPTextEncode"))
    }
    assert required["FRAPEnable"].keys() == {"model", "clip"}
    assert required["FRAPParsePrompt"].keys() == required["CLIPTextEncode"].keys()
    for ours in "FRAPKSampler", "FRAPSelectLatent":  # a selector node's output links by its type
        assert list(required[ours]) == list(required["KSampler"])
        for name, (kind, _) in required["KSampler"].items():
            assert validate_node_input(kind, required[ours][name][0]), name
