"""Telling the user what is happening: in the log, on the running node, and live to the page."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterable
from typing import Any

from comfy_execution.utils import get_executing_context
from torch import Tensor

from ....frap_core.layout import Layout
from ....frap_core.objective import Measurement

EVENT = "frap.live"
FAINT_PEAK = 0.03
"""About twice an even share among 75 tokens. Any higher, and many drawn objects are flagged."""
FAINT_SHARE = 0.05
"""Of the strongest object's peak: on SD2.x fewer tokens share the attention, so all peak higher."""


def _page() -> tuple[Any, str] | None:
    """The server and the running node's id, if a client waits for this run."""
    server = getattr(getattr(sys.modules.get("server"), "PromptServer", None), "instance", None)
    context = get_executing_context()
    return (server, context.node_id) if server and server.client_id and context else None


def send_live(build: Callable[[], dict[str, Any]]) -> None:
    """Send an event to the page. `build` reads from the device, so it runs only if there is one."""
    if page := _page():
        server, node = page
        event = {"node": node, "workflow": _workflow(server), **build()}
        server.send_sync(EVENT, event, server.client_id)


def _workflow(server: Any) -> str | None:
    """The running workflow's id, by which the page tells it from those in its other tabs."""
    match [item[3] for item in server.prompt_queue.currently_running.values()]:
        case [{"extra_pnginfo": {"workflow": {"id": str(workflow)}}}]:
            return workflow
    return None


class Notes:
    """One node's notes, each said once."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts: tuple[str, ...] = ()
        for text in texts:
            self.add(text)

    def add(self, text: str) -> None:
        if text not in self.texts:
            self.texts += (text,)
            logging.warning("FRAP: %s", text)
            send_live(lambda: note_events([text])[0])


def send_step(
    prompt: int, layout: Layout, step: int, measured: Measurement, weights: Tensor
) -> None:
    """Show one step of the run's nth parsed prompt."""
    send_live(lambda: step_event(prompt, layout, step, measured.presence, weights))


def step_event(
    prompt: int, layout: Layout, step: int, presence: Tensor, weights: Tensor
) -> dict[str, Any]:
    """From `presence` (image, object) and `weights` (image, position)."""
    presence = presence.detach().float().cpu()
    return {
        "kind": "step",
        "prompt": prompt,
        "step": step,
        "words": [word.text for word in layout.words],
        "owners": layout.owners,
        "weights": [
            [sum(row[p] for p in word.positions) / len(word.positions) for word in layout.words]
            for row in weights.nan_to_num().tolist()
        ],
        "presence": presence.nan_to_num().tolist(),
        "faint": faint(presence).tolist(),
    }


def faint(presence: Tensor) -> Tensor:
    """Which objects have not taken hold. (image, object) -> (image, object)."""
    return presence < (FAINT_SHARE * presence.amax(dim=1, keepdim=True)).clamp_min(FAINT_PEAK)


def note_events(texts: Iterable[str]) -> list[dict[str, Any]]:
    return [{"kind": "note", "text": text} for text in texts]
