"""Inputs and types that several nodes share."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from comfy_api.v0_0_2 import io
from comfy_execution.validation import validate_node_input

from ..frap_core.selection import MOST, read_pick
from ..frap_core.settings import PRESETS, Checked, Settings, resolve
from .host.ksampler import Job, stock
from .host.request import Request

CATEGORY = "FRAP"
DEFAULT_PRESET = "fast"
TraceType = io.Custom("FRAP_TRACE")
SettingsType = io.Custom("FRAP_SETTINGS")
RESENT = {"has_intermediate_output": True} if hasattr(io.Schema, "has_intermediate_output") else {}
"""Has a host that can do so send a cached node's display again."""


class _StockCombo(io.Combo.Input):
    """Selector nodes give KSampler's list of options as their output's type. Older hosts link that
    only to an input whose type is the same list, and newer ones to any combo."""

    def get_io_type(self) -> Any:
        return (
            io.Combo.io_type
            if validate_node_input(self.options, io.Combo.io_type)
            else self.options
        )


def ksampler_inputs() -> list[io.Input]:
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
            options = {
                "tooltip": "The prompt, from FRAP Parse Prompt, or encoded with FRAP's CLIP."
            }
        if isinstance(kind, str):
            inputs.append(types[kind].Input(name, **options))
        else:
            inputs.append(_StockCombo(name, options=kind, **options))
    return inputs


def model_input() -> io.Input:
    return io.Model.Input("model", tooltip="The diffusion model, with or without LoRAs.")


def preset_input() -> io.Input:
    return io.Combo.Input(
        "preset",
        options=list(PRESETS),
        default=DEFAULT_PRESET,
        optional=True,
        tooltip="fast: for up to one and a half times the time. strong: more noises, judged later, "
        "for up to twice the time. paper: the published method, exactly, on SD1.x, SD2.x and SDXL.",
    )


def strength_input() -> io.Input:
    return io.Float.Input(
        "strength",
        default=1.0,
        min=0.0,
        max=2.0,
        step=0.05,
        optional=True,
        tooltip="How hard objects are drawn to their places, or how far the paper's weights may "
        "move. 0 leaves the prompt as it is.",
    )


def candidates_input(default: int = 0) -> io.Input:
    return io.Int.Input(
        "candidates",
        default=default,
        min=0,
        max=MOST,
        optional=True,
        tooltip="Starting noises to try for each image. 0: as many as the preset's time allows. "
        "1 keeps the sampler's own noise.",
    )


def objects_input() -> io.Input:
    return io.String.Input(
        "objects",
        multiline=True,
        default="",
        optional=True,
        placeholder="objects (empty: found automatically)",
        tooltip='Leave it empty to have the objects found. "-cat" drops one, "+cat: orange" adds '
        'or describes one, and "+cat*1.5" pushes it harder. Lines with no sign, as in "cat: red, '
        'fluffy", replace the whole reading.',
    )


def pick_input() -> io.Input:
    return io.String.Input(
        "pick",
        default="",
        optional=True,
        tooltip='Empty: the best candidate. "2" draws candidate 2 at once, with no search, and '
        '"2, 0, 1" names one for each image of a batch. Keep the seed fixed.',
    )


def request(
    preset: str = DEFAULT_PRESET,
    strength: float = 1.0,
    candidates: int = 0,
    settings: Settings | None = None,
    pick: str = "",
    **others: Any,
) -> Request:
    """What the inputs above ask for. A workflow in API format may leave out any of them."""
    return Request(resolve(preset, settings), strength, candidates, read_pick(pick), **others)


def job_and_request(inputs: dict[str, Any]) -> tuple[Job, Request]:
    """The inputs of a node that has KSampler's ten and some of those above."""
    own = {field.name: inputs[field.name] for field in fields(Job)}
    return Job(**own), request(**{name: inputs[name] for name in inputs.keys() - own.keys()})


def settings_input() -> io.Input:
    return SettingsType.Input(
        "settings", optional=True, tooltip="From FRAP Settings. It replaces preset."
    )


def field_inputs(settings: type[Checked]) -> list[io.Input]:
    """One widget for each field of a settings class.

    All are optional, so that a workflow in API format stays valid when a field is added.
    """
    inputs = []
    for field in fields(settings):
        shared = {"default": field.default, "tooltip": field.metadata["help"], "optional": True}
        if "options" in field.metadata:
            options = list(field.metadata["options"])
            inputs.append(io.Combo.Input(field.name, options=options, **shared))
        elif isinstance(field.default, str):
            inputs.append(io.String.Input(field.name, **shared))
        elif "range" not in field.metadata:
            inputs.append(io.Boolean.Input(field.name, **shared))
        else:
            low, high = field.metadata["range"]
            kind, step = (io.Int, 1) if isinstance(field.default, int) else (io.Float, 0.01)
            inputs.append(kind.Input(field.name, min=low, max=high, step=step, **shared))
    return inputs
