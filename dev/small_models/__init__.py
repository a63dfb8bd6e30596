"""A node pack for tests, benchmarks and the demo: models that need no download."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from comfy_api.v0_0_2 import ComfyExtension, io

from .revision import SmallRevisionLoader

sys.path.append(str(Path(__file__).resolve().parents[2]))  # last, so that ComfyUI's nodes.py wins

TRAINED = ("shapes", "world", "world_held_out", "trained_flux")  # "flux" has random weights


class SmallModelLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        from dev.transformers import TRANSFORMERS

        return io.Schema(
            node_id="SmallModelLoader",
            display_name="Load Small Model",
            category="FRAP/development",
            description="A small trained model, or a real architecture with random weights. "
            "The sizes apply to the random UNets.",
            inputs=[
                io.Combo.Input("name", options=[*TRAINED, "sd15", "sd2", "sdxl", *TRANSFORMERS]),
                io.Int.Input("width", default=32, min=32, max=320, step=32),
                io.Int.Input("text_width", default=64, min=16, max=2048, step=16),
                io.Int.Input("depth", default=2, min=1, max=10),
            ],
            outputs=[io.Model.Output(), io.Clip.Output(), io.Vae.Output()],
        )

    @classmethod
    def execute(cls, name: Any, width: int, text_width: int, depth: int) -> io.NodeOutput:
        if name in TRAINED:
            from dev.trained import MODELS

            return io.NodeOutput(*MODELS[name.removeprefix("trained_")].load())
        from dev import models, transformers, vae

        if name in transformers.TRANSFORMERS:
            if transformers.missing(name):
                raise ValueError(f"This ComfyUI does not have {name}. Update it.")
            model = transformers.random_transformer(name)
            return io.NodeOutput(
                model, transformers.random_clip(name), transformers.random_vae(name)
            )
        model = models.random_model(name, width, text_width, depth, models.usual_dtype())
        return io.NodeOutput(model, models.random_clip(name, text_width), vae.random_vae())


class NativeEmptyLatent(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="NativeEmptyLatent",
            display_name="Empty Latent at Native Size",
            category="FRAP/development",
            inputs=[io.Model.Input("model")],
            outputs=[io.Latent.Output()],
        )

    @classmethod
    def execute(cls, model: Any) -> io.NodeOutput:
        from dev import checkpoints, host

        side = checkpoints.native_side(model)
        return io.NodeOutput(*host.call("EmptyLatentImage", width=side, height=side))


class SmallModels(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [SmallModelLoader, NativeEmptyLatent, SmallRevisionLoader]


async def comfy_entrypoint() -> SmallModels:
    return SmallModels()
