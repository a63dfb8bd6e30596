"""Watching the host's passes through the UNet, and making short ones of our own."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import torch
from comfy import model_management
from comfy.conds import CONDConstant
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...frap_core.attention import Layers
from ...frap_core.errors import FrapError
from . import regions
from .autograd import gradients
from .capture import Capture
from .regions import Entry, Region

ACCELERATORS = ("torch.compile", "easycache", "lazycache")
"""Wrappers that hide or skip the layers, and so sit out a watched pass."""
ALONE = "frap_alone"
"""A model input that no two entries share, so that the host gives its entry a pass of its own."""


@dataclass(frozen=True)
class Sight:
    """What one region's attention did in a pass."""

    region: Region
    layers: dict[Any, Layers]
    """By block."""
    tracked: Tensor | None
    """The pass's own copy of the input that the watch tracks."""


@dataclass(frozen=True)
class Watch:
    regions: Collection[Region]
    blocks: list[Any]
    see: Callable[[Sight], None]
    """Called while the model still has the weights of that region's pass."""
    track: Literal["text", "latent"] | None = None


@dataclass(frozen=True)
class Call:
    """One call of the host's `calc_cond_batch`, which can be changed and made again."""

    executor: Any
    model: Any
    conds: list[list[Entry] | None]
    x: Tensor
    sigma: Tensor
    options: dict[str, Any]

    @property
    def regions(self) -> list[Region]:
        found = (regions.region_of(entry) for entries in self.conds for entry in entries or ())
        return [region for region in found if region]

    def with_texts(self, texts: Mapping[Region, Tensor]) -> Call:
        def change(entry: Entry) -> Entry:
            text = texts.get(entry.get(regions.KEY))  # type: ignore[arg-type]
            return entry if text is None else regions.weighted(entry, text)

        return self._with_entries(change)

    def run(self, watch: Watch | None = None, *, stop: bool = False) -> list[Tensor]:
        """The denoised latent for each list of conds."""
        call, options = self, self.options
        if watch and watch.regions:
            if watch.track:
                call = self._with_entries(lambda entry: _alone(entry, watch))
            options = without_accelerators(options)
            wrappers = options["transformer_options"]["wrappers"]
            wrappers.setdefault(WrappersMP.APPLY_MODEL, {})["frap"] = [_Watcher(call, watch, stop)]
        return self.executor(self.model, call.conds, self.x, self.sigma, options)

    def probe(self, watch: Watch) -> None:
        """Run only the watched regions, and only as far as the watch's last layer."""
        for entries in self.conds:
            for entry in entries or ():
                if regions.region_of(entry) in watch.regions:
                    model_management.throw_exception_if_processing_interrupted()
                    with suppress(_Enough):
                        replace(self, conds=[[entry]]).run(watch, stop=True)

    def _with_entries(self, change: Callable[[Entry], Entry]) -> Call:
        return replace(self, conds=[entries and [*map(change, entries)] for entries in self.conds])


def _alone(entry: Entry, watch: Watch) -> Entry:
    if regions.region_of(entry) not in watch.regions:
        return entry
    return {**entry, "model_conds": {**entry["model_conds"], ALONE: CONDConstant(entry["uuid"])}}


def accelerated(options: dict[str, Any]) -> bool:
    wrappers = options["transformer_options"].get("wrappers", {})
    return any(key in ACCELERATORS for by_key in wrappers.values() for key in by_key)


def without_accelerators(options: dict[str, Any]) -> dict[str, Any]:
    """A copy of the model options that is free to take more wrappers."""
    wrappers = {
        kind: {key: calls for key, calls in by_key.items() if key not in ACCELERATORS}
        for kind, by_key in options["transformer_options"].get("wrappers", {}).items()
    }
    inner = {**options["transformer_options"], "wrappers": wrappers}
    return {**options, "transformer_options": inner}


def hold_back_step_caches(options: dict[str, Any], while_at: Callable[[float], bool]) -> None:
    """LazyCache skips whole steps, above any pass. `options` must be the run's own copy."""

    def gate(cache: Any, executor: Any, x: Tensor, sigma: Tensor, *rest: Any) -> Tensor:
        run = executor if while_at(float(sigma[0])) else partial(cache, executor)
        return run(x, sigma, *rest)

    by_key = options["transformer_options"]["wrappers"].get(WrappersMP.PREDICT_NOISE, {})
    for key in by_key.keys() & ACCELERATORS:
        by_key[key] = [partial(gate, cache) for cache in by_key[key]]


class _Enough(BaseException):
    """Ends a pass early. Like a cancel, it must get past any patch's `except Exception`."""


def _enough() -> None:
    raise _Enough


class _Watcher:
    """The innermost `apply_model` wrapper of one watched call."""

    def __init__(self, call: Call, watch: Watch, stop: bool) -> None:
        self._watch, self._stop, self._latent = watch, stop, call.x
        self._unet = call.model.diffusion_model
        self._waiting = {
            (index, entry["uuid"]): entry
            for index, entries in enumerate(call.conds)
            for entry in entries or ()
            if regions.region_of(entry) in watch.regions
        }

    def __call__(
        self,
        executor: Any,
        x: Tensor,
        sigma: Tensor,
        concat: Any,
        text: Tensor,
        control: Any,
        options: dict[str, Any],
        **inputs: Any,
    ) -> Tensor:
        inputs.pop(ALONE, None)
        rows = self._claim_rows(x, text, options)
        if not rows:
            return executor(x, sigma, concat, text, control, options, **inputs)
        tracked, output, on_last = None, None, lambda: None
        with ExitStack() as scope, suppress(_Enough):
            if self._watch.track:
                if self._watch.track == "text":
                    text = tracked = gradients.leaf(text.to(x.device))
                else:
                    x = tracked = gradients.leaf(x)
                options = dict(options)
                on_last = scope.enter_context(gradients.tracking(self._unet, options)).stop
            spans = [(span, region.prompt.shape[1]) for region, span in rows.items()]
            on_last = _enough if self._stop else on_last
            capture = scope.enter_context(Capture(self._unet, self._watch.blocks, spans, on_last))
            output = executor(x, sigma, concat, text, control, options, **inputs)
        if capture.complete:  # a caching patch may have skipped the layers
            with torch.inference_mode(False):
                for i, region in enumerate(rows):
                    layers = {block: found[i] for block, found in capture.found.items()}
                    self._watch.see(Sight(region, layers, tracked))
        if output is None:
            raise _Enough
        return output.detach()

    def _claim_rows(self, x: Tensor, text: Tensor, options: dict[str, Any]) -> dict[Region, slice]:
        """Where the regions that have not yet been seen stand in this pass."""
        chunks = list(zip(options["cond_or_uncond"], options["uuids"], strict=False))
        images, rows = len(self._latent), {}
        for i, chunk in enumerate(chunks):
            if entry := self._waiting.pop(chunk, None):
                region = entry[regions.KEY]
                if len(x) != len(chunks) * images or x.shape[2:] != region.size_in(self._latent):
                    raise FrapError(
                        "A model patch cuts up the picture or rearranges the batch, as Tiled "
                        "Diffusion does, so FRAP cannot tell where the prompt acts. Bypass that "
                        "patch, or use it in a second pass with the stock KSampler."
                    )
                rows[region] = slice(i * images, (i + 1) * images)
                regions.require_words_in_place(entry, text[rows[region]])
        return rows
