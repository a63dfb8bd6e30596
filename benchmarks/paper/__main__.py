"""Draw every prompt with every method on the same seeds, score the pictures, write the tables."""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from dev import host
from frap_core.errors import FrapError

from . import loading, recipes, report, strict
from .generation import draw_missing
from .loading import Models
from .options import EVERYDAY_METHODS, PAPERS_METHODS, parse_arguments
from .prompts import Question, questions, read_prompts
from .scoring import Scorer, score_missing
from .store import Job, claim


def ask(clip: Any, prompt: str) -> list[Question]:
    return questions(host.call("FRAPParsePrompt", clip=clip, text=prompt, objects="")[1])


def plan(options: argparse.Namespace, models: Models, prompts: Sequence[str]) -> list[list[Job]]:
    """A row for each prompt and seed. The methods take turns, so a GPU that slows as it heats up
    slows them all alike. The papers give every prompt the same seeds; the strict count gives each
    picture its own, so that even one picture a prompt has a standard error."""
    as_in_the_papers = options.prompts and recipes.family_name(models.model) in recipes.UNETS
    methods = options.methods or (PAPERS_METHODS if as_in_the_papers else EVERYDAY_METHODS)
    cases = enumerate(itertools.product(range(options.seeds), prompts))
    return [
        [Job(options.output, name, prompt, seed if options.prompts else number) for name in methods]
        for number, (seed, prompt) in cases
    ]


def run(options: argparse.Namespace) -> None:
    from comfy import model_management, utils

    utils.set_progress_bar_enabled(False)
    prompts = read_prompts(options.prompts) if options.prompts else []
    models, recipe = loading.load(options)
    settings = dataclasses.asdict(recipe)
    claim(options.output, loading.fingerprint(options) | settings)
    # Scorers are loaded first so that a failed download shows at once, and stay off the GPU.
    asked: Mapping[str, Sequence[Any]]
    scorer: Scorer | strict.StrictScorer
    if prompts:
        asked = {prompt: ask(models.clip, prompt) for prompt in prompts}
        scorer = Scorer(options.clip, options.captioner, options.answerer)
    else:
        asked = strict.read_geneval(strict.HARD_TAGS if options.short else strict.TAGS)
        scorer = strict.StrictScorer(options.detector, options.answerer)

    jobs = draw_missing(plan(options, models, [*asked]), models, recipe, options.minutes)
    model_management.unload_all_models()
    device = model_management.get_torch_device()
    score_missing(jobs, scorer.to(device), asked)

    source = f"`{options.prompts.name}`" if prompts else "GenEval"
    shown = (f"{name} {value!r}" for name, value in settings.items() if value is not None)
    caption = (
        f"Mean ± standard error over {len({job.seed for job in jobs})} seeds, on "
        f"{len({job.prompt for job in jobs})} prompts of {source}. Model `{options.model_name}`, "
        f"{', '.join(shown)}, on {model_management.get_torch_device_name(device)}. "
        f"Scored by {', '.join(scorer.names)}."
    )
    report.write_sheet(options.output, jobs)
    columns = report.PAPERS_COLUMNS if prompts else report.STRICT_COLUMNS
    print(report.write_tables(options.output, jobs, columns, caption))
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
