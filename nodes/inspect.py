"""FRAP Inspect: a trace as pictures and as JSON."""

from __future__ import annotations

import json
import re
from pathlib import Path

import folder_paths
from comfy_api.v0_0_2 import io
from torch import Tensor

from ..frap_core import storage
from ..frap_core.trace import Trace
from . import schema
from .host.page.panel import Panel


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
                    options=["average", "one_step", "every_step", "each_block"],
                    default="average",
                    optional=True,
                    tooltip="The heatmaps of all steps averaged, of one step, of each step in "
                    "turn, or of each attention block by itself.",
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
                    "the trace. Save Image's tokens, such as %year%, work. "
                    "Empty: nothing is saved.",
                ),
            ],
            outputs=[
                io.Image.Output(
                    "heatmaps",
                    "heatmaps",
                    tooltip="Each word's attention, each on its own scale, "
                    "and an outline of each object's place.",
                ),
                io.Image.Output("curves", "curves", tooltip="Loss, presence and weight by step."),
                io.String.Output("report", "report", tooltip="The numbers, as JSON."),
                io.Image.Output("candidates", "candidates", tooltip="The noises that were tried."),
                io.String.Output("summary", "summary", tooltip="The report in a few lines."),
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

        panel, summary = Panel(), figures.summary(trace)
        heatmaps = figures.heatmaps(trace, image, show, step, panel.add_note)
        curves = figures.curves(trace, panel.add_note)
        candidates = figures.candidates(trace, panel.add_note)
        saved = [_save(trace, save_as.strip(), image)] if save_as.strip() else []
        panel.finish(summary=summary, saved="".join(saved))
        report, ui = json.dumps(trace.report()), {"frap_saved": saved}
        return io.NodeOutput(heatmaps, curves, report, candidates, summary, ui=ui)


def _save(trace: Trace, name: str, image: Tensor | None) -> str:
    """The file's path in the output folder."""
    folder = folder_paths.get_output_directory()
    height, width = (0, 0) if image is None else image.shape[1:3]

    def expand(token: re.Match[str]) -> str:  # one at a time: a whole name would make its folders
        return folder_paths.get_save_image_path(token[0], folder, width, height)[-1]

    path = storage.save(trace, Path(folder), re.sub(r"%[a-z]+%", expand, name))
    return path.relative_to(folder).as_posix()
