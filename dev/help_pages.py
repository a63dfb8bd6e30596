"""Usage: python -m dev.help_pages. Rewrite the inputs and outputs in js/docs/ from the tooltips.

The text above "## Inputs" is written by hand, and is kept.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from .host import ROOT
from .server import serve

FOLDER = ROOT / "js" / "docs"
HEADING = "## Inputs"
NOTICE = "<!-- From the node's tooltips, by `python -m dev.help_pages`. -->"


def pages(object_info: dict[str, Any]) -> dict[Path, str]:
    """Each help page as it should be, from the server's /object_info."""
    ours = {FOLDER / f"{name}.md": node for name, node in object_info.items() if name[:4] == "FRAP"}
    ksampler = object_info["KSampler"]["input"]["required"]
    return {path: _page(path.read_text("utf-8"), node, ksampler) for path, node in ours.items()}


def _page(text: str, node: dict[str, Any], ksampler: dict[str, Any]) -> str:
    """KSampler's inputs are only named, as their tooltips are the host's."""
    inputs = node["input"].get("required", {}) | node["input"].get("optional", {})
    stock = [name for name in inputs if name in ksampler] if "sampler_name" in inputs else []
    lines = [f"- {', '.join(f'`{name}`' for name in stock)}: As on *KSampler*."] if stock else []
    lines += [_item(name, options) for name, (_, options) in inputs.items() if name not in stock]
    outputs = zip(node["output_name"], node["output_tooltips"], strict=True)
    blocks = [
        text.partition(HEADING)[0].rstrip(),
        HEADING,
        NOTICE,
        "\n".join(lines),
        "## Outputs",
        "\n".join(_item(name, {"tooltip": tooltip}) for name, tooltip in outputs),
    ]
    return "\n\n".join(blocks) + "\n"


def _item(name: str, options: dict[str, Any]) -> str:
    default = "" if options.get("default", "") == "" else f" (default `{options['default']}`)"
    return f"- `{name}`{default}: " + re.sub(r"([*<\[])", r"\\\1", options["tooltip"])


def main() -> None:
    with serve() as server:
        for path, text in pages(server.get("/object_info")).items():
            path.write_text(text, "utf-8", newline="\n")


if __name__ == "__main__":
    main()
