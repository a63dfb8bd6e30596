"""Every method that the benchmarks compare, as a wiring of the real nodes."""

from __future__ import annotations

import argparse
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Any

from dev import host
from frap_core.settings import PRESETS


@dataclass(frozen=True)
class Method:
    preset: str | None = None
    """FRAP KSampler's preset, or None for the stock KSampler."""
    changes: dict[str, Any] = field(default_factory=dict)
    """FRAP Settings' inputs that differ from that preset."""
    candidates: int = 4
    nursing: dict[str, Any] | None = None
    """FRAP Divide & Bind's inputs, to patch the model first."""


def _paper(candidates: int = 4, **changes: Any) -> Method:
    return Method("paper", changes, candidates)


METHODS: dict[str, Method] = {
    "plain": Method(),
    **{name: Method(name) for name in PRESETS},
    "static": _paper(candidates=1, weights_mode="static"),
    "static_selection": _paper(weights_mode="static"),
    "paper_weights": _paper(candidates=1),
    "paper_selection": _paper(weights_mode="off"),
    "fast_weights": Method("fast", candidates=1),
    "fast_selection": Method("fast", {"weights_mode": "off"}),
    "fast_all_tokens": Method("fast", {"weights_tokens": "all"}, candidates=1),
    "fast_no_binding": Method("fast", {"loss_binding": "none"}),
    "fast_weights_no_binding": Method("fast", {"loss_binding": "none"}, candidates=1),
    "fast_with_fresh_noise": Method("fast", {"selection_with_fresh_noise": True}),
    "attend_and_excite": Method(nursing={"method": "attend_and_excite"}),
    "divide_and_bind": Method(nursing={"method": "divide_and_bind"}),
    "divide_only": Method(nursing={"method": "divide_and_bind", "binding": False}),
    "syngen": Method(nursing={"method": "syngen"}),
    "presence_worst": _paper(loss_presence="worst_peak"),
    "presence_variation": _paper(loss_presence="total_variation"),
    "presence_none": _paper(loss_presence="none"),
    "binding_jsd": _paper(loss_binding="jensen_shannon"),
    "binding_kld": _paper(loss_binding="kullback_leibler"),
    "binding_none": _paper(loss_binding="none"),
    **{f"updates_{n}": _paper(weights_updates=n) for n in range(2, 7)},
    **{f"step_size_{size:g}": _paper(weights_step_size=size) for size in (0.2, 0.5, 2.0, 5.0)},
    "window_10": _paper(weights_until=0.2),
    "window_all": _paper(weights_until=1.0),
}


def add_option(
    parser: argparse.ArgumentParser, default: str, known: Collection[str] = METHODS.keys()
) -> None:
    """--methods, as a list of names."""

    def names(text: str) -> list[str]:
        asked = list(known) if text == "all" else [name.strip() for name in text.split(",")]
        if unknown := [name for name in asked if name not in known]:
            raise argparse.ArgumentTypeError(f'no method "{unknown[0]}". Use: {", ".join(known)}')
        return list(dict.fromkeys(asked))

    help = f"all, or a comma-separated list of: {', '.join(known)} (default: {default})"
    parser.add_argument("--methods", type=names, default=default, help=help)


def generate(
    method_name: str,
    model: Any,
    clip: Any,
    text: str,
    *,
    latent: dict[str, Any],
    negative: str = "",
    objects: str = "",
    **sampling: Any,
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The latent and FRAP's report. `sampling` is seed, steps, cfg, sampler_name and scheduler."""
    method = METHODS[method_name]
    if method.preset or method.nursing:
        positive, _ = host.call("FRAPParsePrompt", clip=clip, text=text, objects=objects)
    else:
        (positive,) = host.call("CLIPTextEncode", clip=clip, text=text)
    (unwanted,) = host.call("CLIPTextEncode", clip=clip, text=negative)
    inputs = {"positive": positive, "negative": unwanted, "latent_image": latent, **sampling}
    result, trace = sample(method, model, **inputs)
    return result, trace and trace.report()


def sample(method: Method, model: Any, **inputs: Any) -> tuple[dict[str, Any], Any]:
    """The latent and FRAP's trace, from KSampler's other inputs."""
    if method.nursing:
        (model,) = host.call("FRAPDivideAndBind", model=model, **method.nursing)
    if method.preset:
        if method.changes:
            values = asdict(PRESETS[method.preset]) | method.changes
            (inputs["settings"],) = host.call("FRAPSettings", **values)
        inputs |= {"preset": method.preset, "candidates": method.candidates}
        latent, trace = host.call("FRAPKSampler", model=model, **inputs)
        return latent, trace
    (latent,) = host.call("KSampler", model=model, **inputs)
    return latent, method.nursing and host.call("FRAPGetTrace", model=model, latent=latent)[0]
