"""FRAP KSampler: the choice of noise and adaptive weighting in one node."""

from __future__ import annotations

from typing import Any

from comfy_api.v0_0_2 import io

from ..frap_core.settings import Settings, resolve
from . import display, schema
from .host.sampling import Job, generate


class FRAPKSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FRAPKSampler",
            display_name="FRAP KSampler",
            category=schema.CATEGORY,
            **schema.RESENT,
            description="KSampler that gets more of the prompt into the picture: it picks the best "
            "starting noise, and adapts each word's weight while it samples.",
            inputs=[
                *schema.ksampler_inputs(),
                schema.preset_input(),
                schema.strength_input(),
                schema.candidates_input(),
                schema.settings_input(),
            ],
            outputs=[
                io.Latent.Output(tooltip="The denoised latent."),
                schema.TraceType.Output(display_name="trace", tooltip="For FRAP Inspect."),
            ],
        )

    @classmethod
    def execute(
        cls,
        preset: str,
        strength: float,
        candidates: int,
        settings: Settings | None = None,
        **stock: Any,
    ) -> io.NodeOutput:
        latent, trace = generate(Job(**stock), resolve(preset, settings), strength, candidates)
        return io.NodeOutput(latent, trace, ui=display.of_trace(trace))
