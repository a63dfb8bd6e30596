"""Inputs and types that several nodes share."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from comfy_api.v0_0_2 import io

from ..frap_core.selection import MOST
from ..frap_core.settings import PRESETS
from .host.sampling import stock

CATEGORY = "FRAP"
TraceType = io.Custom("FRAP_TRACE")
SettingsType = io.Custom("FRAP_SETTINGS")
RESENT = {"has_intermediate_output": True} if hasattr(io.Schema, "has_intermediate_output") else {}
"""Has a host that can do so send a cached node's display again."""


def ksampler_inputs() -> list[Any]:
    """KSampler's ten inputs as the host declares them, with any samplers that packs have added."""
    types = {
        "MODEL": io.Model,
        "INT": io.Int,
        "FLOAT": io.Float,
        "CONDITIONING": io.Conditioning,
        "LATENT": io.Latent,
    }
    inputs = []
    for name, (kind, options) in stock.KSampler.INPUT_TYPES()["required"].items():
        if name == "positive":
            options = {"tooltip": "The prompt, from FRAP Parse Prompt."}
        if isinstance(kind, str):
            inputs.append(types[kind].Input(name, **options))
        else:
            inputs.append(io.Combo.Input(name, options=list(kind), **options))
    return inputs


def model_input() -> Any:
    return io.Model.Input("model", tooltip="An SD1.x, SD2.x or SDXL model.")


def preset_input() -> Any:
    return io.Combo.Input(
        "preset",
        options=list(PRESETS),
        default="fast",
        tooltip="fast: the tuned default, for little extra time. paper: the published method, "
        "exactly. strong: the weights of fast, and more noises tried, for up to twice the time.",
    )


def strength_input() -> Any:
    return io.Float.Input(
        "strength",
        default=1.0,
        min=0.0,
        max=2.0,
        step=0.05,
        tooltip="How far the words' weights may move. 0 leaves the prompt as it is.",
    )


def candidates_input() -> Any:
    return io.Int.Input(
        "candidates",
        default=4,
        min=1,
        max=MOST,
        tooltip="Starting noises to try for each image. 1 keeps KSampler's own noise.",
    )


def settings_input() -> Any:
    return SettingsType.Input(
        "settings", optional=True, tooltip="From FRAP Settings. It replaces preset."
    )


def field_inputs(settings: Any) -> list[Any]:
    """One widget for each field of a settings class.

    All are optional, so that a workflow in API format stays valid when a field is added.
    """
    inputs = []
    for field in fields(settings):
        shared = {"default": field.default, "tooltip": field.metadata["help"], "optional": True}
        if "options" in field.metadata:
            options = list(field.metadata["options"])
            inputs.append(io.Combo.Input(field.name, options=options, **shared))
        elif "range" not in field.metadata:
            inputs.append(io.Boolean.Input(field.name, **shared))
        else:
            low, high = field.metadata["range"]
            kind, step = (io.Int, 1) if isinstance(field.default, int) else (io.Float, 0.01)
            inputs.append(kind.Input(field.name, min=low, max=high, step=step, **shared))
    return inputs
