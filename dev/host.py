"""Run the real ComfyUI inside this process, for tests and benchmarks."""

from __future__ import annotations

import asyncio
import atexit
import functools
import importlib
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".cache"


def comfyui_dir() -> Path:
    """`COMFYUI_DIR`, else the ComfyUI that the pack is installed in, else the fetched copy."""
    if named := os.environ.get("COMFYUI_DIR"):
        return Path(named).resolve()
    if ROOT.parent.name == "custom_nodes":
        return ROOT.parent.parent
    return CACHE / "ComfyUI"


@functools.cache
def start() -> ModuleType:
    """Import ComfyUI and return its `nodes` module. `COMFYUI_ARGS` holds its command-line flags."""
    folder = comfyui_dir()
    if not (folder / "comfy").is_dir():
        raise FileNotFoundError(
            f"There is no ComfyUI in {folder}. Set COMFYUI_DIR, or run `python -m dev setup`."
        )
    sys.path.insert(0, str(folder))  # its nodes.py must win over our nodes/
    import torch
    from comfy.cli_args import args, parser

    parser.parse_args(os.environ.get("COMFYUI_ARGS", "").split(), namespace=args)
    args.cpu = args.cpu or not torch.accelerator.is_available()
    atexit.register(_exit_quietly)
    importlib.import_module("utils.install_util")  # before comfy/utils.py can shadow the package
    return importlib.import_module("nodes")


def _exit_quietly() -> None:
    """As Python exits it empties ComfyUI's modules, and each model that is still alive then fails
    in `ModelPatcher.__del__`. Leave out those tracebacks, and only those."""
    report = sys.unraisablehook

    def filtered(error: sys.UnraisableHookArgs) -> None:
        name = getattr(error.object, "__qualname__", "") + (error.err_msg or "")
        if not ("ModelPatcher" in name and "__del__" in name):
            report(error)

    sys.unraisablehook = filtered


@functools.cache
def load(path: Path) -> None:
    """Load a node pack, or one of ComfyUI's own extra node files, as ComfyUI does."""
    if not asyncio.run(start().load_custom_node(str(path))):
        raise ImportError(f"ComfyUI could not load {path}; its log above says why.")


def load_extras(*names: str) -> None:
    """Load stock nodes that live in `comfy_extras/nodes_<name>.py`."""
    for name in names:
        load(comfyui_dir() / "comfy_extras" / f"nodes_{name}.py")


def pack(module: str) -> ModuleType:
    """A module of the pack as ComfyUI loaded it, such as "nodes.host.patch"."""
    load(ROOT)
    root = start().NODE_CLASS_MAPPINGS["FRAPApply"].__module__.removesuffix(".nodes.apply")
    return importlib.import_module(f"{root}.{module}")


def call(node_id: str, **inputs: Any) -> tuple[Any, ...]:
    """Run one node as the executor would, with its widgets' defaults for inputs left out."""
    import torch

    if node_id not in start().NODE_CLASS_MAPPINGS:
        load(ROOT)
    node = start().NODE_CLASS_MAPPINGS[node_id]
    for name, (_, *options) in node.INPUT_TYPES()["required"].items():
        if options and "default" in options[0]:
            inputs.setdefault(name, options[0]["default"])
    with torch.inference_mode():
        output = getattr(node(), node.FUNCTION)(**inputs)
    return tuple(output.args if hasattr(output, "args") else output)
