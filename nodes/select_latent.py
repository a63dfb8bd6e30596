"""FRAP Select Latent: the best starting noise, for any sampler."""

from __future__ import annotations

from typing import Any

from comfy_api.v0_0_2 import io

from . import display, schema
from .host.ksampler import select


class FRAPSelectLatent(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FRAPSelectLatent",
            display_name="FRAP Select Latent",
            category=schema.CATEGORY,
            **schema.RESENT,
            description="Tries several starting noises for each image, and picks the one in which "
            "the prompt's objects take hold best. Give it the sampler's own settings.",
            inputs=[
                *schema.ksampler_inputs(),
                schema.preset_input(),
                schema.candidates_input(),
                schema.settings_input(),
                schema.pick_input(),
            ],
            outputs=[
                io.Latent.Output(tooltip="The input latent, marked with the chosen noises."),
                io.Int.Output(display_name="seed", tooltip="The sampler must use this seed."),
                schema.TraceType.Output(display_name="trace", tooltip="For FRAP Inspect."),
            ],
        )

    @classmethod
    def execute(cls, **inputs: Any) -> io.NodeOutput:
        latent, trace = select(*schema.job_and_request(inputs))
        return io.NodeOutput(latent, inputs["seed"], trace, ui=display.of_trace(trace))
