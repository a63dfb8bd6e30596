"""FRAP Apply: adaptive prompt weighting for any sampler."""

from __future__ import annotations

from typing import Any

from comfy_api.v0_0_2 import io

from ..frap_core.settings import Settings, resolve
from . import schema
from .host.patch import patched


class FRAPApply(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FRAPApply",
            display_name="FRAP Apply",
            category=schema.CATEGORY,
            description="Makes any sampler adapt the weight of each word of a parsed prompt.",
            inputs=[
                schema.model_input(),
                schema.preset_input(),
                schema.strength_input(),
                schema.settings_input(),
            ],
            outputs=[io.Model.Output(tooltip="For a sampler whose positive prompt is parsed.")],
        )

    @classmethod
    def execute(
        cls, model: Any, preset: str, strength: float, settings: Settings | None = None
    ) -> io.NodeOutput:
        return io.NodeOutput(patched(model, settings=resolve(preset, settings), strength=strength))
