"""A parsing CLIP marks whatever it encodes, and is otherwise the stock one."""

import copy
import gc
import io
import weakref

import pytest
import torch

from dev import encoders, host, models

TEXT = "a red cat and a blue bench"


@pytest.fixture(scope="module")
def text():
    return host.pack("nodes.host.text")


@pytest.fixture(scope="module")
def clip():
    return models.random_clip("sdxl")


def encode(clip, prompt=TEXT):
    return host.call("CLIPTextEncode", clip=clip, text=prompt)[0]


def mark_of(clip, prompt=TEXT):
    return encode(clip, prompt)[0][1]["frap"]


def lora():
    name = "lora_te1_text_model_encoder_layers_0_mlp_fc1"
    down, up = torch.linspace(-1, 1, 32)[None], torch.linspace(-1, 2, 64)[:, None]
    return {f"{name}.lora_down.weight": down, f"{name}.lora_up.weight": up}


def with_lora(clip):
    from comfy.sd import load_lora_for_models

    return load_lora_for_models(None, clip, lora(), 0, 1)[1]


def with_skip(clip):
    return host.call("CLIPSetLastLayer", clip=clip, stop_at_clip_layer=-3)[0]


def with_schedule(clip):
    host.load_extras("hooks")
    from comfy.hooks import create_hook_lora

    (early,) = host.call("CreateHookKeyframe", strength_mult=1.0, start_percent=0.0)
    (frames,) = host.call(
        "CreateHookKeyframe", strength_mult=0.2, start_percent=0.5, prev_hook_kf=early
    )
    (hooks,) = host.call("SetHookKeyframes", hooks=create_hook_lora(lora(), 0, 1), hook_kf=frames)
    return host.call("SetClipHooks", clip=clip, hooks=hooks, schedule_clip=True)[0]


def merged(clip):
    host.load_extras("model_merging")
    other = models.random_clip("sdxl", seed=1)
    return host.call("CLIPMergeSimple", clip1=clip, clip2=other, ratio=0.5)[0]


@pytest.mark.parametrize("change", [with_lora, with_skip, with_schedule, merged])
@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
def test_a_changed_clip_is_marked_and_encodes_as_stock(text, clip, change, first):
    parsing = change(text.parsing_clip(clip, "")) if first else text.parsing_clip(change(clip), "")
    found, stock = encode(parsing), change(clip)
    assert len(found) == (2 if change is with_schedule else 1)
    assert not torch.equal(found[0][0], encode(clip)[0][0])
    for ours, theirs, empty in zip(found, encode(stock), encode(stock, ""), strict=True):
        mark = ours[1].pop("frap")
        assert torch.equal(ours[0], theirs[0]) and ours[1].keys() == theirs[1].keys()
        assert torch.equal(ours[1]["pooled_output"], theirs[1]["pooled_output"])
        assert torch.equal(mark.empty, empty[0])
        assert [word.positions for word in mark.layout.words] == [(3,), (7,), (2,), (6,)]


@pytest.mark.parametrize("name", encoders.ENCODERS)
def test_every_encoder_gives_the_stock_embedding(text, name):
    if not encoders.available(name):
        pytest.skip(f"this ComfyUI does not have {name}")
    stock = encoders.random_encoder(name)
    [[embedding, extras]] = encode(text.parsing_clip(stock, ""))
    assert torch.equal(embedding, encode(stock)[0][0])
    if name == "h3":
        with pytest.raises(ValueError, match="cannot read this text encoder"):
            _ = extras["frap"].reading
    else:
        parsed, objects = host.call("FRAPParsePrompt", clip=stock, text=TEXT)
        assert torch.equal(embedding, parsed[0][0])
        assert objects == extras["frap"].reading.objects == "cat: red\nbench: blue"


def test_the_original_is_untouched_and_a_second_node_replaces_the_first(text, clip):
    first = text.parsing_clip(clip, "cat")
    second = text.parsing_clip(first, "bench")
    assert "frap" not in encode(clip)[0][1]
    assert [mark_of(each).reading.objects for each in (first, second)] == ["cat", "bench"]


def test_sdxls_node_is_read_by_its_main_text(text, clip):
    host.load_extras("clip_sdxl")
    given = {"clip": text.parsing_clip(clip, ""), "text_l": "a dog, " * 40}
    [[embedding, extras]] = host.call("CLIPTextEncodeSDXL", text_g=TEXT, **given)[0]
    mark = extras["frap"]
    assert mark.text == TEXT and "different texts" in mark.reading.notes[-1]
    assert len(mark.layout.kinds) == 154 and mark.empty.shape == embedding.shape
    [[_, extras]] = host.call("CLIPTextEncodeSDXL", text_g="", **given)[0]
    assert extras["frap"].layout.words[0].positions == (2,)


@pytest.mark.parametrize(
    ("prompt", "cause"), [("blurry", '"cat" in objects'), ("a" + " " * 20_000, "at most 20,000")]
)
def test_a_text_that_cannot_be_read_fails_only_when_it_is_read(text, clip, prompt, cause):
    mark = mark_of(text.parsing_clip(clip, "cat"), prompt)
    with pytest.raises(ValueError, match=cause):
        _ = mark.reading


def test_a_node_that_keeps_only_the_embedding(text, clip):
    parsing = text.parsing_clip(clip, "")
    with torch.inference_mode():
        embedding, pooled = parsing.encode_from_tokens(parsing.tokenize(TEXT), return_pooled=True)
    assert text.mark_of(embedding, {"pooled_output": pooled}).text == TEXT
    assert text.mark_of(encode(clip)[0][0], {}) is None


def test_the_empty_prompt_is_encoded_once(text, clip):
    parsing, calls = text.parsing_clip(clip, ""), []
    with clip.cond_stage_model.clip_g.register_forward_hook(lambda *_: calls.append(1)):
        for prompt in TEXT, "blurry", "a dog, " * 40:
            encode(parsing, prompt)
    assert len(calls) == 3 + 1


def test_a_saved_clip_is_the_stock_one(text, clip, tmp_path, monkeypatch):
    import folder_paths
    from safetensors.torch import load_file

    host.load_extras("model_merging")
    monkeypatch.setattr(folder_paths, "output_directory", str(tmp_path))
    host.call("CLIPSave", clip=clip, filename_prefix="stock/clip")
    host.call("CLIPSave", clip=text.parsing_clip(clip, ""), filename_prefix="ours/clip")
    stock, ours = (sorted((tmp_path / name).iterdir()) for name in ("stock", "ours"))
    assert len(ours) == 2
    torch.testing.assert_close([*map(load_file, ours)], [*map(load_file, stock)], rtol=0, atol=0)


def test_a_mark_is_copied_for_nothing_and_saved_as_nothing(text, clip):
    conditioning = encode(text.parsing_clip(clip, ""))
    assert copy.deepcopy(conditioning)[0][1]["frap"] is conditioning[0][1]["frap"]
    torch.save(conditioning, file := io.BytesIO())
    [loaded] = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    assert text.mark_of(*loaded) is None


def test_a_mark_keeps_no_weights_and_ends_with_its_conditioning(text):
    clip = text.parsing_clip(models.random_clip("sd15"), "")
    weights, conditioning = weakref.ref(clip.cond_stage_model.clip_l), encode(clip)
    mark = weakref.ref(conditioning[0][1]["frap"])
    del clip
    gc.collect()
    assert weights() is None and mark().reading.objects == "cat: red\nbench: blue"
    del conditioning
    assert mark() is None


def test_an_embedding_that_does_not_fit_is_named_by_its_cause(text, clip):
    mark = mark_of(text.parsing_clip(clip, ""))
    mark.require_fit(torch.cat([mark.embedding, mark.empty], dim=1))
    for scale, cause in (0, "set to zero"), (0.9, "Average"):
        with pytest.raises(ValueError, match=cause):
            mark.require_fit(scale * mark.embedding)


def test_an_encoder_that_gives_nan_is_named(text):
    clip = models.random_clip("sd15")
    with torch.inference_mode():
        clip.cond_stage_model.clip_l.transformer.text_model.encoder.layers[-1].mlp.fc2.bias[0] = (
            torch.nan
        )
    parsing = text.parsing_clip(clip, "")
    [[embedding, extras]] = encode(parsing)
    with pytest.raises(ValueError, match=r"not finite.*CLIP Set Last Layer to -2"):
        extras["frap"].require_fit(embedding)
    (cured,) = host.call("CLIPSetLastLayer", clip=parsing, stop_at_clip_layer=-2)
    [[embedding, extras]] = encode(cured)
    extras["frap"].require_fit(embedding)


def test_a_misplaced_word_is_found_among_many(text):
    layout = host.pack("frap_core.layout")
    subjects = tuple(layout.Object(layout.Word(f"word{i}", (i,))) for i in range(1, 200))
    parsed = layout.Layout(("",) * 200, ("text",) * 200, subjects)
    expected = torch.randn(2, 200, 64, generator=torch.Generator().manual_seed(0))
    found = 1.5 * expected
    assert text.misplaced_word(found, expected, parsed) is None
    found[1, 150] = expected[1, 149]
    assert text.misplaced_word(found, expected, parsed) == "word150"
