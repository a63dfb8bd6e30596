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


def inputs(loader: Node, latent: Node, text: str, **frap: Any) -> dict[str, Node]:
    """The nodes that `branch` draws from. `frap` is the FRAP node's widgets."""
    workflow = {
        "loader": loader,
        "latent": latent,
        "FRAP": node("FRAPEnable", model=["loader", 0], clip=["loader", 1], **frap),
    }
    for source in ("loader", "FRAP"):
        workflow[f"{source}_positive"] = node("CLIPTextEncode", clip=[source, 1], text=text)
        workflow[f"{source}_negative"] = node("CLIPTextEncode", clip=[source, 1], text="")
    return workflow


def branch(name: str, source: Literal["loader", "FRAP"], **widgets: Any) -> dict[str, Node]:
    """*KSampler* on the model and prompts of `source`, a decode, and a preview called `name`."""
    stock = {"seed": 0, "steps": 20, "cfg": 7.5, "sampler_name": "euler", "scheduler": "normal"}
    sampler = node(
        "KSampler",
        model=[source, 0],
        positive=[f"{source}_positive", 0],
        negative=[f"{source}_negative", 0],
        latent_image=["latent", 0],
        **stock | {"denoise": 1.0} | widgets,
    )
    return {
        f"{name}_sampler": sampler,
        f"{name}_decode": node("VAEDecode", samples=[f"{name}_sampler", 0], vae=["loader", 2]),
        name: node("PreviewImage", images=[f"{name}_decode", 0]),
    }
