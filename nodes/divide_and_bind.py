"""FRAP Divide & Bind: latent nursing for any sampler."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy_api.v0_0_2 import io

from ..frap_core.nursing import Nursing
from . import schema
from .host.patch import patched, request_of


class FRAPDivideAndBind(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FRAPDivideAndBind",
            display_name="FRAP Divide & Bind",
            category=schema.CATEGORY,
            description="Makes any sampler move the latent towards a parsed prompt's objects, by "
            "Divide & Bind, Attend-and-Excite or SynGen.",
            inputs=[schema.model_input(), *schema.field_inputs(Nursing)],
            outputs=[io.Model.Output(tooltip="For a sampler whose positive prompt is parsed.")],
        )

    @classmethod
    def execute(cls, model: ModelPatcher, **values: Any) -> io.NodeOutput:
        request = replace(request_of(model), nursing=Nursing(**values))
        return io.NodeOutput(patched(model, request))
