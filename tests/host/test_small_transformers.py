"""The narrowed transformers run in ComfyUI's stock nodes, from a text to a picture."""

import pytest
import torch

from dev import host, transformers


@pytest.mark.parametrize("name", transformers.TRANSFORMERS)
def test_a_text_becomes_a_picture_that_depends_on_it(name):
    if transformers.missing(name):
        pytest.skip(f"this ComfyUI does not have {name}")
    host.load(host.ROOT / "dev" / "small_models")
    model, clip, vae = host.call("SmallModelLoader", name=name)
    cat, dog = (host.call("CLIPTextEncode", clip=clip, text=t)[0] for t in ("a cat", "a big dog"))
    latent = transformers.empty_latent(name, *((20, 20) if name == "pixart" else (2, 3)))
    given = {"model": model, "latent_image": latent, "steps": 1, "cfg": 1.0}
    given |= {"sampler_name": "euler", "scheduler": "simple", "negative": dog}
    results = [host.call("KSampler", positive=text, **given)[0] for text in (cat, dog)]
    one, other = (host.call("VAEDecode", vae=vae, samples=result)[0] for result in results)
    scale = transformers.TRANSFORMERS[name].scale
    assert one.shape[1:] == (*(scale * side for side in latent["samples"].shape[-2:]), 3)
    assert one.isfinite().all() and not torch.equal(one, other)
