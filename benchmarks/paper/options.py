"""The command line."""

from __future__ import annotations

import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import methods
from dev import host
from dev.checkpoints import existing_file

from .judges import ANSWERER, DETECTOR

PAPERS_METHODS = ["plain", "attend_and_excite", "divide_and_bind", "paper", "fast"]
"""For a UNet on a prompt file. Every other run compares these:"""
EVERYDAY_METHODS = ["plain", "fast"]
PAPERS_SEEDS, GENEVAL_SEEDS = 64, 4
SHORT_MINUTES = 8.0


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _add_task(parser: argparse.ArgumentParser) -> None:
    add = (
        parser.add_argument_group("what to measure")
        .add_mutually_exclusive_group(required=True)
        .add_argument
    )
    add("--short", action="store_true", help="plain against FRAP, in about ten minutes")
    add("--geneval", action="store_true", help="the strict count, on 453 of GenEval's prompts")
    add("--prompts", type=existing_file, metavar="FILE", help="the papers' metrics, on each line")
    methods.add_option(parser, None)
    add = parser.add_argument
    seeds = f"{PAPERS_SEEDS} with --prompts, else {GENEVAL_SEEDS}"
    add("--seeds", type=positive, metavar="N", help=f"pictures a prompt (default: {seeds})")
    minutes = f"{SHORT_MINUTES:g} with --short"
    add("--minutes", type=float, help=f"stop drawing after this long (default: {minutes})")
    add("--output", type=Path, metavar="FOLDER", help="default: output/paper/MODEL/PROMPTS")


def _add_files(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the model's files (default: the small shapes model)")
    file: dict[str, Any] = {"type": existing_file, "metavar": "FILE"}
    add = group.add_mutually_exclusive_group().add_argument
    add("--checkpoint", **file, help="as for Load Checkpoint")
    add("--diffusion-model", **file, help="as for Load Diffusion Model")
    add = group.add_argument
    add("--text-encoders", **file, nargs="+", default=[], help="as for Load CLIP")
    add("--vae", **file, help="as for Load VAE")
    dtypes = host.start().UNETLoader.INPUT_TYPES()["required"]["weight_dtype"][0]
    add("--weight-dtype", choices=dtypes, default="default", help="for --diffusion-model")


def _add_sampling(parser: argparse.ArgumentParser) -> None:
    from comfy import samplers

    add = parser.add_argument_group("sampling (default: the family's own)").add_argument
    add("--steps", type=positive)
    add("--cfg", type=float)
    add("--sampler", dest="sampler_name", choices=samplers.SAMPLER_NAMES, metavar="NAME")
    add("--scheduler", choices=samplers.SCHEDULER_NAMES, metavar="NAME")
    add("--shift", type=float, help="for a flow model")
    add("--negative", metavar="TEXT", help="the negative prompt")
    add("--size", type=positive, nargs=2, metavar=("WIDTH", "HEIGHT"))


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.paper",
        description="Compare plain sampling and FRAP on your own model. Run it again to resume.",
    )
    host.start()
    _add_task(parser)
    _add_files(parser)
    _add_sampling(parser)
    add = parser.add_argument_group("scoring models, by huggingface.co name or folder").add_argument
    add("--detector", default=DETECTOR, help="default: %(default)s")
    add("--answerer", default=ANSWERER, help="default: %(default)s")
    add("--clip", default="openai/clip-vit-base-patch16", help="default: %(default)s")
    add("--captioner", default="Salesforce/blip-image-captioning-base", help="default: %(default)s")

    options = parser.parse_args(argv)
    file = options.checkpoint or options.diffusion_model
    if not file and (options.text_encoders or options.vae):
        parser.error("--text-encoders and --vae need --checkpoint or --diffusion-model")
    if options.diffusion_model and not (options.text_encoders and options.vae):
        parser.error("--diffusion-model needs --text-encoders and --vae")
    options.model_name = file.stem if file else "shapes"
    options.seeds = options.seeds or (PAPERS_SEEDS if options.prompts else GENEVAL_SEEDS)
    if options.minutes is None:
        options.minutes = SHORT_MINUTES if options.short else math.inf
    task = options.prompts.stem if options.prompts else "short" if options.short else "geneval"
    options.output = options.output or host.ROOT / "output" / "paper" / options.model_name / task
    return options
