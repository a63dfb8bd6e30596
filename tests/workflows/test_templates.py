"""ComfyUI's official templates, with small models in their loaders' place and FRAP after them.

The real front end converts each one. Prompts, samplers, steps and guidance stay as they are.
"""

import json

import pytest
import torch
from comfyui_workflow_templates import get_asset_path
from PIL import Image
from safetensors.torch import save_file

from dev.workflows import node, small_model

TEMPLATES = {
    "sdxl_simple_example": "sdxl",
    "sdxl_refiner_prompt_example": "sdxl",
    "sdxlturbo_example": "sdxl",
    "sdxl_revision_text_prompts": "revision",
    "image_z_image_turbo": "zimage",
    "image_z_image": "zimage",
    "flux_dev_checkpoint_example": "flux",
    "flux_dev_full_text_to_image": "flux",
    "flux1_krea_dev": "flux",
    "flux_schnell": "schnell",
    "flux_schnell_full_text_to_image": "schnell",
    "image_qwen_image": "qwen",
    "image_qwen_Image_2512": "qwen",
    "text_to_video_wan": "wan",
    "video_wan2_2_14B_t2v": "wan",
    "video_wan2_2_5B_ti2v": "wan5b",
}
FEW_STEPS = {
    *("sdxlturbo_example", "image_z_image_turbo", "video_wan2_2_14B_t2v"),
    *("flux_schnell", "flux_schnell_full_text_to_image"),
}
"""Under ten, which may leave no time for a second candidate. Every other template must choose."""
NO_TIME = "candidates would take too long"
NO_RIVALS = "no two things of the prompt compete"
ONE_STEP = "too few steps"
RIVALS = "a red cat, a blue bench and a green apple"
NEWER = {"image_z_image", "image_qwen_Image_2512"}
"""Not in the package that ComfyUI 0.3.75 installs."""

MODEL, CLIP, VAE, VISION = range(4)
LOADERS = {
    "CheckpointLoaderSimple": (MODEL, CLIP, VAE),
    "UNETLoader": (MODEL,),
    "CLIPLoader": (CLIP,),
    "DualCLIPLoader": (CLIP,),
    "VAELoader": (VAE,),
    "CLIPVisionLoader": (VISION,),
}
SAMPLERS = {"KSampler", "KSamplerAdvanced", "SamplerCustom"}
SIZE = {"width": 64, "height": 64, "length": 5}
LORA_LAYERS = {"qwen": "transformer_blocks.0.attn.to_q", "wan": "blocks.0.cross_attn.q"}


def read_template(name):
    try:
        file = get_asset_path(name, f"{name}.json")
    except KeyError:
        if name not in NEWER:
            raise
        pytest.skip(f"this ComfyUI's templates have no {name}")
    with open(file, encoding="utf-8") as stream:
        return json.load(stream)


def with_frap(prompt, model):
    """Each model loader gets a FRAP of its own, as a refiner's or Wan 2.2's second model would."""
    small = node("SmallRevisionLoader") if model == "revision" else small_model(model)
    loaders = {
        key: LOADERS[n["class_type"]] for key, n in prompt.items() if n["class_type"] in LOADERS
    }
    fraps = [key for key, gives in loaders.items() if MODEL in gives]

    def moved(value):
        if not (isinstance(value, list) and value[0] in loaders):
            return value
        kind = loaders[value[0]][value[1]]
        if kind in (MODEL, CLIP):
            return [value[0] if value[0] in fraps else fraps[0], kind]
        return ["small", kind]

    result = {"small": small}
    result |= {k: node("FRAPEnable", model=["small", MODEL], clip=["small", CLIP]) for k in fraps}
    for key in prompt.keys() - loaders:
        inputs = {name: moved(value) for name, value in prompt[key]["inputs"].items()}
        result[key] = node(prompt[key]["class_type"], **inputs)
        result[key]["inputs"] |= {name: SIZE[name] for name in SIZE.keys() & inputs.keys()}
    return result


def supply_files(prompt, model, base):
    """Small ones, under the names that the template asks for."""
    for inputs in (n["inputs"] for n in prompt.values()):
        if name := inputs.get("lora_name"):
            layer, values = f"diffusion_model.{LORA_LAYERS[model]}", torch.linspace(-0.1, 0.1, 64)
            lora = {"lora_up": values[:, None].clone(), "lora_down": values[None].clone()}
            (folder := base / "models" / "loras").mkdir(exist_ok=True)
            save_file({f"{layer}.{part}.weight": t for part, t in lora.items()}, folder / name)
        if isinstance(name := inputs.get("image"), str):
            Image.radial_gradient("L").convert("RGB").save(base / "input" / name)


def add_reports(prompt):
    """-> the node that shows each sampler's report, the one that starts the picture first."""
    samplers = {key: n["inputs"] for key, n in prompt.items() if n["class_type"] in SAMPLERS}
    for key, inputs in samplers.items():
        prompt[f"{key} trace"] = node("FRAPGetTrace", model=inputs["model"], latent=[key, 0])
        prompt[f"{key} inspect"] = node("FRAPInspect", trace=[f"{key} trace", 0])
        prompt[f"{key} report"] = node("PreviewAny", source=[f"{key} inspect", 2])
    order = sorted(samplers, key=lambda key: samplers[key]["latent_image"][0] in samplers)
    return [f"{key} report" for key in order]


def chose(report):
    losses = report["images"][0]["candidates"]
    return len(losses) > 1 and None not in losses


def weighted(report):
    return any(weight != 1 for step in report["images"][0]["steps"] for weight in step["weights"])


def run(server, prompt, shown):
    outputs = server.run(prompt)["outputs"]
    saves = [key for key, n in prompt.items() if n["class_type"].startswith("Save")]
    assert saves and all(outputs[key]["images"] for key in saves)
    return [json.loads(outputs[key]["text"][0]) for key in shown]


def says(report, words):
    return any(words in note for note in report["notes"])


@pytest.mark.parametrize("name", TEMPLATES)
def test_frap_chooses_and_weights_in_an_official_template_or_says_why_not(shared_editor, name):
    model, server = TEMPLATES[name], shared_editor.server
    shared_editor.load(read_template(name))
    prompt = with_frap(shared_editor.export()[1], model)
    supply_files(prompt, model, server.base)
    shown = add_reports(prompt)
    first, *later = run(server, prompt, shown)
    assert first["objects"]
    assert chose(first) != says(first, NO_TIME), first["notes"]
    assert chose(first) or name in FEW_STEPS
    one_step = name == "sdxlturbo_example"
    assert weighted(first) != says(first, ONE_STEP if one_step else NO_RIVALS), first["notes"]
    for report in later:  # a refiner, or Wan 2.2's second model
        assert not chose(report) and (weighted(report) or report["notes"])

    if not (chose(first) and weighted(first)):
        # Take away the causes that the notes gave, and both must happen.
        for each in prompt.values():
            if each["class_type"].startswith("CLIPTextEncode"):
                texts = each["inputs"].keys() & {"text", "clip_l", "t5xxl"}
                each["inputs"] |= dict.fromkeys(texts, RIVALS)
            elif each["class_type"] == "FRAPEnable":
                each["inputs"]["candidates"] = 2
            elif each["class_type"] == "SDTurboScheduler":
                each["inputs"]["steps"] = 4
        first, *_ = run(server, prompt, shown)
        assert chose(first) and weighted(first), first["notes"]
