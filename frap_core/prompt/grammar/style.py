"""Words about the picture's quality, medium, movement, camera or light."""

from __future__ import annotations

import re

from ..lexicon import lookup
from .tokens import Token

_SETTING = re.compile(r"\d+(k|d|mm|p|mp|-?bit|fps|x\d+)|[fv]\d+|xt\d")  # 8k, 3d, 85mm, f2
_MOVEMENT = re.compile(r"\w{3,}(ism|punk|core|engine|render|art|wave|style|quality)")


def is_style(token: Token) -> bool:
    """Whether a word says how the picture is made, and not what is in it."""
    if token.among("style", "picture", "source") or _SETTING.fullmatch(token.text):
        return True
    if "-" in token.text and not token.lists:  # "low-angle", "hyper-detailed"
        end = lookup(token.text.rpartition("-")[2])
        return end.among("style") and (end.adjective > 0 or end.noun > 0)
    made_up = not token.word.known or token.word.guessed or token.text.endswith("ism")
    return made_up and token.word.kind != "being" and bool(_MOVEMENT.fullmatch(token.text))
