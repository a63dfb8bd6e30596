"""Time and peak memory as ratios to a plain KSampler in the same run, on random weights.

A GPU runs the real sizes in fp16. A CPU runs narrowed models in fp32, unless told otherwise.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import psutil
import torch

from dev import host, models, server, workflows

from . import meters, methods
from .as_written import AsWritten
from .table import markdown

SENTENCE = "a red cat, a blue bench and a green apple"
FILLER = ", best quality, highly detailed"  # 6 tokens
CFG = 7.5
WARM_UP_STEPS = 4
"""Enough to take a gradient. Memory does not grow with the steps, so it is measured on this run."""
AS_WRITTEN = "as_written"
DEFAULT_METHODS = f"fast_weights,fast,strong,paper,{AS_WRITTEN}"
SEEDS = itertools.count()
"""A new one for each run, so that the server's cache never answers."""

Runs = dict[str, Callable[[int], Any]]
"""By method: samples for that many steps."""


@dataclass(frozen=True)
class Shape:
    family: models.Family
    width: int
    text_width: int
    depth: int
    side: int

    @classmethod
    def of(cls, family: models.Family, full: bool, side: int | None) -> Shape:
        if full:
            native = 1024 if family == "sdxl" else 512
            return cls(family, 320, models.FULL_TEXT_WIDTH[family], 10, side or native)
        return cls(family, 64, 64, 2, side or 128)


def prompt(tokens: int) -> str:
    """Three objects, then style words into the last chunk of 77 tokens."""
    return SENTENCE + FILLER * (77 * (tokens // 77 - 1) // 6)


def node_runs(model: Any, clip: Any, side: int, images: int, text: str, names: list[str]) -> Runs:
    positive, _ = host.call("FRAPParsePrompt", clip=clip, text=text, objects="")
    (negative,) = host.call("CLIPTextEncode", clip=clip, text="")
    (latent,) = host.call("EmptyLatentImage", width=side, height=side, batch_size=images)
    inputs = {"positive": positive, "negative": negative, "latent_image": latent, "cfg": CFG}
    inputs |= {"sampler_name": "euler", "scheduler": "normal"}
    written = AsWritten(model, positive, CFG) if AS_WRITTEN in names else None

    def run(name: str, steps: int) -> None:
        if written and name == AS_WRITTEN:
            written(latent["samples"].shape, steps, next(SEEDS))
        else:
            methods.sample(methods.METHODS[name], model, steps=steps, seed=next(SEEDS), **inputs)

    return {name: partial(run, name) for name in names}


def server_runs(
    comfy: server.Server, shape: Shape, images: int, text: str, names: list[str]
) -> Runs:
    """For the methods that are a preset. A run ends by saving its latent."""
    loader = workflows.small_model(shape.family, shape.width, shape.text_width, shape.depth)
    graph = workflows.inputs(loader, workflows.empty_latent(shape.side, shape.side, images), text)
    graph["save"] = workflows.node("SaveLatent", samples=["run_sampler", 0], filename_prefix="run")

    def run(method: methods.Method, steps: int) -> None:
        widgets: dict[str, Any] = {"steps": steps, "seed": next(SEEDS), "cfg": CFG}
        if method.preset:
            widgets |= {"preset": method.preset, "candidates": method.candidates}
        branch = workflows.branch("run", "frap" if method.preset else "plain", **widgets)
        branch["run_sampler"]["inputs"]["positive"] = ["frap_prompt", 0]
        comfy.run(graph | {"run_sampler": branch["run_sampler"]}, timeout=24 * 3600)

    known = {name: methods.METHODS[name] for name in names if name != AS_WRITTEN}
    return {name: partial(run, m) for name, m in known.items() if not (m.changes or m.nursing)}


def time_ratios(
    runs: Runs, steps: int, repeats: int, meter: Callable[[Callable[[], Any]], float]
) -> dict[str, float]:
    """Medians over rounds in which the methods take turns. "plain" is in seconds."""
    rounds = [{n: meter(partial(run, steps)) for n, run in runs.items()} for _ in range(repeats)]
    ratios = {name: statistics.median(r[name] / r["plain"] for r in rounds) for name in runs}
    return ratios | {"plain": statistics.median(r["plain"] for r in rounds)}


def memory_ratios(runs: Runs, model: Any) -> dict[str, float]:
    """With one copy of the UNet's weights, as a GPU would hold. "plain" is in GB."""
    runs["plain"](1)  # the host moves the weights to the device
    peaks = {
        name: model.model_size() + meters.peak_bytes(partial(run, WARM_UP_STEPS), model.load_device)
        for name, run in runs.items()
    }
    return {
        name: peak / (1e9 if name == "plain" else peaks["plain"]) for name, peak in peaks.items()
    }


def measure(
    through: str, shape: Shape, options: argparse.Namespace, device: torch.device
) -> Iterator[dict[str, Any]]:
    """A row for each case. Memory is measured through the nodes only."""
    names = list(dict.fromkeys(["plain", *options.methods]))
    with ExitStack() as scope:
        if through == "nodes":
            sizes = shape.width, shape.text_width, shape.depth
            model = models.random_model(shape.family, *sizes, models.usual_dtype())
            clip = models.random_clip(shape.family, shape.text_width)
            make, pid = partial(node_runs, model, clip, shape.side), os.getpid()
        else:
            comfy = scope.enter_context(server.serve())
            make, pid = partial(server_runs, comfy, shape), comfy.process.pid
        clock = partial(_cpu_time, pid) if options.cpu_time else time.perf_counter
        meter = partial(meters.seconds, clock=clock, device=device)
        for images, tokens in itertools.product(options.batches, options.tokens):
            case = {"family": shape.family, "through": through, "batch": images, "tokens": tokens}
            runs = make(images, prompt(tokens), names)
            if through == "nodes":
                yield case | {"measure": "memory"} | memory_ratios(runs, model)
            else:
                runs["plain"](1)
            for steps in options.steps:
                ratios = time_ratios(runs, steps, options.repeats, meter)
                yield case | {"measure": "time", "steps": steps} | ratios


def _cpu_time(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    methods.add_option(parser, DEFAULT_METHODS, [*methods.METHODS, AS_WRITTEN])
    add = parser.add_argument
    add("--families", nargs="+", choices=["sd15", "sd2", "sdxl"], default=["sd15", "sdxl"])
    add("--through", nargs="+", choices=["nodes", "server"], default=["nodes", "server"])
    add("--steps", nargs="*", type=int, default=[20, 50], help="with none, only memory is measured")
    add("--batches", nargs="+", type=int, default=[1, 4])
    add("--tokens", nargs="+", type=int, default=[77, 231], help="multiples of 77")
    add("--side", type=int, help="the picture's side in pixels")
    add("--full-width", action="store_true", help="the real sizes, on a CPU too")
    add("--repeats", type=int, default=1, help="rounds to take the median of")
    add("--cpu-time", action="store_true", help="count CPU time, which a busy machine sways less")
    add("--json", action="store_true", help="print JSON in place of the table")
    options = parser.parse_args(arguments)
    if min(*options.steps, *options.batches, options.repeats) < 1:
        parser.error("--steps, --batches and --repeats must be at least 1")
    if any(tokens < 77 or tokens % 77 for tokens in options.tokens):
        parser.error("--tokens must be multiples of 77")
    return options


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse(arguments)
    os.environ.setdefault("COMFYUI_ARGS", "--use-pytorch-cross-attention")  # a GPU's default
    host.start()
    from comfy import model_management, utils

    utils.set_progress_bar_enabled(False)
    device, rows = model_management.get_torch_device(), []
    for family, through in itertools.product(options.families, options.through):
        shape = Shape.of(family, options.full_width or device.type != "cpu", options.side)
        print(f"{shape} on {device}, through the {through}", file=sys.stderr)
        for row in measure(through, shape, options, device):
            print(json.dumps(row), file=sys.stderr, flush=True)
            rows.append(row)
    case = ("measure", "family", "through", "steps", "batch", "tokens")
    columns = {key: (key.capitalize(), "{}") for key in case}
    columns["plain"] = "Plain (s or GB)", "{:.3g}"
    columns |= {name: (name, "{:.2f}") for name in options.methods if name != "plain"}
    rows.sort(key=lambda row: row["measure"], reverse=True)
    print(json.dumps(rows) if options.json else markdown(rows, columns))


if __name__ == "__main__":
    main()
