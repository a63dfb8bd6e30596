"""FRAP: one node after the loader, for any encoder and any sampler."""

from __future__ import annotations

from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP
from comfy_api.v0_0_2 import io

from . import schema
from .host.patch import steered
from .host.text import parsing_clip


class FRAPEnable(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FRAPEnable",
            display_name="FRAP",
            category=schema.CATEGORY,
            description="Gets more of the prompt into the picture. Put it after the loader, as you "
            "would a LoRA: it picks the best starting noise and gives each object a place, in any "
            "sampler.",
            inputs=[
                schema.model_input(),
                io.Clip.Input("clip", tooltip="The model's text encoder."),
                schema.preset_input(),
                schema.strength_input(),
                schema.candidates_input(),
                schema.objects_input(),
                schema.pick_input(),
                schema.settings_input(),
            ],
            hidden=[io.Hidden.unique_id],
            outputs=[
                io.Model.Output(tooltip="For any sampler."),
                io.Clip.Output(tooltip="For any node that encodes the prompt."),
            ],
        )

    @classmethod
    def execute(
        cls, model: ModelPatcher, clip: CLIP, objects: str = "", **widgets: Any
    ) -> io.NodeOutput:
        request = schema.request(**widgets, strict=False, owner=cls.hidden and cls.hidden.unique_id)
        return io.NodeOutput(steered(model, request), parsing_clip(clip, objects))
