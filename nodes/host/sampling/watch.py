"""Finding the prompts in the host's passes through the network, to read and bias them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from comfy.patcher_extension import WrapperExecutor
from torch import Tensor

from ....frap_core.bias import Bias
from ....frap_core.errors import FrapError
from ..autograd import gradients
from ..families.attention import CapturedAttention, ModelPass, Reads, Rows
from .context import RunContext
from .embeddings import require_words_in_place
from .prompts import KEY, Entry, ParsedPrompt, prompt_of

ALONE = "frap_alone"
"""A model input that no two entries share, so that the host gives its entry a pass of its own."""


@dataclass(frozen=True)
class Watch:
    """A request for some prompts' attention."""

    prompts: Collection[ParsedPrompt]
    reads: Reads
    see: Callable[[ParsedPrompt, CapturedAttention], None]
    """Called while the model still has the weights of that prompt's pass."""
    track: Literal["text", "latent"] | None = None
    """The input for which a gradient can then be taken."""
    stop: bool = False
    """Whether the pass ends, in `PassStopped`, at the last layer that is read."""


class PassStopped(BaseException):
    """Like a cancel, it must get past any patch's `except Exception`."""


def _stop() -> None:
    raise PassStopped


class PassWrapper:
    """The innermost `apply_model` wrapper of one model call on `latent`."""

    def __init__(
        self,
        context: RunContext,
        conds: list[list[Entry] | None],
        latent: Tensor,
        watch: Watch | None,
        biases: Mapping[ParsedPrompt, Bias],
    ) -> None:
        self._context, self._latent, self._watch, self._biases = context, latent, watch, biases
        self._unseen = set(watch.prompts if watch else ())
        self._entries = {
            (index, entry["uuid"]): entry
            for index, entries in enumerate(conds)
            for entry in entries or ()
            if prompt_of(entry) in {*self._unseen, *biases}
        }

    def __call__(
        self,
        executor: WrapperExecutor,
        x: Tensor,
        sigma: Tensor,
        concat: Tensor | None,
        text: Tensor,
        control: Any,
        options: dict[str, Any],
        **others: Any,
    ) -> Tensor:
        others.pop(ALONE, None)
        model_pass = ModelPass(x, text, dict(options), others)
        rows = self._find_rows(model_pass)
        watched = {prompt: own for prompt, own in rows.items() if prompt in self._unseen}
        biases = [(own, self._biases[p]) for p, own in rows.items() if p in self._biases]

        def run(p: ModelPass) -> Tensor:
            return executor(p.latent, sigma, concat, p.text, control, p.options, **p.others)

        with ExitStack() as scope:
            if biases:  # before the capture, whose override then sees the calls without the bias
                note = self._context.panel.add_note
                scope.enter_context(self._context.attention.bias(model_pass, biases, note))
            return self._run_watched(run, model_pass, watched) if watched else run(model_pass)

    def _run_watched(
        self,
        run: Callable[[ModelPass], Tensor],
        model_pass: ModelPass,
        rows: dict[ParsedPrompt, Rows],
    ) -> Tensor:
        watch, output, tracked = self._watch, None, None
        assert watch
        self._unseen -= rows.keys()
        with suppress(PassStopped), ExitStack() as scope:
            on_last: Callable[[], None] = _stop if watch.stop else lambda: None
            if watch.track:
                tracked = gradients.leaf(getattr(model_pass, watch.track).to(self._context.device))
                model_pass = replace(model_pass, **{watch.track: tracked})  # type: ignore[arg-type]
                network = self._context.model.diffusion_model
                tracking = scope.enter_context(gradients.tracking(network, model_pass.options))
                on_last = _stop if watch.stop else tracking.stop
            capture = self._context.attention.capture(
                model_pass, [*rows.values()], watch.reads, on_last
            )
            captured = scope.enter_context(capture)
            output = run(model_pass)
        with torch.inference_mode(not watch.track and watch.reads == "maps"):
            for prompt, attention in zip(rows, captured, strict=False):  # none if a patch hid them
                watch.see(prompt, replace(attention, tracked=tracked))
        if output is None:
            raise PassStopped
        return output.detach()

    def _find_rows(self, model_pass: ModelPass) -> dict[ParsedPrompt, Rows]:
        x, options = model_pass.latent, model_pass.options
        chunks = list(zip(options["cond_or_uncond"], options["uuids"], strict=False))
        images, found = len(self._latent), {}
        for i, chunk in enumerate(chunks):
            if entry := self._entries.get(chunk):
                prompt, own = entry[KEY], slice(i * images, (i + 1) * images)
                if len(x) != len(chunks) * images or x.shape[-2:] != prompt.size_in(self._latent):
                    raise FrapError(
                        "A model patch cuts up the picture or rearranges the batch, as Tiled "
                        "Diffusion does, so FRAP cannot tell where the prompt acts. Bypass that "
                        "patch, or use it in a second pass."
                    )
                require_words_in_place(entry, model_pass.text[own])
                found[prompt] = Rows(own, prompt.words, prompt.start, prompt.text.shape[1])
        return found
