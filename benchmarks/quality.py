"""How often each method fails, counted on the small trained model through the real nodes."""

from __future__ import annotations

import argparse
import json
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from dev import host
from dev.shapes import judge, model, scenes

from . import methods
from .table import markdown

BATCH = 4
"""Pictures of each prompt."""
COLUMNS = {
    "failure": ("Failures", "{:.1%}"),
    "standard_error": ("Standard error", "{:.1%}"),
    "missing": ("Missing object", "{:.1%}"),
    "wrong_colour": ("Wrong colour", "{:.1%}"),
    "malformed": ("Malformed", "{:.1%}"),
    "extra": ("Extra object", "{:.1%}"),
    "object_weight": ("Object weight", "{:.2f}"),
    "seconds": ("Seconds a picture", "{:.3f}"),
}


def measure(
    names: Sequence[str], images: int, seed: int, objects: int, **sampling: Any
) -> dict[str, dict[str, Any]]:
    """Each method's figures, on the same prompts and seeds. `sampling` holds KSampler's widgets."""
    unet, clip, _ = model.load()
    (sampling["negative"],) = host.call("CLIPTextEncode", clip=clip, text="")
    sizes = [min(BATCH, images - done) for done in range(0, images, BATCH)]
    batches = defaultdict(list)
    for i, scene in enumerate(scenes.prompts(len(sizes), objects, seed)):
        positive, _ = host.call("FRAPParsePrompt", clip=clip, text=scene.text, objects="")
        size = {"width": model.WIDTH, "height": model.HEIGHT, "batch_size": sizes[i]}
        (latent,) = host.call("EmptyLatentImage", **size)
        inputs = {"positive": positive, "latent_image": latent, "seed": seed << 32 | i, **sampling}
        for name in names:  # in turn, so that a busy machine slows all alike
            batches[name].append(_totals(methods.METHODS[name], unet, scene, inputs))
    return {name: _summary(batches[name], np.array(sizes)) for name in names}


def _totals(
    method: methods.Method, unet: Any, scene: scenes.Scene, inputs: dict[str, Any]
) -> dict[str, float]:
    """Sums over one prompt's pictures."""
    start = time.perf_counter()
    latent, trace = methods.sample(method, unet, **inputs)
    seconds = time.perf_counter() - start
    verdict = judge.judge(latent["samples"], scene)
    faults = {"failure": verdict.failed, **verdict._asdict()}
    totals = {name: float((fault > 0).sum()) for name, fault in faults.items()}
    return totals | {
        "object_weight": _object_weight(trace) * len(verdict.failed),
        "seconds": seconds,
    }


def _object_weight(trace: Any) -> float:
    """The mean over the nouns' tokens, the pictures and the steps of the window."""
    if not (trace and trace.histories):
        return 1.0
    history = trace.histories[0]
    nouns = [position for s in history.layout.subjects for position in s.noun.positions]
    return float(history.weights[..., nouns].mean())


def _summary(batches: list[dict[str, float]], sizes: np.ndarray) -> dict[str, Any]:
    """Means a picture. A prompt's pictures fail together, so the error counts prompts."""
    means: dict[str, Any] = {
        key: sum(batch[key] for batch in batches) / int(sizes.sum()) for key in batches[0]
    }
    residuals = np.array([batch["failure"] for batch in batches]) - means["failure"] * sizes
    error = residuals.std(ddof=1) * len(sizes) ** 0.5 / sizes.sum() if len(sizes) > 1 else None
    return means | {"standard_error": error}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--images", type=int, default=128, help="pictures for each method")
    parser.add_argument("--seed", type=int, default=0, help="of prompts and noises")
    methods.add_option(parser, "plain,paper,fast,strong")
    parser.add_argument("--objects", type=int, default=3, choices=range(1, 5))
    parser.add_argument("--steps", type=int, default=model.STEPS)
    parser.add_argument("--cfg", type=float, default=model.GUIDANCE)
    host.start()
    from comfy import samplers, utils

    parser.add_argument(
        "--sampler", default="euler", choices=samplers.SAMPLER_NAMES, metavar="NAME"
    )
    parser.add_argument(
        "--scheduler", default="normal", choices=samplers.SCHEDULER_NAMES, metavar="NAME"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    options = parser.parse_args(arguments)
    if min(options.images, options.steps) < 1 or not 0 <= options.seed < 2**32:
        parser.error("--images and --steps must be at least 1, and --seed from 0 to 2^32 - 1")
    utils.set_progress_bar_enabled(False)
    sampling = {"steps": options.steps, "cfg": options.cfg, "scheduler": options.scheduler}
    sampling["sampler_name"] = options.sampler
    print(f"{options.images} pictures of each of {len(options.methods)} methods", file=sys.stderr)
    results = measure(options.methods, options.images, options.seed, options.objects, **sampling)
    rows = [{"method": name, **figures} for name, figures in results.items()]
    columns = {"method": ("Method", "{}"), **COLUMNS}
    print(json.dumps(results) if options.json else markdown(rows, columns))


if __name__ == "__main__":
    main()
