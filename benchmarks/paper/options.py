"""The command line. Its defaults are the papers' settings."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmarks.methods import METHODS
from dev import host
from dev.checkpoints import existing_file

DEFAULT_METHODS = ["plain", "attend_and_excite", "divide_and_bind", "paper", "fast"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.paper",
        description="Compare methods by the papers' metrics. Run it again to resume.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    host.start()
    from comfy import samplers

    add = parser.add_argument
    add("--checkpoint", type=existing_file, metavar="FILE", help="else the small shapes model")
    add("--prompts", type=existing_file, metavar="FILE", required=True, help="one prompt a line")
    add("--output", type=Path, metavar="FOLDER", help="else output/paper/CHECKPOINT/PROMPTS")
    add("--methods", nargs="+", choices=METHODS, default=DEFAULT_METHODS, help="a row each")
    add("--seeds", type=positive, default=64, metavar="N", help="run seeds 0 to N - 1")

    add = parser.add_argument_group("sampling").add_argument
    add("--steps", type=positive, default=50, help="sampling steps")
    add("--cfg", type=float, default=7.5, help="guidance")
    add("--sampler", choices=samplers.SAMPLER_NAMES, default="ddim", metavar="NAME", help="sampler")
    schedulers = samplers.SCHEDULER_NAMES
    add("--scheduler", choices=schedulers, default="ddim_uniform", metavar="NAME", help="scheduler")
    add("--negative", default="", metavar="TEXT", help="the negative prompt")
    add("--size", type=positive, nargs=2, metavar=("WIDTH", "HEIGHT"), help="else the model's own")

    add = parser.add_argument_group("scoring models, by huggingface.co name or folder").add_argument
    add("--clip", default="openai/clip-vit-base-patch16", help="a CLIPModel")
    add("--captioner", default="Salesforce/blip-image-captioning-base", help="a BLIP captioner")
    add("--answerer", default="Salesforce/blip-vqa-base", help="a BLIP question answerer")

    options = parser.parse_args(argv)
    options.methods = list(dict.fromkeys(options.methods))
    if options.output is None:
        model = options.checkpoint.stem if options.checkpoint else "shapes"
        options.output = host.ROOT / "output" / "paper" / model / options.prompts.stem
    return options
