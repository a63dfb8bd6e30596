"""FRAP Settings: every constant and variant, in place of a preset."""

from __future__ import annotations

from typing import Any

from comfy_api.v0_0_2 import io

from ..frap_core.settings import Settings
from . import schema


class FRAPSettings(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FRAPSettings",
            display_name="FRAP Settings",
            category=schema.CATEGORY,
            description="The constants of the weights, the loss and the choice of noise. The "
            "defaults are the fast preset.",
            inputs=schema.field_inputs(Settings),
            outputs=[
                schema.SettingsType.Output(display_name="settings", tooltip="Replaces a preset.")
            ],
        )

    @classmethod
    def execute(cls, **values: Any) -> io.NodeOutput:
        return io.NodeOutput(Settings(**values))
