"""What the page asks of the server."""

from __future__ import annotations

import asyncio
from dataclasses import asdict
from typing import Any

from aiohttp import web

from ....frap_core.errors import FrapError
from ....frap_core.prompt import LANGUAGE_MODELS, Reading, read
from ....frap_core.settings import PRESETS
from ..text.tokens import spacy_folders
from . import edits, parts, runs


def add_routes() -> None:
    if not (server := runs.running_server()):
        return

    @server.routes.get("/frap/runs/{run}")
    async def run(request: web.Request) -> web.Response:
        """Null for a run that has not started, or is no longer in the history."""
        return web.json_response(runs.describe(server, request.match_info["run"]))

    @server.routes.get("/frap/presets")
    async def presets(request: web.Request) -> web.Response:
        return web.json_response({name: asdict(preset) for name, preset in PRESETS.items()})

    @server.routes.post("/frap/reading")
    async def reading(request: web.Request) -> web.Response:
        try:
            question = _question(await request.json())
        except ValueError as error:
            return web.json_response({"error": str(error)}, status=400)
        return web.json_response(await asyncio.to_thread(_reading, *question))


def _question(body: Any) -> tuple[str, str, str, str]:
    if isinstance(body, dict):
        model = body.get("language_model", LANGUAGE_MODELS[0])
        question = body.get("text"), body.get("objects", ""), body.get("line", ""), model
        if all(isinstance(part, str) for part in question) and model in LANGUAGE_MODELS:
            return question  # type: ignore[return-value]
    raise ValueError("Post text, and optionally objects, line and language_model, as in the nodes.")


def _reading(text: str, objects: str, line: str, language_model: str) -> dict[str, Any]:
    """How a run would read `text`, once `line` is added to `objects`."""

    def read_with(objects: str) -> Reading:
        return read(text, None, objects, language_model, spacy_folders())

    try:
        objects = edits.with_line(objects, line, read_with) if line else objects
        return {"reading": parts.reading_part(read_with(objects), objects)}
    except FrapError as error:
        return {"error": str(error)}
