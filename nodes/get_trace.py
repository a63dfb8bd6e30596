"""FRAP Get Trace: the trace of a run in a sampler that is not FRAP's."""

from __future__ import annotations

from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy_api.v0_0_2 import io

from . import display, schema
from .host.ksampler import trace_of


class FRAPGetTrace(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FRAPGetTrace",
            display_name="FRAP Get Trace",
            category=schema.CATEGORY,
            **schema.RESENT,
            description="What FRAP, FRAP Apply or FRAP Divide & Bind did inside a sampler.",
            inputs=[
                io.Model.Input("model", tooltip="The patched model that went into the sampler."),
                io.Latent.Input("latent", tooltip="The sampler's first output."),
            ],
            outputs=[schema.TraceType.Output(display_name="trace", tooltip="For FRAP Inspect.")],
        )

    @classmethod
    def execute(cls, model: ModelPatcher, latent: dict[str, Any]) -> io.NodeOutput:
        trace = trace_of(model, latent)
        return io.NodeOutput(trace, ui=display.of_trace(trace))
