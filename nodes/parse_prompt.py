"""FRAP Parse Prompt: CLIP Text Encode, and where the prompt's objects are."""

from __future__ import annotations

from typing import Any

from comfy.sd import CLIP
from comfy_api.v0_0_2 import io

from ..frap_core.prompt import LANGUAGE_MODELS
from . import display, schema
from .host.text import parse

DEFAULT_LANGUAGE_MODEL = next(iter(LANGUAGE_MODELS))


class FRAPParsePrompt(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FRAPParsePrompt",
            display_name="FRAP Parse Prompt",
            category=schema.CATEGORY,
            **schema.RESENT,
            description="Encodes a prompt as CLIP Text Encode does, and finds its objects and the "
            "words that describe them.",
            inputs=[
                io.Clip.Input("clip", tooltip="The checkpoint's text encoder."),
                io.String.Input(
                    "text", multiline=True, dynamic_prompts=True, tooltip="The positive prompt."
                ),
                schema.objects_input(),
                io.Conditioning.Input(
                    "conditioning",
                    optional=True,
                    tooltip="Another node's encoding of the same text, to use instead.",
                ),
                io.Combo.Input(
                    "language_model",
                    options=list(LANGUAGE_MODELS),
                    default=DEFAULT_LANGUAGE_MODEL,
                    optional=True,
                    tooltip="The spaCy model that reads the prompt's grammar.",
                ),
            ],
            outputs=[
                io.Conditioning.Output(tooltip="For a sampler's positive input."),
                io.String.Output(
                    display_name="objects", tooltip="What was found. Paste it into objects to edit."
                ),
            ],
        )

    @classmethod
    def execute(
        cls,
        clip: CLIP,
        text: str,
        objects: str = "",
        conditioning: list[Any] | None = None,
        language_model: str = DEFAULT_LANGUAGE_MODEL,
    ) -> io.NodeOutput:
        encoded, mark = parse(clip, text, objects, language_model, conditioning)
        reading = mark.reading
        return io.NodeOutput(encoded, reading.objects, ui=display.of_reading(reading, objects))
