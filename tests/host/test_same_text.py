"""FRAP Parse Prompt's conditioning input takes encodings of its own text, and no other."""

import pytest
import torch

from dev import encoders, host, models

TEXT, OBJECTS = "the red cat and the blue bench", "cat: red\nbench: blue"
OTHERS = [
    "the big truck and the white cake",
    "the old clock and the green bird",
    "the red truck and the blue bench",
    "the red bench and the blue cat",
    "very the red cat and the blue bench",
]


@pytest.fixture(scope="module")
def trained():
    """SD1.5's CLIP, with a trained causal language model in place of its transformer."""
    from transformers import AutoModel, AutoTokenizer

    name = "distilbert/distilgpt2"
    tokenizer, gpt = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).eval()
    clip = models.random_clip("sd15")
    words = clip.tokenizer.clip_l.inv_vocab

    def translated(token):
        if words[token].startswith("<|"):
            return tokenizer.eos_token_id
        return tokenizer(" " + words[token].removesuffix("</w>")).input_ids[0]

    def encode(chunks):
        ids = torch.tensor([[translated(token) for token in chunk] for chunk in chunks])
        return gpt(ids).last_hidden_state, None

    clip.cond_stage_model.clip_l.encode = encode
    return clip


def encode(clip, text):
    return host.call("CLIPTextEncode", clip=clip, text=text)[0]


def parse(clip, given):
    return host.call("FRAPParsePrompt", clip=clip, text=TEXT, objects=OBJECTS, conditioning=given)[
        0
    ]


def averaged(clip, strength):
    parts = {"conditioning_to": encode(clip, TEXT)}
    parts["conditioning_from"] = encode(clip, "a photo")
    return host.call("ConditioningAverage", conditioning_to_strength=strength, **parts)[0]


@pytest.mark.parametrize("other", OTHERS)
def test_a_trained_encoders_other_text_is_refused(trained, other):
    given = encode(trained, other)
    plain = torch.cosine_similarity(given[0][0], encode(trained, TEXT)[0][0], dim=-1)
    assert plain[0, [2, 3, 6, 7]].min() > 0.85, "a plain cosine cannot tell them apart"
    with pytest.raises(ValueError, match=r"conditioning does not fit the text.*same text"):
        parse(trained, given)


@pytest.mark.parametrize("how", ["weighted", "scaled", "averaged", "half precision"])
def test_a_trained_encoders_own_text_is_accepted(trained, how):
    [[own, extras]] = encode(trained, TEXT)
    given = {
        "weighted": lambda: encode(trained, "the (red:1.8) cat and the blue (bench:0.3)"),
        "scaled": lambda: [[own * torch.linspace(0.6, 1.6, 77)[:, None], extras]],
        "averaged": lambda: averaged(trained, 0.8),
        "half precision": lambda: [[own.bfloat16(), extras]],
    }[how]()
    assert parse(trained, given)[0][0] is given[0][0]


@pytest.mark.parametrize("name", ["flux", "sd3", "umt5", "gemma2", "mistral", "qwen", "anima"])
def test_each_kind_of_encoder_tells_its_text_from_another(name):
    if not encoders.available(name):
        pytest.skip(f"this ComfyUI does not have {name}")
    clip = encoders.random_encoder(name)
    given = averaged(clip, 0.9)
    assert parse(clip, given)[0][0] is given[0][0]
    with pytest.raises(ValueError, match="conditioning does not fit the text"):
        parse(clip, encode(clip, "the blue cat and the red bench"))
