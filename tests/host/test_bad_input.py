"""Bad input is refused before the UNet runs, with the cause and the cure."""

import pytest
import torch

from dev import host


@pytest.fixture
def unused(tiny):
    watched, passes = tiny.watching()
    yield watched
    assert not passes


@pytest.mark.parametrize("name", ["HunyuanVideo", "AuraFlow", "SVD_img2vid"])
@pytest.mark.parametrize(
    "node", ["FRAPKSampler", "FRAPSelectLatent", "FRAPApply", "FRAPDivideAndBind", "FRAPEnable"]
)
def test_an_unsupported_model(tiny, name, node):
    from comfy import model_patcher, supported_models

    kind = getattr(supported_models, name)
    config = kind(kind.unet_config | {"disable_unet_model_creation": True})
    cpu = torch.device("cpu")
    model = model_patcher.ModelPatcher(config.get_model({}), cpu, cpu)
    inputs = tiny.inputs() if "Sampler" in node or "Select" in node else {}
    inputs |= {"clip": tiny.clip} if node == "FRAPEnable" else {}
    with pytest.raises(ValueError, match=f"SD1.x, SD2.x, SDXL.*this one is {name}"):
        host.call(node, **inputs | {"model": model})


@pytest.mark.parametrize("node", ["FRAPKSampler", "FRAPSelectLatent"])
def test_a_prompt_that_was_never_parsed(unused, node):
    inputs = unused.inputs(positive=unused.encode(), negative=unused.parse())
    with pytest.raises(ValueError, match=r"never parsed.*FRAP Parse Prompt"):
        host.call(node, **inputs)


def test_a_misspelt_object(tiny):
    with pytest.raises(ValueError, match=r'"teapto".*Did you mean "teapot"'):
        tiny.parse("a red teapot", "teapto")


@pytest.mark.parametrize(
    "other", ["a red cat and a blue bench, " * 12, "a red dog and a blue bench"]
)
def test_a_conditioning_of_other_text(tiny_rig, other):
    with pytest.raises(ValueError, match=r"conditioning does not fit the text.*same text"):
        tiny_rig.parse(conditioning=tiny_rig.encode(other))


def test_a_conditioning_of_the_same_text_is_used_as_it_is(tiny_rig):
    given = tiny_rig.encode("a (red:1.4) cat and a blue (bench:0.7)")
    assert tiny_rig.parse(conditioning=given)[0][0] is given[0][0]
    assert "frap" not in given[0][1]
    assert tiny_rig.steps(positive=tiny_rig.parse(conditioning=given))[-1]["weights"][3] != 1


@pytest.mark.parametrize("pick", ["best", "-1", "1.5", "32", "1, two"])
def test_a_pick_that_is_no_candidate(unused, pick):
    with pytest.raises(ValueError, match=r"in pick is no candidate.*0 to 31"):
        unused.enabled(pick=pick)


def test_a_pick_for_another_batch(unused):
    with pytest.raises(ValueError, match="pick names 2 candidates, and the batch has 3 images"):
        unused.frap(pick="1, 2", latent_image=unused.latent(images=3))


@pytest.mark.parametrize("change", [{"weights_until": 2}, {"loss_presence": "most"}])
def test_a_setting_out_of_range(change):
    with pytest.raises(ValueError, match=f"{next(iter(change))} is .* Use "):
        host.call("FRAPSettings", **change)


def test_a_trace_of_another_models_latent(tiny):
    latent = {"samples": tiny.ksampler()}
    with pytest.raises(ValueError, match="no FRAP patch"):
        tiny.report_of(latent)
    with pytest.raises(ValueError, match="made this latent"):
        tiny.patched("FRAPApply").report_of(latent)
