"""What SDXL's Revision needs: picture embeddings and pooled text of the real 1,280 channels."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

import torch
from comfy import clip_vision, ops
from comfy_api.v0_0_2 import io

POOLED = 1280
VISION = {
    "hidden_act": "gelu",
    "hidden_size": 32,
    "image_size": 224,
    "intermediate_size": 32,
    "model_type": "clip_vision_model",
    "num_attention_heads": 2,
    "num_channels": 3,
    "num_hidden_layers": 2,
    "patch_size": 32,
    "projection_dim": POOLED,
}


class SmallRevisionLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="SmallRevisionLoader",
            display_name="Load Small SDXL with CLIP Vision",
            category="FRAP/development",
            inputs=[],
            outputs=[io.Model.Output(), io.Clip.Output(), io.Vae.Output(), io.ClipVision.Output()],
        )

    @classmethod
    def execute(cls) -> io.NodeOutput:
        from dev import models, vae

        model = models.random_model("sdxl", adm_in_channels=POOLED + 6 * 256)
        clip = models.random_clip("sdxl")
        encoder = clip.cond_stage_model.clip_g.transformer
        width = encoder.text_projection.in_features
        encoder.text_projection = ops.manual_cast.Linear(width, POOLED, False, dtype=torch.float32)
        models.fill(encoder.text_projection, 0)
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder, "vision.json")
            config.write_text(json.dumps(VISION))
            vision = clip_vision.ClipVisionModel(str(config))
        models.fill(vision.model, 0)
        return io.NodeOutput(model, clip, vae.random_vae(), vision)
