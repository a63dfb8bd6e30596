"""How often a whole picture fails, counted on the small trained models through the real nodes."""

from __future__ import annotations

import argparse
import itertools
import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dev import host
from dev.trained import MODELS, TrainedModel
from dev.verdict import FAULTS, Verdict

from . import methods
from .table import markdown

if TYPE_CHECKING:
    from comfy.model_patcher import ModelPatcher
    from comfy.sd import CLIP

BATCH = 8
"""Pictures of each prompt."""
CASE = {name: (name.capitalize(), "{}") for name in ("model", "kind", "sampler", "steps", "cfg")}
COLUMNS = {
    "method": ("Method", "{}"),
    "failure": ("Fails", "{:.1%}"),
    "standard_error": ("Standard error", "{:.1%}"),
    **{fault: (fault.replace("_", " ").capitalize(), "{:.1%}") for fault in FAULTS},
    "position_spread": ("Position spread", "{:.3f}"),
    "size": ("Size", "{:.3f}"),
    "size_spread": ("Size spread", "{:.3f}"),
    "seconds": ("Seconds a picture", "{:.3f}"),
}
Figures = dict[str, Any]


def measure(
    names: Sequence[str],
    model: TrainedModel,
    loaded: tuple[ModelPatcher, CLIP],
    kind: str,
    images: int,
    seed: int,
    batch: int = BATCH,
    **sampling: Any,
) -> dict[str, Figures]:
    """Each method's figures, on the same prompts and seeds. `sampling` holds KSampler's widgets."""
    network, clip = loaded
    (sampling["negative"],) = host.call("CLIPTextEncode", clip=clip, text="")
    sizes = [min(batch, images - done) for done in range(0, images, batch)]
    encoder = "CLIPTextEncode" if list(names) == ["plain"] else "FRAPParsePrompt"
    verdicts, seconds = defaultdict(list), dict.fromkeys(names, 0.0)
    for i, scene in enumerate(model.prompts(kind, len(sizes), seed)):
        positive = host.call(encoder, clip=clip, text=scene.text)[0]
        inputs = {"positive": positive, "latent_image": model.empty_latent(sizes[i]), **sampling}
        for name in names:  # in turn, so that a busy machine slows all alike
            start = time.perf_counter()
            latent, _ = methods.sample(
                methods.METHODS[name], network, seed=seed << 32 | i, **inputs
            )
            seconds[name] += (time.perf_counter() - start) / images
            verdicts[name].append(model.judge(latent["samples"], scene))
    results = {name: summary(verdicts[name]) | {"seconds": seconds[name]} for name in names}
    if "plain" in names and sizes[0] > 1:
        results["best_of_two"] = best_of_two(verdicts["plain"]) | {"seconds": 2 * seconds["plain"]}
    return results


def summary(verdicts: Sequence[Verdict]) -> Figures:
    """Shares of pictures, from one verdict for each prompt."""
    sizes = np.array([len(verdict.failed) for verdict in verdicts])
    figures = _failure(np.array([int(verdict.failed.sum()) for verdict in verdicts]), sizes)
    for fault in FAULTS:
        figures[fault] = sum(int((getattr(v, fault) > 0).sum()) for v in verdicts) / sizes.sum()
    found = [thing for verdict in verdicts for picture in verdict.found for thing in picture]
    if not found:
        return figures
    sides = np.sqrt([thing.area for thing in found])
    spread = np.var([thing.centre for thing in found], axis=0).mean() ** 0.5
    return figures | {"position_spread": spread, "size": sides.mean(), "size_spread": sides.std()}


def best_of_two(verdicts: Sequence[Verdict]) -> Figures:
    """A perfect pick fails where both pictures do: the share of such pairs within each prompt."""
    counts = [(int(v.failed.sum()), len(v.failed)) for v in verdicts if len(v.failed) > 1]
    failed, sizes = np.array(counts).T
    return _failure(failed * (failed - 1) / (sizes - 1), sizes)


def _failure(failed: np.ndarray, sizes: np.ndarray) -> Figures:
    """A prompt's pictures fail together, so the error counts prompts."""
    share = failed.sum() / sizes.sum()
    residuals = failed - share * sizes
    error = residuals.std(ddof=1) * len(sizes) ** 0.5 / sizes.sum() if len(sizes) > 1 else None
    return {"failure": share, "standard_error": error}


def rows(options: argparse.Namespace) -> Iterator[Figures]:
    """One for each method in each case. A model skips the kinds that it was not trained on."""
    for name in options.model:
        model = MODELS[name]
        loaded = model.load(options.weights)[:2]
        kinds = [kind for kind in options.kind if kind in model.kinds]
        settings = options.sampler, options.steps or [model.steps], options.cfg or [model.cfg]
        for kind, sampler, steps, cfg in itertools.product(kinds, *settings):
            case = dict(zip(CASE, (name, kind, sampler, steps, cfg), strict=True))
            widgets = {"sampler_name": sampler, "steps": steps, "cfg": cfg}
            widgets["scheduler"] = options.scheduler or model.scheduler
            amounts = options.images, options.seed, options.batch
            results = measure(options.methods, model, loaded, kind, *amounts, **widgets)
            shares = (f"{method} {figures['failure']:.1%}" for method, figures in results.items())
            print(*case.values(), "fails:", ", ".join(shares), file=sys.stderr, flush=True)
            yield from (case | {"method": method} | figures for method, figures in results.items())


def _names(known: Collection[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        asked = list(known) if text == "all" else [name.strip() for name in text.split(",")]
        if unknown := [name for name in asked if name not in known]:
            raise argparse.ArgumentTypeError(f'there is no "{unknown[0]}". Use: {", ".join(known)}')
        return list(dict.fromkeys(asked))

    return names


def _numbers(kind: Callable[[str], float]) -> Callable[[str], list[float]]:
    def numbers(text: str) -> list[float]:
        return [kind(part) for part in text.split(",")]

    return numbers


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    host.start()
    from comfy.samplers import SAMPLER_NAMES, SCHEDULER_NAMES

    lists = "--model, --kind, --sampler, --steps and --cfg take comma-separated lists."
    parser = argparse.ArgumentParser("python -m benchmarks.quality", None, __doc__, lists)
    add, kinds = parser.add_argument, MODELS["world"].kinds
    methods.add_option(parser, "plain,fast,strong")
    add("--model", type=_names(MODELS), default="shapes", help=f"all, or {', '.join(MODELS)}")
    add("--kind", type=_names(kinds), default="three", help=f"all, or {', '.join(kinds)}")
    add("--objects", type=int, choices=range(1, 5), help="short for --kind one, two, three or four")
    add("--sampler", type=_names(SAMPLER_NAMES), default="euler")
    add("--steps", type=_numbers(int), help="default: 20")
    add("--cfg", type=_numbers(float), help="default: the model's own")
    add("--scheduler", choices=SCHEDULER_NAMES, metavar="NAME", help="default: the model's own")
    add("--images", type=int, default=128, help="pictures for each method in each case")
    add("--batch", type=int, default=BATCH, help="pictures of each prompt")
    add("--seed", type=int, default=0, help="of prompts and noises")
    add("--weights", type=Path, help="a training run's model.safetensors, for the one --model")
    add("--json", action="store_true", help="print JSON in place of the table")
    options = parser.parse_args(arguments)
    if options.objects:
        options.kind = [kinds[options.objects - 1]]
    if min(options.images, options.batch, *options.steps or []) < 1:
        parser.error("--images, --batch and --steps must be at least 1")
    if not 0 <= options.seed < 2**32:
        parser.error("--seed must be from 0 to 2^32 - 1")
    if options.weights and not (len(options.model) == 1 and options.weights.is_file()):
        parser.error("--weights takes a file that exists, and one --model")
    for name in options.model:
        if not set(options.kind) & set(MODELS[name].kinds):
            parser.error(f"{name} knows only these kinds: {', '.join(MODELS[name].kinds)}")
    return options


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse(arguments)
    from comfy import utils

    utils.set_progress_bar_enabled(False)
    results = list(rows(options))
    varying = {key: column for key, column in CASE.items() if len({r[key] for r in results}) > 1}
    print(json.dumps(results) if options.json else markdown(results, varying | COLUMNS))


if __name__ == "__main__":
    main()
