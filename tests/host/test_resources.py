"""Cancelling, running out of memory, overflow, and what a run leaves behind."""

import gc
import itertools
from contextlib import suppress

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from dev import host


def failing(rig, at, fail):
    """A rig that calls `fail` in the middle of its nth UNet pass."""
    passes = itertools.count()

    def patch(h, options):
        if options["block"] == ("input", 8) and next(passes) == at:
            fail()
        return h

    model = rig.model.clone()
    model.set_model_input_block_patch(patch)
    return rig.using(model)


def cancel():
    from comfy import model_management

    model_management.interrupt_current_processing()


def hooks(rig):
    modules = rig.model.model.diffusion_model.modules()
    shared = torch.nn.modules.module
    count = len(shared._global_forward_hooks) + len(shared._global_forward_pre_hooks)
    return count + sum(len(m._forward_hooks) + len(m._forward_pre_hooks) for m in modules)


def tensor_bytes():
    gc.collect()
    tensors = (t for t in gc.get_objects() if issubclass(type(t), torch.Tensor))
    return sum(t.numel() * t.element_size() for t in tensors)


@pytest.mark.parametrize(("candidates", "at"), [(4, 0), (4, 2), (1, 0), (1, 1)])
def test_a_cancel_leaves_nothing_behind(sd15, method, candidates, at):
    from comfy.model_management import InterruptProcessingException

    expected, _ = sd15.run(method, candidates=2)
    watched, passes = failing(sd15, at, cancel).watching()
    with pytest.raises(InterruptProcessingException):
        watched.run(method, candidates=candidates)
    assert len(passes) == at + 1
    assert hooks(sd15) == 0 and not torch.is_inference_mode_enabled()
    assert torch.equal(sd15.run(method, candidates=2)[0], expected)


@pytest.mark.parametrize(
    "error", [torch.cuda.OutOfMemoryError("CUDA"), RuntimeError("MPS backend out of memory")]
)
@pytest.mark.parametrize("candidates", [1, 4])
def test_running_out_of_memory_says_what_to_lower(sd15, method, error, candidates):
    def fail():
        raise error

    expected, _ = sd15.run(method)
    with pytest.raises(torch.cuda.OutOfMemoryError, match="Lower .*batch size"):
        failing(sd15, 0, fail).run(method, candidates=candidates)
    assert hooks(sd15) == 0
    assert torch.equal(sd15.run(method)[0], expected)


def test_a_hundred_runs_with_cancels_leave_memory_flat(make_rig):
    from comfy.model_management import InterruptProcessingException

    rig = make_rig("sdxl", depth=1)
    nursed = rig.patched("FRAPDivideAndBind", max_rounds=1)
    inputs = {"positive": rig.parse(), "negative": rig.encode(""), "steps": 3}
    inputs["latent_image"] = rig.latent(64, 64)
    sizes = []
    for run in range(100):
        preset = ("fast", "paper")[run % 2]
        with suppress(InterruptProcessingException):
            if run % 5 == 0:
                failing(rig, run % 3, cancel).frap(preset=preset, candidates=2, seed=run, **inputs)
            elif run % 5 == 1:
                nursed.ksampler(seed=run, **inputs)
            else:
                rig.frap(preset=preset, candidates=2, seed=run, **inputs)
        if run in (9, 99):
            sizes.append(tensor_bytes())
    assert sizes[1] <= sizes[0]
    assert len(host.pack("nodes.host.patch").patch_of(nursed.model).traces) == 8


def test_an_update_that_overflows_is_skipped_and_reported(sd15, method):
    """The second image's queries overflow, under a replacement that keeps the picture finite."""

    def overflow(n, text, value, options):
        if options["block"] == ("output", 5):
            n = n.clone()
            n[1::2] = torch.inf
        return n, text, value

    model = sd15.model.clone()
    model.set_model_attn2_patch(overflow)
    model.set_model_attn2_replace(lambda q, k, v, options: torch.zeros_like(q), "output", 5)
    rig, latent = sd15.using(model), sd15.latent(images=2)
    picture, report = rig.run(method, candidates=2, latent_image=latent)
    first, second = (image["steps"][0] for image in report["images"])
    assert (first["updates"], first["skipped"]) == (1, 0)
    assert (second["updates"], second["skipped"], second["loss"]) == (0, 1, None)
    assert "skipped" in report["notes"][-1]
    assert rig.error(picture[1], rig.ksampler(latent_image=latent)[1]) < 1e-5


def test_nothing_on_the_sampling_path_is_fp64_or_syncs_by_the_layer(make_rig, method):
    """MPS has no fp64, and reading a number back stalls a GPU."""

    def operations(rig):
        seen = []

        class Listen(TorchDispatchMode):
            def __torch_dispatch__(self, func, types, args=(), kwargs=None):
                result = func(*args, **(kwargs or {}))
                seen.append((str(func), getattr(result, "dtype", None)))
                return result

        inputs = {"positive": rig.parse(), "negative": rig.encode(""), "candidates": 2}
        with Listen():
            rig.run(method, **inputs)
        assert torch.float64 not in {dtype for _, dtype in seen}
        return sum(
            "item" in name or "scalar_dense" in name or "nonzero" in name for name, _ in seen
        )

    assert operations(make_rig("sdxl", depth=1)) == operations(make_rig("sdxl", depth=3)) > 0


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float8_e4m3fn])
def test_low_precision_weights(make_rig, method, dtype):
    rig = make_rig("sdxl", depth=1, dtype=dtype)
    if dtype.itemsize == 2:
        rig.model.model.manual_cast_dtype = None  # compute in that type, as a GPU would
    inputs = {"latent_image": rig.latent(64, 64)}
    assert torch.equal(rig.run(method, strength=0, **inputs)[0], rig.ksampler(**inputs))
    picture, report = rig.run(method, candidates=2, **inputs)
    assert picture.isfinite().all() and not report["notes"]
    assert report["images"][0]["steps"][0]["updates"] == 1


@pytest.mark.parametrize("family", ["sd15", "sdxl"])
def test_the_host_is_told_what_the_backward_pass_keeps(make_rig, family, monkeypatch):
    from comfy import model_management

    rig = make_rig(family, width=64)
    asked, kept = [], {}
    load = model_management.load_models_gpu

    def listen(models, **options):
        asked.append(options.get("minimum_memory_required"))
        return load(models, **options)

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor
        return tensor

    inputs = {"positive": rig.parse(), "negative": rig.encode(""), "steps": 3}
    inputs["latent_image"] = rig.latent(256, 256)
    monkeypatch.setattr(model_management, "load_models_gpu", listen)
    rig.ksampler(**inputs)
    rig.run("fast", **inputs)
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        rig.run("paper", **inputs | {"steps": 4})
    counted = sum(tensor.untyped_storage().nbytes() for tensor in kept.values())
    estimate = host.pack("nodes.host.memory").backward_bytes(rig.model.model, (1, 4, 32, 32), False)
    plain, fast, paper = asked
    assert fast == plain and paper - plain >= estimate
    assert counted <= estimate < 2 * counted
