"""Questions about a queued workflow, in ComfyUI's API format."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from comfy_execution.graph_utils import is_link

PICKERS = ("FRAPEnable", "FRAPApply", "FRAPKSampler", "FRAPSelectLatent")
SEEDS = ("seed", "noise_seed")


class Graph:
    def __init__(self, nodes: Mapping[str, Mapping[str, Any]]) -> None:
        self.nodes = nodes
        self._signatures: dict[str, str] = {}

    def kind(self, node: str) -> str:
        return self.nodes[node].get("class_type", "")

    def inputs(self, node: str) -> Mapping[str, Any]:
        return self.nodes[node].get("inputs", {})

    def upstream(self, node: str, skip: str = "") -> list[str]:
        """The node and all that feeds it, nearest first, through no input named `skip`."""
        found = [node]
        for current in found:
            for name, source in self._links(current):
                if name != skip and source not in found:
                    found.append(source)
        return found

    def nearest(self, node: str, *kinds: str) -> str | None:
        """Leaving out an earlier sampler, which only made the latent."""
        others = self.upstream(node, skip="latent_image")
        return next((other for other in others if self.kind(other) in kinds), None)

    def text_sources(self, node: str) -> list[str]:
        """The nodes that make the positive prompt which reaches this one."""
        classes = import_module("nodes").NODE_CLASS_MAPPINGS
        return [
            other
            for other in self.upstream(node, skip="negative")
            if {"CONDITIONING", "STRING"} & set(map(str, classes[self.kind(other)].RETURN_TYPES))
        ]

    def seeds(self, node: str) -> list[tuple[str, str, int]]:
        """Each seed that this node's picture depends on, as (node, widget, value)."""
        found = []
        for other in self.upstream(node):
            for name in SEEDS:
                holder, value = other, self.inputs(other).get(name)
                if value and is_link(value):  # such as an Int node
                    holder, name = value[0], "value"
                    value = self.inputs(holder).get(name)
                if isinstance(value, int):
                    found.append((holder, name, value))
        return found

    def picks(self, node: str) -> list[Any]:
        return [
            self.inputs(n).get("pick", "") for n in self.upstream(node) if self.kind(n) in PICKERS
        ]

    def signature(self, node: str) -> str:
        """Equal for two nodes, of any workflows, whose inputs are alike in all but `pick`."""
        if node not in self._signatures:
            self._signatures[node] = ""  # the host lets a loop stand where no output needs it
            inputs = {**self.inputs(node), "pick": None}
            for name, source in self._links(node):
                inputs[name] = [self.signature(source), self.inputs(node)[name][1]]
            text = json.dumps([self.kind(node), inputs], sort_keys=True)
            self._signatures[node] = hashlib.sha256(text.encode()).hexdigest()[:16]
        return self._signatures[node]

    def _links(self, node: str) -> Iterator[tuple[str, str]]:
        for name, value in self.inputs(node).items():
            if is_link(value) and value[0] in self.nodes:
                yield name, value[0]
