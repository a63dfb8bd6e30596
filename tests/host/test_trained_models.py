"""The trained models of the second world, under plain sampling, and the code that trains them."""

import functools

import pytest
import torch
import transformers
from safetensors.torch import load_file

from dev import host, training
from dev.trained import MODELS
from dev.world import model, scenes, train
from frap_core.prompt import read

TEXT = "a red bear wearing a blue hat and a green ring"


@functools.cache
def loaded(name):
    return MODELS[name].load()


def encode(name, text):
    return host.call("CLIPTextEncode", clip=loaded(name)[1], text=text)[0]


def sample(name, asked):
    """One picture of each scene, in one batch."""
    trained, empty = MODELS[name], encode(name, "")
    embeddings = torch.cat([encode(name, scene.text)[0][0] for scene in asked])
    inputs = {"positive": [[embeddings, empty[0][1]]], "negative": empty, "seed": 0}
    inputs |= {"steps": trained.steps, "cfg": trained.cfg, "scheduler": trained.scheduler}
    inputs |= {"latent_image": trained.empty_latent(len(asked)), "sampler_name": "euler"}
    return host.call("KSampler", model=loaded(name)[0], **inputs)[0]["samples"]


@pytest.mark.parametrize("name", ["world", "flux", "world_held_out"])
def test_plain_sampling_is_often_right_and_often_wrong(name):
    asked = scenes.prompts("three", 48, seed=0)
    latents = sample(name, asked)
    assert 0.25 <= MODELS[name].judge(latents, asked).failed.float().mean() <= 0.75
    assert MODELS[name].judge(latents.roll(1, dims=0), asked).failed.float().mean() > 0.95


def test_all_weights_fit_in_twelve_megabytes():
    assert sum(f.stat().st_size for f in (host.ROOT / "dev").rglob("*.safetensors")) < 12e6


@pytest.mark.parametrize("kind", scenes.KINDS)
def test_the_parser_reads_the_scenes_that_are_judged(kind):
    """It may leave out a background, and may count a number among the modifiers."""
    for scene in scenes.prompts(kind, 20, seed=0):
        found = read(scene.text, None).layout.subjects
        assert len(scene.things) <= len(found) <= len(scene.objects), scene.text
        for got, wanted in zip(found, scene.objects, strict=False):
            words = [w.text for w in (*got.modifiers, got.noun) if w.text not in ("two", "three")]
            assert words == [*wanted.modifiers, wanted.word], scene.text
            for name in ("role", "owner", "number", "sides"):
                assert getattr(got, name) == getattr(wanted, name), scene.text


def test_flux_reads_the_published_t5():
    (row,) = loaded("flux")[1].tokenize(TEXT)["t5xxl"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.T5)
    ids = tokenizer(TEXT, padding="max_length", max_length=26, return_tensors="pt").input_ids
    assert [token for token, _ in row] == ids[0].tolist()
    published = transformers.T5EncoderModel.from_pretrained(model.T5).requires_grad_(False)
    expected = published(ids).last_hidden_state
    torch.testing.assert_close(encode("flux", TEXT)[0][0], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["world", "flux"])
def test_training_reads_the_stock_conditioning(name):
    texts = [TEXT, "", TEXT]
    stock = torch.cat([encode(name, text)[0][0] for text in texts])
    torch.testing.assert_close(train.encode(name, texts), stock, atol=1e-4, rtol=0)


def test_orthogonalising_keeps_directions_and_evens_their_sizes():
    matrices = torch.randn(2, 24, 8, generator=torch.Generator().manual_seed(0)) * torch.arange(
        1, 9
    )
    u, _, vh = torch.linalg.svd(matrices, full_matrices=False)
    sizes = u.mT @ training.orthogonalise(matrices) @ vh.mT
    torch.testing.assert_close(sizes, torch.eye(8).expand(2, 8, 8), atol=0.35, rtol=0)


def test_training_learns_and_a_rerun_continues_where_it_stopped(tmp_path):
    def fit(folder, steps):
        torch.manual_seed(0)
        layer = torch.nn.Linear(8, 8)

        def loss_at(step):
            x = torch.randn(16, 8)
            return (layer(x) - x).square().mean()

        training.fit(layer, loss_at, training.Plan(steps, cooldown=1, rate=0.03), tmp_path / folder)
        return load_file(tmp_path / folder / "model.safetensors")["weight"].float()

    whole = fit("whole", 400)
    torch.testing.assert_close(whole, torch.eye(8), atol=0.1, rtol=0)
    fit("parts", 150)
    assert torch.equal(fit("parts", 400), whole)
