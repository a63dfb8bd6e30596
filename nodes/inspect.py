"""FRAP Inspect: a trace as pictures and as JSON."""

from __future__ import annotations

import json
from pathlib import Path

import folder_paths
from comfy_api.v0_0_2 import io
from torch import Tensor

from ..frap_core import storage
from ..frap_core.trace import Trace
from . import display, schema
from .host.page.notes import Notes


class FRAPInspect(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FRAPInspect",
            display_name="FRAP Inspect",
            category=schema.CATEGORY,
            description="Shows what a run did: where each word drew attention, how the loss and "
            "the weights moved, and which noises were tried.",
            is_output_node=True,
            inputs=[
                schema.TraceType.Input("trace", tooltip="From a FRAP sampler or FRAP Get Trace."),
                io.Image.Input(
                    "image", optional=True, tooltip="The run's pictures, to draw the heatmaps over."
                ),
                io.Combo.Input(
                    "show",
                    options=["average", "one_step", "every_step"],
                    default="average",
                    optional=True,
                    tooltip="The heatmaps of all steps averaged, of one step, or of each in turn.",
                ),
                io.Int.Input(
                    "step",
                    default=0,
                    min=0,
                    max=10000,
                    optional=True,
                    tooltip="For one_step, counted from 0. The nearest recorded step is shown.",
                ),
                io.String.Input(
                    "save_as",
                    default="",
                    optional=True,
                    tooltip='A name in the output folder, such as "frap/cat", under which to save '
                    "the trace. Empty: nothing is saved.",
                ),
            ],
            outputs=[
                io.Image.Output("heatmaps", "heatmaps", tooltip="Each word's attention."),
                io.Image.Output("curves", "curves", tooltip="Loss, presence and weight by step."),
                io.String.Output("report", "report", tooltip="The numbers, as JSON."),
                io.Image.Output("candidates", "candidates", tooltip="The noises that were tried."),
            ],
        )

    @classmethod
    def execute(
        cls,
        trace: Trace,
        image: Tensor | None = None,
        show: str = "average",
        step: int = 0,
        save_as: str = "",
    ) -> io.NodeOutput:
        from . import figures

        folder, notes = Path(folder_paths.get_output_directory()), Notes()
        name = save_as.strip()
        saved = storage.save(trace, folder, name).relative_to(folder) if name else None
        return io.NodeOutput(
            figures.heatmaps(trace, image, show, step, notes.add),
            figures.curves(trace, notes.add),
            json.dumps(trace.report()),
            figures.candidates(trace, notes.add),
            ui=display.of_inspection(notes.texts, saved),
        )
