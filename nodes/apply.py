"""FRAP Apply: the model patch alone, for a prompt from FRAP Parse Prompt."""

from __future__ import annotations

from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy_api.v0_0_2 import io

from . import schema
from .host.patch import steered


class FRAPApply(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FRAPApply",
            display_name="FRAP Apply",
            category=schema.CATEGORY,
            description="Makes any sampler give each object of a parsed prompt its weight "
            "and its place, and choose the noise if candidates asks for that.",
            inputs=[
                schema.model_input(),
                schema.preset_input(),
                schema.strength_input(),
                schema.settings_input(),
                schema.candidates_input(default=1),
                schema.pick_input(),
            ],
            outputs=[io.Model.Output(tooltip="For a sampler whose positive prompt is parsed.")],
        )

    @classmethod
    def execute(cls, model: ModelPatcher, candidates: int = 1, **widgets: Any) -> io.NodeOutput:
        return io.NodeOutput(steered(model, schema.request(candidates=candidates, **widgets)))
