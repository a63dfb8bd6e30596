"""ComfyUI's entry point."""

from typing import Any

WEB_DIRECTORY = "./js"


async def comfy_entrypoint() -> Any:
    from .nodes.extension import FrapExtension

    return FrapExtension()
