"""What `benchmarks.speed` times: FRAP after the loader, then stock nodes, or the stock nodes alone.

Each prompt is encoded once, as when a user changes only the seed.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from dev import host, server
from dev.workflows import Node, node

from . import methods
from .as_written import AsWritten

SENTENCE = "a red cat, a blue bench and a green apple"
SAMPLING = {"cfg": 8.0, "sampler_name": "euler", "scheduler": "simple", "denoise": 1.0}
"""KSampler's defaults."""
AS_WRITTEN = "as_written"
SEEDS = itertools.count()
"""A new one for each run, so that the server's cache never answers."""

Runs = dict[str, Callable[[int], Any]]
"""By method: samples for that many steps."""


def node_runs(
    model: Any, clip: Any, latent: dict[str, Any], text: str, names: Sequence[str], **changes: Any
) -> Runs:
    sampling: dict[str, Any] = SAMPLING | changes

    def prepare(name: str) -> Callable[[int], Any]:
        if name == AS_WRITTEN:
            positive, _ = host.call("FRAPParsePrompt", clip=clip, text=text, objects="")
            written = AsWritten(model, positive, sampling["cfg"])
            return lambda steps: written(latent["samples"].shape, steps, next(SEEDS))
        inputs = methods.connect(methods.METHODS[name], model, clip, text) | sampling
        sample = partial(host.call, "KSampler", latent_image=latent, **inputs)
        return lambda steps: sample(steps=steps, seed=next(SEEDS))

    return {name: prepare(name) for name in names}


def server_runs(
    comfy: server.Server, loader: Node, latent: Node, text: str, names: Sequence[str]
) -> Runs:
    """For the methods that are a preset. A run ends by saving its latent."""
    known = {name: methods.METHODS[name] for name in names if name != AS_WRITTEN}
    presets = {name: m for name, m in known.items() if not (m.changes or m.nursing)}
    # Every method's nodes are in each request, which keeps their results in the server's cache.
    graph, sources = {"loader": loader, "latent": latent}, {}
    for name, method in presets.items():
        source = sources[name] = name if method.preset else "loader"
        if method.preset:
            widgets = {"preset": method.preset, "candidates": method.candidates}
            graph[name] = node("FRAPEnable", model=["loader", 0], clip=["loader", 1], **widgets)
        for side, words in ("positive", text), ("negative", ""):
            graph[f"{name} {side}"] = node("CLIPTextEncode", clip=[source, 1], text=words)

    def run(name: str, steps: int) -> None:
        links = {side: [f"{name} {side}", 0] for side in ("positive", "negative")}
        links |= {"model": [sources[name], 0], "latent_image": ["latent", 0]}
        sampler = node("KSampler", steps=steps, seed=next(SEEDS), **links, **SAMPLING)
        save = node("SaveLatent", samples=["sampler", 0], filename_prefix="run")
        comfy.run(graph | {"sampler": sampler, "save": save}, timeout=24 * 3600)

    return {name: partial(run, name) for name in presets}
