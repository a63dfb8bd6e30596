"""Draw every prompt with every method on the same seeds, score the pictures, write the tables."""

from __future__ import annotations

import argparse
import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

import pooch

from dev import checkpoints, host
from dev.shapes import model as shapes
from frap_core.errors import FrapError

from . import report
from .generation import Recipe, draw_missing
from .options import parse_arguments
from .prompts import Question, questions, read_prompts
from .scoring import Scorer, score_missing
from .store import Job, claim


def load(options: argparse.Namespace) -> tuple[Sequence[Any], Recipe]:
    """(MODEL, CLIP, VAE), and how to sample with them."""
    if options.checkpoint:
        models = checkpoints.load(options.checkpoint)
        native = (checkpoints.native_side(models[0]),) * 2
    else:
        models, native = shapes.load(), (shapes.WIDTH, shapes.HEIGHT)
    width, height = options.size or native
    sampling = (options.steps, options.cfg, options.sampler, options.scheduler, options.negative)
    return models, Recipe(width, height, *sampling)


def ask(clip: Any, prompt: str) -> list[Question]:
    return questions(host.call("FRAPParsePrompt", clip=clip, text=prompt, objects="")[1])


def run(options: argparse.Namespace) -> None:
    from comfy import model_management, utils

    utils.set_progress_bar_enabled(False)
    prompts = read_prompts(options.prompts)
    models, recipe = load(options)
    asked = {prompt: ask(models[1], prompt) for prompt in prompts}
    weights = options.checkpoint or shapes.WEIGHTS
    settings = dataclasses.asdict(recipe)
    claim(options.output, {"checkpoint_sha256": pooch.file_hash(weights)} | settings)
    # Loaded first so that a failed download shows at once, and kept off the GPU until needed.
    scorer = Scorer(options.clip, options.captioner, options.answerer)

    # The methods take turns, so a GPU that slows as it heats up slows them all alike.
    jobs = [
        Job(options.output, method, prompt, seed)
        for seed in range(options.seeds)
        for prompt in prompts
        for method in options.methods
    ]
    draw_missing(jobs, models, recipe)
    model_management.unload_all_models()
    device = model_management.get_torch_device()
    score_missing(jobs, scorer.to(device), asked)

    caption = (
        f"Mean ± standard error over {options.seeds} seeds, on the {len(prompts)} prompts of "
        f"`{options.prompts.name}`. Model `{weights.name if options.checkpoint else 'shapes'}`, "
        f"{', '.join(f'{name} {value!r}' for name, value in settings.items())}, on "
        f"{model_management.get_torch_device_name(device)}. Scored by {', '.join(scorer.names)}."
    )
    report.write_sheet(options.output, jobs)
    print(report.write_tables(options.output, jobs, caption))
    print(f"The tables and the contact sheet are in {options.output}")


def main(argv: Sequence[str] | None = None) -> None:
    options = parse_arguments(argv)
    try:
        run(options)
    except (FrapError, host.pack("frap_core.errors").FrapError) as error:  # the pack has its own
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. Run the same command to carry on.")


if __name__ == "__main__":
    main()
