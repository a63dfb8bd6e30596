"""Read a prompt against the tokens that ComfyUI's own CLIP makes of it."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import folder_paths
from comfy.sd import CLIP

from ....frap_core.errors import FrapError
from ....frap_core.prompt import Prompt, Reading, read
from ....frap_core.prompt.alignment import Alignment
from ....frap_core.prompt.alignment_exact import users_part
from .clip_pieces import require_in_step
from .encoders import ADAPTED, ENCODERS, Sections, fitted, require_readable, sections_of
from .streams import Stream, Tokens, with_text

NEGPIP = (
    "NegPiP and patches like it, which change the number of tokens, cannot be used with FRAP: "
    "bypass that node, or sample without FRAP."
)


@dataclass(frozen=True, eq=False)
class Tokenized:
    """A prompt as its encoders were given it. It is parsed when its reading is first asked for."""

    sections: Sections
    typed: str
    language_model: str
    length: int | None
    """The embedding's positions, where those are the ones that the model attends to."""

    @classmethod
    def of(
        cls, clip: CLIP, tokens: Tokens, typed: str, language_model: str, length: int | None = None
    ) -> Tokenized:
        sections = sections_of(clip, tokens)
        adapted = sections and frozenset(tokens) == ADAPTED
        return cls(sections, typed, language_model, None if adapted else length)

    @property
    def text(self) -> str:
        """The main encoder's prompt, without any system prompt: T5's, then CLIP G's, then L's."""
        texts = (_prompt_of(stream) for section in self.sections[::-1] for stream in section)
        return max(texts, key=lambda text: bool(text.strip()), default="")

    @functools.cached_property
    def reading(self) -> Reading:
        require_readable(self.sections)
        prompt = Prompt(self.text)
        reading = read(
            prompt, self._alignment(prompt), self.typed, self.language_model, spacy_folders()
        )
        if len(alike := [s for s in self.sections[0] if _prompt_of(s) == self.text]) == 2:
            require_in_step(alike[0], alike[1], reading.layout)
        if any(
            _prompt_of(s).strip() not in ("", self.text.strip()) for s in sum(self.sections, ())
        ):
            note = f'The text encoders have different texts. FRAP follows "{self.text[:60]}".'
            return replace(reading, notes=(*reading.notes, note))
        return reading

    def _alignment(self, prompt: Prompt) -> Alignment:
        whole = functools.reduce(Alignment.then, (self._align(prompt, s) for s in self.sections))
        if self.length is None:
            return whole
        if (fit := fitted(whole, ENCODERS[self.sections[0][0].key], self.length)) is None:
            raise FrapError(
                f"This CLIP makes {self.length} vectors of {len(whole.kinds)} tokens, so FRAP "
                f"cannot tell where the words are. {NEGPIP}"
            )
        return fit

    def _align(self, prompt: Prompt, section: tuple[Stream, ...]) -> Alignment:
        """A section that was given another text has its labels, and none of the prompt's words."""
        stream = max(section, key=lambda stream: _prompt_of(stream) == self.text)
        if stream.text is None:
            raise FrapError(
                "The encoder node made its own tokens, so FRAP cannot tell where the words are. "
                "Use CLIP Text Encode, or give that node's output to the conditioning input of "
                "FRAP Parse Prompt."
            )
        encoder = ENCODERS[stream.key]
        stream = replace(stream, chunks=stream.chunks[: min(len(s.chunks) for s in section)])
        if _prompt_of(stream) == self.text:
            return encoder.align(prompt, stream, encoder.chat)
        return replace(encoder.align(Prompt(_prompt_of(stream)), stream, encoder.chat), copies=())


def read_prompt(clip: CLIP, text: str, objects: str, language_model: str) -> tuple[Tokens, Reading]:
    """`clip.tokenize(text)`, and what FRAP understands of the text, without encoding it."""
    tokens = tokenize(clip, text)
    return tokens, Tokenized.of(clip, tokens, objects, language_model).reading


def tokenize(clip: CLIP | None, text: str) -> Tokens:
    """`clip.tokenize(text)`, refusing at once what FRAP could not read."""
    Prompt(text)
    if clip is None:
        raise FrapError("The checkpoint holds no text encoder. Connect a CLIP loader to clip.")
    try:
        tokens = with_text(clip.tokenize(text), text)
    except IndexError as error:
        if "embedding:" not in text:
            raise
        raise FrapError('"embedding:" in the prompt has no name. Add one, or remove it.') from error
    require_readable(sections_of(clip, tokens))
    return tokens


def _prompt_of(stream: Stream) -> str:
    text = stream.text or ""
    return text[users_part(text)] if ENCODERS[stream.key].chat else text


def spacy_folders() -> list[Path]:
    """`models/spacy`, after any `spacy` folders of extra_model_paths.yaml."""
    known = "spacy" in folder_paths.folder_names_and_paths
    extra = folder_paths.get_folder_paths("spacy") if known else []
    return [*map(Path, extra), Path(folder_paths.models_dir, "spacy")]
