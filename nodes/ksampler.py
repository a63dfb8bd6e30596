"""FRAP KSampler: the choice of noise and the weights in one node."""

from __future__ import annotations

from typing import Any

from comfy_api.v0_0_2 import io

from . import display, schema
from .host.ksampler import generate


class FRAPKSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FRAPKSampler",
            display_name="FRAP KSampler",
            category=schema.CATEGORY,
            **schema.RESENT,
            description="KSampler that gets more of the prompt into the picture: it picks the best "
            "starting noise, and gives each object a place.",
            inputs=[
                *schema.ksampler_inputs(),
                schema.preset_input(),
                schema.strength_input(),
                schema.candidates_input(),
                schema.settings_input(),
                schema.pick_input(),
            ],
            outputs=[
                io.Latent.Output(tooltip="The denoised latent."),
                schema.TraceType.Output(display_name="trace", tooltip="For FRAP Inspect."),
            ],
        )

    @classmethod
    def execute(cls, **inputs: Any) -> io.NodeOutput:
        latent, trace = generate(*schema.job_and_request(inputs))
        return io.NodeOutput(latent, trace, ui=display.of_trace(trace))
