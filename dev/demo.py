"""Draw a prompt without the FRAP node and with it, on the same seeds, in ComfyUI's server."""

from __future__ import annotations

import argparse
import itertools
import json
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image

from dev.shapes import model as shapes
from dev.shapes.scenes import COLOURS, SHAPES

from . import workflows
from .checkpoints import existing_file
from .host import ROOT
from .server import WorkflowError, serve
from .sheet import contact_sheet

SHAPES_PROMPT = "a red heart, a blue ring and a yellow cross"
CHECKPOINT_PROMPT = "a red bench and a yellow clock"


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m dev demo",
        description=__doc__,
        epilog=f"The built-in model draws these shapes: {', '.join(SHAPES)}. "
        f"It knows these colours: {', '.join(COLOURS)}.",
    )
    add = parser.add_argument
    add(
        "--checkpoint",
        type=existing_file,
        metavar="FILE",
        help="an SD1.x, SD2.x or SDXL model",
    )
    add("--prompt", help="what to draw")
    add("--objects", default="", help='such as "+sofa; cat*1.5" (default: found automatically)')
    add("--seeds", type=int, nargs="+", default=range(8), metavar="SEED", help="a row each")
    add("--steps", type=int, default=20)
    add("--output", type=Path, default=ROOT / "output", metavar="FOLDER")
    options = parser.parse_args(argv)
    if options.prompt is None:
        options.prompt = CHECKPOINT_PROMPT if options.checkpoint else SHAPES_PROMPT
    return options


def comparison(options: argparse.Namespace) -> dict[str, workflows.Node]:
    """One workflow, with the previews "plain0", "frap0", and so on for each seed."""
    widgets: dict[str, Any] = {"steps": options.steps}
    if options.checkpoint:
        loader = workflows.node("CheckpointLoaderSimple", ckpt_name=options.checkpoint.name)
        latent = workflows.node("NativeEmptyLatent", model=["loader", 0])
    else:
        loader = workflows.small_model("shapes")
        latent = workflows.empty_latent(shapes.WIDTH, shapes.HEIGHT)
        widgets["cfg"] = shapes.GUIDANCE
    workflow = workflows.inputs(loader, latent, options.prompt, objects=options.objects)
    for seed in options.seeds:
        workflow |= workflows.branch(f"plain{seed}", "loader", seed=seed, **widgets)
        workflow |= workflows.branch(f"frap{seed}", "FRAP", seed=seed, **widgets)
    return workflow


def draw(options: argparse.Namespace) -> Image.Image:
    with tempfile.TemporaryDirectory() as scratch:
        paths = Path(scratch, "paths.yaml")
        folder = str(options.checkpoint.parent if options.checkpoint else scratch)
        paths.write_text(json.dumps({"demo": {"checkpoints": folder, "is_default": True}}))
        print("Starting ComfyUI", flush=True)
        with serve("--extra-model-paths-config", str(paths)) as server:
            print(f'Drawing "{options.prompt}" at {server.url}', flush=True)
            run = server.run(comparison(options), timeout=math.inf)
            rows = [
                (
                    f"{options.prompt} (seed {seed})",
                    server.pictures(run, f"plain{seed}") + server.pictures(run, f"frap{seed}"),
                )
                for seed in options.seeds
            ]
    width = rows[0][1][0].width * (1 if options.checkpoint else 2)
    return contact_sheet(["Plain", "With FRAP"], rows, width)


def main(argv: list[str] | None = None) -> None:
    options = parse_arguments(argv)
    options.output.mkdir(parents=True, exist_ok=True)
    try:
        sheet = draw(options)
    except WorkflowError as error:
        sys.exit(str(error))
    names = (options.output / f"demo_{number:03}.png" for number in itertools.count(1))
    file = next(name for name in names if not name.exists())
    sheet.save(file)
    print(f"Saved {file}")


if __name__ == "__main__":
    main()
