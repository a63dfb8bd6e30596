"""Workflows in ComfyUI's API format."""

from __future__ import annotations

from typing import Any, Literal

Node = dict[str, Any]


def node(class_type: str, **inputs: Any) -> Node:
    return {"class_type": class_type, "inputs": inputs}


def small_model(name: str, width: int = 32, text_width: int = 64, depth: int = 2) -> Node:
    """The development pack's loader, which stands in for *Load Checkpoint*."""
    return node("SmallModelLoader", name=name, width=width, text_width=text_width, depth=depth)


def empty_latent(width: int, height: int, batch_size: int = 1) -> Node:
    return node("EmptyLatentImage", width=width, height=height, batch_size=batch_size)


def inputs(loader: Node, latent: Node, text: str, objects: str = "") -> dict[str, Node]:
    """The nodes that `branch` draws from."""
    clip = ["loader", 1]
    return {
        "loader": loader,
        "latent": latent,
        "negative": node("CLIPTextEncode", clip=clip, text=""),
        "plain_prompt": node("CLIPTextEncode", clip=clip, text=text),
        "frap_prompt": node("FRAPParsePrompt", clip=clip, text=text, objects=objects),
    }


def branch(name: str, kind: Literal["plain", "frap"], **widgets: Any) -> dict[str, Node]:
    """*KSampler* or *FRAP KSampler* at its defaults, a decode, and a preview called `name`."""
    stock = {"seed": 0, "steps": 20, "cfg": 7.5, "sampler_name": "euler", "scheduler": "normal"}
    frap = {"preset": "fast", "strength": 1.0, "candidates": 4}
    sampler = node(
        "FRAPKSampler" if kind == "frap" else "KSampler",
        model=["loader", 0],
        positive=[f"{kind}_prompt", 0],
        negative=["negative", 0],
        latent_image=["latent", 0],
        **stock | {"denoise": 1.0} | (frap if kind == "frap" else {}) | widgets,
    )
    return {
        f"{name}_sampler": sampler,
        f"{name}_decode": node("VAEDecode", samples=[f"{name}_sampler", 0], vae=["loader", 2]),
        name: node("PreviewImage", images=[f"{name}_decode", 0]),
    }
