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
    """FRAP's preset, or None for the stock nodes alone."""
    changes: dict[str, Any] = field(default_factory=dict)
    """FRAP Settings' inputs that differ from that preset."""
    candidates: int = 0
    """0: as many as the preset's time allows."""
    nursing: dict[str, Any] | None = None
    """FRAP Divide & Bind's inputs, to patch the model first."""


def _paper(candidates: int = 4, **changes: Any) -> Method:
    return Method("paper", changes, candidates)


ADAPTIVE = {
    "weights_mode": "adaptive",
    "selection_until": 0.45,
    "selection_with_fresh_noise": False,
}
"""Release 0.1.0's fast preset, which saved workflows hold in FRAP Settings."""
METHODS: dict[str, Method] = {
    "plain": Method(),
    **{name: Method(name) for name in PRESETS},
    "static": _paper(candidates=1, weights_mode="static"),
    "static_selection": _paper(weights_mode="static"),
    "paper_weights": _paper(candidates=1),
    "paper_selection": _paper(weights_mode="off"),
    "fast_weights": Method("fast", candidates=1),
    **{f"candidates_{n}": Method("fast", candidates=n) for n in (2, 4, 8, 16)},
    "adaptive": Method("fast", ADAPTIVE, candidates=4),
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
    parser: argparse.ArgumentParser, default: str | None, known: Collection[str] = METHODS.keys()
) -> None:
    """--methods, as a list of names."""

    def names(text: str) -> list[str]:
        asked = list(known) if text == "all" else text.replace(",", " ").split()
        if unknown := [name for name in asked if name not in known] if asked else [text]:
            raise argparse.ArgumentTypeError(f'no method "{unknown[0]}". Use: {", ".join(known)}')
        return asked

    class Join(argparse.Action):
        def __call__(self, parser: Any, options: Any, lists: Any, flag: Any = None) -> None:
            options.methods = list(dict.fromkeys(name for some in lists for name in some))

    help = f"all, or any of: {', '.join(known)}" + (f" (default: {default})" if default else "")
    parser.add_argument("--methods", nargs="+", type=names, action=Join, default=default, help=help)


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
    inputs = connect(method, model, clip, text, negative, objects)
    (result,) = host.call("KSampler", latent_image=latent, **inputs, **sampling)
    if not (method.preset or method.nursing):
        return result, None
    return result, host.call("FRAPGetTrace", model=inputs["model"], latent=result)[0].report()


def connect(
    method: Method, model: Any, clip: Any, text: str, negative: str = "", objects: str = ""
) -> dict[str, Any]:
    """KSampler's model, positive and negative."""
    if method.nursing:
        (model,) = host.call("FRAPDivideAndBind", model=model, **method.nursing)
    if method.preset:
        model, clip = host.call(
            "FRAPEnable", model=model, clip=clip, objects=objects, **_widgets(method)
        )
    if method.nursing and not method.preset:
        positive, _ = host.call("FRAPParsePrompt", clip=clip, text=text, objects=objects)
    else:
        (positive,) = host.call("CLIPTextEncode", clip=clip, text=text)
    (unwanted,) = host.call("CLIPTextEncode", clip=clip, text=negative)
    return {"model": model, "positive": positive, "negative": unwanted}


def sample(method: Method, model: Any, **inputs: Any) -> tuple[dict[str, Any], Any]:
    """The latent and FRAP's trace, from KSampler's other inputs, for a prompt already parsed."""
    if method.nursing:
        (model,) = host.call("FRAPDivideAndBind", model=model, **method.nursing)
    if method.preset:
        latent, trace = host.call("FRAPKSampler", model=model, **inputs, **_widgets(method))
        return latent, trace
    (latent,) = host.call("KSampler", model=model, **inputs)
    return latent, method.nursing and host.call("FRAPGetTrace", model=model, latent=latent)[0]


def _widgets(method: Method) -> dict[str, Any]:
    widgets: dict[str, Any] = {"preset": method.preset, "candidates": method.candidates}
    if method.preset and method.changes:
        values = asdict(PRESETS[method.preset]) | method.changes
        (widgets["settings"],) = host.call("FRAPSettings", **values)
    return widgets
