"""The scoring models but the detector are small random ones of the real classes."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers as tf
from open_clip import OPENAI_IMAGENET_TEMPLATES
from PIL import Image
from safetensors.torch import save_file

from benchmarks.paper import loading, recipes
from benchmarks.paper.__main__ import main
from benchmarks.paper.generation import draw
from benchmarks.paper.judges import DETECTOR, Detector
from benchmarks.paper.prompts import Question
from benchmarks.paper.scoring import Scorer
from benchmarks.paper.store import Job
from dev import host, models, transformers
from dev.shapes import model as shapes

PROMPTS = ["a red heart and a blue ring", "a green cross"]
LAYERS = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
VISION = LAYERS | {"image_size": 32, "patch_size": 8}


@pytest.fixture(scope="module")
def judges(tmp_path_factory):
    """The folders of a CLIP, a captioner and an answerer."""
    words = "[PAD] [UNK] [CLS] [SEP] [MASK] [DEC] a picture of is there yes no red heart ring ?"
    bert = tf.BertTokenizer({word: i for i, word in enumerate(words.split())})
    bert.add_special_tokens({"bos_token": "[DEC]"})
    bert.model_input_names, bert.model_max_length = ["input_ids", "attention_mask"], 512
    blip_processor = tf.BlipProcessor(tf.BlipImageProcessor(size={"height": 32, "width": 32}), bert)
    blip_text = LAYERS | {"vocab_size": len(bert), "bos_token_id": 5, "sep_token_id": 3}
    blip = tf.BlipConfig(text_config=blip_text, vision_config=VISION)
    clip_processor = tf.CLIPProcessor(
        tf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32),
        tf.CLIPTokenizer.from_pretrained(
            host.comfyui_dir() / "comfy" / "sd1_tokenizer", model_max_length=77
        ),
    )
    folders = {}
    for name, model, processor in [
        (
            "clip",
            tf.CLIPModel(tf.CLIPConfig(text_config=LAYERS, vision_config=VISION)),
            clip_processor,
        ),
        ("captioner", tf.BlipForConditionalGeneration(blip), blip_processor),
        ("answerer", tf.BlipForQuestionAnswering(blip), blip_processor),
    ]:
        folders[name] = str(tmp_path_factory.mktemp(name))
        models.fill(model, seed=1)
        model.save_pretrained(folders[name])
        processor.save_pretrained(folders[name])
    return folders


@pytest.fixture(scope="module")
def pictures():
    return [Image.new("RGB", (48, 40), colour) for colour in ("red", "navy", "#dfc")]


@pytest.fixture(scope="module")
def scorer(judges):
    return Scorer(**judges)


@pytest.fixture(scope="module")
def embed(judges, pictures):
    """The pictures' and some texts' embeddings, from CLIP's own forward pass."""
    model = tf.CLIPModel.from_pretrained(judges["clip"]).requires_grad_(False)
    processor = tf.CLIPProcessor.from_pretrained(judges["clip"])

    def embed(*texts):
        output = model(**processor(pictures, list(texts), return_tensors="pt", padding=True))
        return output.image_embeds, output.text_embeds

    return embed


def test_the_similarities_are_cosines_with_the_templated_prompt(scorer, pictures, embed):
    def templated(text):
        return embed(*(template(text) for template in OPENAI_IMAGENET_TEMPLATES))[1].mean(0)

    def cosine(vector, text):
        return pytest.approx(torch.cosine_similarity(vector, templated(text), 0).item(), abs=1e-5)

    scores = scorer(pictures, "a (red:1.2) heart and a ring", [])
    for score, seen in zip(scores, embed("")[0], strict=True):
        assert score["full_prompt"] == cosine(seen, "a red heart and a ring")
        assert score["text_text"] == cosine(embed(score["caption"])[1][0], "a red heart and a ring")
        parts = [cosine(seen, "a red heart"), cosine(seen, "a ring")]
        assert score["minimum_object"] == min(parts, key=lambda part: part.expected)


def test_clip_iqa_is_a_softmax_over_each_pair_of_descriptions(scorer, pictures, embed):
    words = ["Good", "Bad", "Clean", "Noisy", "Natural", "Synthetic", "Real", "Abstract"]
    seen, anchors = embed(*(f"{word} photo." for word in words))
    logits = 100 * seen @ anchors.T
    expected = torch.sigmoid(logits[:, ::2] - logits[:, 1::2])
    scores = scorer(pictures, "a ring", [])
    assert [s["clip_iqa"] for s in scores] == pytest.approx(expected.mean(1).tolist(), abs=1e-4)
    assert [s["clip_iqa_real"] for s in scores] == pytest.approx(expected[:, 3].tolist(), rel=1e-3)


def test_the_question_score_is_the_share_of_right_answers(scorer, judges, pictures):
    model = tf.BlipForQuestionAnswering.from_pretrained(judges["answerer"])
    processor = tf.BlipProcessor.from_pretrained(judges["answerer"])
    inputs = processor(pictures[0], "Is there a ring?", return_tensors="pt")
    said = processor.decode(model.generate(**inputs, max_new_tokens=8)[0], skip_special_tokens=True)
    asked = [
        Question("Is there a ring?", said.split()[0]),
        Question("Is there a red heart?", "unsayable"),
    ]
    score = scorer(pictures, "a ring", asked)[0]
    assert score["answers"]["Is there a ring?"] == said
    assert score["question_answering"] == 0.5


def test_one_picture_and_an_overlong_prompt_are_scored(scorer, pictures):
    prompt = "a very " * 60 + "red ring"
    (alone,), together = scorer(pictures[:1], prompt, []), scorer(pictures, prompt, [])
    assert alone == pytest.approx(together[0], abs=1e-4)


@pytest.fixture(scope="module")
def command(judges, tmp_path_factory):
    file = tmp_path_factory.mktemp("prompts") / "prompts.txt"
    file.write_text("\n".join(PROMPTS))
    flags = [f"--{name}={folder}" for name, folder in judges.items()]
    flags += [f"--prompts={file}", "--seeds=2", "--steps=4", "--methods", "plain", "fast"]
    return lambda output, *more: main([*flags, f"--output={output}", *more])


@pytest.fixture(scope="module")
def finished(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    command(folder)
    return folder


def rows(file):
    return list(csv.DictReader(file.read_text(encoding="utf-8").splitlines()))


def test_the_plain_pictures_are_the_stock_nodes_pictures(finished):
    model, clip, vae = shapes.load()
    (latent,) = host.call(
        "KSampler",
        model=model,
        positive=host.call("CLIPTextEncode", clip=clip, text=PROMPTS[1])[0],
        negative=host.call("CLIPTextEncode", clip=clip, text="")[0],
        latent_image=host.call("EmptyLatentImage", width=shapes.WIDTH, height=shapes.HEIGHT)[0],
        **{"seed": 1, "steps": 4, "cfg": 7.5, "sampler_name": "ddim", "scheduler": "ddim_uniform"},
    )
    expected = 255 * host.call("VAEDecode", samples=latent, vae=vae)[0][0].numpy()
    saved = np.asarray(Job(finished, "plain", PROMPTS[1], 1).picture())
    assert np.array_equal(saved, expected.astype(np.uint8))


def test_the_tables_sum_up_the_pictures(finished):
    plain, fast = rows(finished / "table.csv")
    assert (plain["method"], plain["pictures"], fast["method"]) == ("plain", "4", "fast")
    assert (plain["unet_calls"], plain["unet_samples"]) == ("4.0", "8.0")
    assert fast["unet_samples"] == "8.0", "four steps leave no time for candidates"
    assert all(fast.values())
    each = [r for r in rows(finished / "pictures.csv") if r["method"] == "fast"]
    mean = np.mean([float(r["full_prompt"]) for r in each])
    assert float(fast["full_prompt"]) == pytest.approx(mean)
    assert [bool(r["minimum_object"]) for r in each] == [True, False, True, False]
    assert f"| {mean:.3f} ± " in (finished / "table.md").read_text(encoding="utf-8")


def test_the_questions_come_from_the_parse(finished):
    answers = Job(finished, "plain", PROMPTS[1], 0).record()["answers"]
    assert list(answers) == ["Is there a cross?", "What color is the cross?"]


def test_the_contact_sheet_starts_with_the_first_picture(finished):
    first = Job(finished, "plain", PROMPTS[0], 0).picture().resize((256, 171))
    with Image.open(finished / "contact_sheet.png") as sheet:
        assert sheet.crop((8, 56, 8 + 256, 56 + 171)).tobytes() == first.tobytes()


def test_an_interrupted_run_carries_on_to_the_same_result(command, finished, tmp_path, monkeypatch):
    finish, drawn = Job.finish, []

    def interrupted_once(job, *result):
        drawn.append(job)
        if len(drawn) == 4:
            job.picture_file.write_bytes(b"half a picture")
            raise KeyboardInterrupt
        finish(job, *result)

    monkeypatch.setattr(Job, "finish", interrupted_once)
    with pytest.raises(SystemExit, match="Run the same command"):
        command(tmp_path)
    command(tmp_path)
    assert len(drawn) == 8 + 1
    resumed, whole = (rows(folder / "pictures.csv") for folder in (tmp_path, finished))
    assert [r | {"seconds": 0} for r in resumed] == [r | {"seconds": 0} for r in whole]


def test_pictures_of_other_settings_are_never_mixed_in(command, finished):
    with pytest.raises(SystemExit, match=r"made with cfg 7\.5.*another --output"):
        command(finished, "--cfg=3")
    assert json.loads((finished / "settings.json").read_text())["cfg"] == 7.5


def test_a_missing_scoring_model_stops_the_run_before_it_draws(command, tmp_path):
    with pytest.raises(SystemExit, match="could not be loaded"):
        command(tmp_path / "run", f"--captioner={tmp_path}")
    assert not (tmp_path / "run" / "pictures").exists()


@pytest.fixture(scope="module")
def short(judges, tmp_path_factory):
    """--short with no time for a second prompt, and the real detector on smaller pictures."""
    folder, detector = tmp_path_factory.mktemp("detector"), Detector(DETECTOR)
    detector.model.save_pretrained(folder)
    size = {"shortest_edge": 128, "longest_edge": 256}
    tf.AutoImageProcessor.from_pretrained(DETECTOR, size=size).save_pretrained(folder)
    flags = ["--short", "--minutes=0", f"--detector={folder}", f"--answerer={judges['answerer']}"]
    return lambda output, *more: main([*flags, f"--output={output}", *more])


def test_the_short_run_stops_on_time_and_carries_on(short, tmp_path):
    for drawn in 2, 4:
        short(tmp_path, "--steps=4")
        assert len(rows(tmp_path / "pictures.csv")) == drawn
    assert len({(row["prompt"], row["seed"]) for row in rows(tmp_path / "pictures.csv")}) == 2
    plain, fast = rows(tmp_path / "table.csv")
    assert plain["missing"] == fast["fails"] == "100.0", "the shapes model draws no real things"
    assert (fast["method"], fast["change"], fast["change_se"]) == ("fast", "0.0", "0.0")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A narrowed SD3 in three files. The host loads its text encoder and VAE only at full size."""
    from comfy import sd, sd1_clip

    folder = tmp_path_factory.mktemp("parts")
    network = transformers.random_transformer("sd3", depth=2, adm_in_channels=2048)
    shape = {"decoder.conv_in.weight": torch.zeros(512, 16, 3, 3)}
    with torch.inference_mode():
        parts = {
            "diffusion-model": network.model.diffusion_model,
            "text-encoders": sd1_clip.SDClipModel(dtype=torch.float16).transformer,
            "vae": sd.VAE(sd=shape).first_stage_model.half(),
        }
        for name, module in parts.items():
            if name != "diffusion-model":
                for parameter in module.parameters():
                    parameter.fill_(0.01)
            save_file(module.state_dict(), folder / f"{name}.safetensors")
    return [f"--{name}={folder / name}.safetensors" for name in parts]


def test_a_transformer_in_separate_files_runs_at_its_own_defaults(short, files, tmp_path):
    short(tmp_path, *files, "--size", "64", "48")
    settings = json.loads((tmp_path / "settings.json").read_text())
    assert (settings["steps"], settings["scheduler"]) == (20, "sgm_uniform")
    plain, fast = rows(tmp_path / "pictures.csv")
    assert int(plain["unet_samples"]) == 40 < int(fast["unet_samples"])
    with Image.open(tmp_path / fast["file"]) as picture:
        assert picture.size == (64, 48)


@pytest.mark.parametrize("name", transformers.SUPPORTED)
def test_each_transformer_is_drawn_in_its_own_latent(name, tmp_path):
    if transformers.missing(name):
        pytest.skip(f"this ComfyUI has no {name}")
    model = transformers.random_transformer(name, depth=2)
    loaders = host.start().CLIPLoader, host.start().DualCLIPLoader
    assert any(recipes.clip_type(model) in n.INPUT_TYPES()["required"]["type"][0] for n in loaders)
    recipe = replace(recipes.default_recipe(model, False), width=64, height=32, steps=2)
    model = loading.shifted(model, recipe.shift)
    parts = loading.Models(model, transformers.random_clip(name), transformers.random_vae(name))
    picture, costs = draw(Job(tmp_path, "plain", "a cat", 0), parts, recipe)
    assert picture.size == (64, 32) and costs["unet_samples"] == (2 if recipe.cfg == 1 else 4)


def test_a_diffusion_model_alone_is_refused_with_what_to_add(capsys):
    with pytest.raises(SystemExit):
        main(["--short", f"--diffusion-model={shapes.WEIGHTS}"])
    assert "needs --text-encoders and --vae" in capsys.readouterr().err
