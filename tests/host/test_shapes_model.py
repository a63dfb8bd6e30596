"""The small trained model, its scenes and its judge. Plain sampling only."""

import pytest
import torch

from dev import host, training
from dev.shapes import codec, judge, model, scenes, train

SCENE = scenes.Scene((("cross", "red"), ("ring", "blue"), ("square", "green")))
CROSS, RING, SQUARE = SCENE.objects


@pytest.fixture(scope="module")
def shapes():
    return model.load()


def drawn(*pictures):
    return codec.to_latent(torch.stack([scenes.draw(dict(enumerate(p))) for p in pictures]))


def verdict(latent):
    """(missing, wrong colour, broken, extra) of one picture of SCENE."""
    found = judge.judge(latent, SCENE)
    return tuple(v.item() for v in (found.missing, found.wrong_colour, found.broken, found.extra))


def sample(
    shapes, text, seed=0, batch=1, width=model.WIDTH, height=model.HEIGHT, steps=model.STEPS
):
    unet, clip, _ = shapes
    (latent,) = host.call(
        "KSampler",
        model=unet,
        positive=host.call("CLIPTextEncode", clip=clip, text=text)[0],
        negative=host.call("CLIPTextEncode", clip=clip, text="")[0],
        latent_image=host.call("EmptyLatentImage", width=width, height=height, batch_size=batch)[0],
        seed=seed,
        steps=steps,
        cfg=model.GUIDANCE,
        sampler_name="euler",
        scheduler="normal",
    )
    return latent["samples"]


def test_captions_read_as_english_lists():
    assert [scenes.Scene(SCENE.objects[:count]).text for count in (1, 2, 3)] == [
        "a red cross",
        "a red cross and a blue ring",
        "a red cross, a blue ring and a green square",
    ]


def test_prompts_follow_their_seed_and_repeat_no_word():
    assert scenes.prompts(20, 4, seed=1) == scenes.prompts(20, 4, seed=1)
    assert scenes.prompts(20, 4, seed=1) != scenes.prompts(20, 4, seed=2)
    for scene in scenes.prompts(20, 4, seed=1):
        assert len({word for glyph in scene.objects for word in glyph}) == 8


def test_every_shape_and_colour_is_one_token(shapes):
    for word in [*scenes.SHAPES, *scenes.COLOURS]:
        (chunk,) = shapes[1].tokenize(word, return_word_ids=True)["l"]
        assert sum(word_id > 0 for *_, word_id in chunk) == 1, word


@pytest.mark.parametrize(
    ("glyphs", "expected"),
    [
        ([SQUARE, CROSS, RING], (False, False, 0, 0)),
        ([], (True, False, 0, 0)),
        ([CROSS, RING], (True, False, 0, 0)),
        ([CROSS, RING, ("heart", "green")], (True, False, 0, 1)),
        ([("cross", "blue"), ("ring", "red"), SQUARE], (False, True, 0, 0)),
        ([CROSS, RING, ("square", "white")], (False, True, 0, 0)),
        ([CROSS, ("ring", "red")], (True, False, 0, 0)),
        ([CROSS, RING, SQUARE, ("ring", "red"), CROSS], (False, False, 0, 2)),
    ],
)
def test_judge_names_known_faults(glyphs, expected):
    assert verdict(drawn(glyphs)) == expected
    assert judge.judge(drawn(glyphs), SCENE).failed.item() == any(expected)


def test_a_stray_mark_fails_a_picture_that_has_everything():
    latent = drawn(SCENE.objects)
    latent[..., 8, 8:11] = codec.GAIN
    assert verdict(latent) == (False, False, 1, 0)
    assert judge.judge(latent, SCENE).failed.item()


def test_judge_says_what_is_where_and_what_is_absent():
    found = judge.judge(codec.to_latent(scenes.draw({4: RING})[None]), SCENE)
    assert found.found == [[("ring", "blue", (0.75, 0.5), 1 / 6)]]
    assert found.absent == [("cross", "square")]


def test_judge_reads_every_glyph_in_every_cell_through_grain():
    cells = scenes.ROWS * scenes.COLUMNS
    latents = drawn(*[[glyph] * cells for glyph in scenes.GLYPHS])
    grain = torch.randn(latents.shape, generator=torch.Generator().manual_seed(0))
    seen, broken = judge.read(latents + 0.1 * codec.GAIN * grain)
    assert torch.equal(seen.sum(dim=1), cells * torch.eye(len(scenes.GLYPHS), dtype=torch.long))
    assert not broken.any()


def test_a_broken_glyph_is_no_object():
    latent = drawn([SQUARE, CROSS, RING])
    latent[..., 0, 0] = 0
    assert verdict(latent) == (False, False, 0, 0)
    latent[..., 0, 1] = 0
    assert verdict(latent) == (True, False, 1, 0)


def test_a_colour_between_two_is_broken():
    red_and_green = drawn([RING, SQUARE, CROSS], [RING, SQUARE, ("cross", "green")])
    assert verdict(red_and_green.mean(dim=0, keepdim=True)) == (True, False, 1, 0)


def test_a_picture_of_nans_is_all_broken():
    assert verdict(drawn([]) * torch.nan) == (True, False, 6, 0)


def test_judge_takes_one_scene_or_one_for_each_picture():
    latents, ring = drawn([CROSS], [RING]), scenes.Scene((RING,))
    assert judge.judge(latents, ring).failed.tolist() == [True, False]
    assert judge.judge(latents, [scenes.Scene((CROSS,)), ring]).failed.tolist() == [False, False]


def test_judge_refuses_another_size():
    with pytest.raises(ValueError, match="12, 18"):
        judge.judge(torch.zeros(1, 4, 64, 64), SCENE)


def test_stock_nodes_decode_a_crisp_picture_and_encode_it_back(shapes):
    latent = drawn(SCENE.objects)
    (image,) = host.call("VAEDecode", vae=shapes[2], samples={"samples": latent})
    small = scenes.draw(dict(enumerate(SCENE.objects))).movedim(0, -1)
    torch.testing.assert_close(image[0], small.repeat_interleave(8, 0).repeat_interleave(8, 1))
    (encoded,) = host.call("VAEEncode", vae=shapes[2], pixels=image)
    torch.testing.assert_close(encoded["samples"], latent)


def test_the_text_encoder_is_the_one_that_the_weights_were_trained_with(shapes):
    (((embedding, _),),) = host.call("CLIPTextEncode", clip=shapes[1], text=SCENE.text)
    fingerprint = embedding[0, [0, 2, 3, 11, 76], [0, 9, 20, 41, 63]]
    assert fingerprint.tolist() == pytest.approx(
        [-0.9511, -0.9797, 0.7298, -0.1547, 0.145], abs=1e-3
    )


def test_training_reads_the_stock_conditioning(shapes):
    texts = [SCENE.text, ""]
    stock = [host.call("CLIPTextEncode", clip=shapes[1], text=text)[0][0][0] for text in texts]
    torch.testing.assert_close(train.encode(texts), torch.cat(stock), atol=1e-4, rtol=0)


def test_most_attention_rests_on_the_start_token(shapes):
    unet = training.trainable(model.untrained_model().model.diffusion_model)
    unet.load_state_dict(shapes[0].model.diffusion_model.state_dict())
    noise = torch.randn(1, 4, 12, 18, generator=torch.Generator().manual_seed(0))
    _, shares = train.predict(unet, noise, torch.tensor([800.0]), train.encode([SCENE.text]))
    assert shares.mean(dim=(1, 2)).tolist() == pytest.approx([0.85] * 3, abs=0.05)


def test_plain_sampling_shows_both_faults_and_few_broken_glyphs(shapes):
    asked = scenes.prompts(64, 3, seed=0)
    latents = [sample(shapes, scene.text, seed, batch=6) for seed, scene in enumerate(asked)]
    found = judge.judge(torch.cat(latents), [scene for scene in asked for _ in range(6)])
    lacking = found.missing | found.wrong_colour
    assert 0.3 <= lacking.float().mean() <= 0.6
    assert min(found.missing.sum(), found.wrong_colour.sum()) >= lacking.sum() / 4
    assert found.broken.float().mean() < 0.1


def test_other_sizes_and_long_prompts_run(shapes):
    latent = sample(shapes, ", ".join([SCENE.text] * 9), width=512, height=504, steps=2)
    assert latent.shape == (1, 4, 63, 64)
    assert latent.isfinite().all()
