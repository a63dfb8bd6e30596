"""The pack's list of nodes."""

from __future__ import annotations

from comfy_api.v0_0_2 import ComfyExtension, io

from .apply import FRAPApply
from .divide_and_bind import FRAPDivideAndBind
from .enable import FRAPEnable
from .get_trace import FRAPGetTrace
from .host.page.routes import add_routes
from .inspect import FRAPInspect
from .ksampler import FRAPKSampler
from .parse_prompt import FRAPParsePrompt
from .select_latent import FRAPSelectLatent
from .settings import FRAPSettings


class FrapExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        add_routes()  # older hosts call no on_load
        return [
            FRAPEnable,
            FRAPParsePrompt,
            FRAPKSampler,
            FRAPApply,
            FRAPSelectLatent,
            FRAPSettings,
            FRAPDivideAndBind,
            FRAPGetTrace,
            FRAPInspect,
        ]
