"""Read a prompt against the tokens that ComfyUI's own CLIP makes of it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import folder_paths

from ....frap_core.errors import FrapError
from ....frap_core.prompt import Prompt, Reading, read

_ENCODERS = ("l", "g", "h")


def read_prompt(clip: Any, text: str, objects: str, language_model: str) -> tuple[Any, Reading]:
    """`clip.tokenize(text)`, and what FRAP understands of the text."""
    prompt = Prompt(text)
    tokens = _tokenize(clip, text)
    # SDXL's refiner tokenizes for two encoders and has one.
    used = [key for key in tokens if hasattr(clip.cond_stage_model, f"clip_{key}")]
    first, *others = (_strings(clip, key, tokens[key]) for key in used)
    chunk = len(tokens[used[0]][0])
    reading = read(prompt, first, objects, language_model, _spacy_folders(), chunk)
    positions = [i for word in reading.layout.words for i in word.positions]
    if any(other[i : i + 1] != [first[i]] for other in others for i in positions):
        raise FrapError(
            "An embedding in the prompt fits only one of SDXL's two text encoders, so the words "
            "after it are in different places in each. It was probably made for SD1.x: remove "
            "it, or move it to the end of the prompt."
        )
    return tokens, reading


def _tokenize(clip: Any, text: str) -> Any:
    if clip is None:
        raise FrapError("The checkpoint holds no text encoder. Connect a CLIP loader to clip.")
    try:
        tokens = clip.tokenize(text)
    except IndexError as error:
        if "embedding:" not in text:
            raise
        raise FrapError('"embedding:" in the prompt has no name. Add one, or remove it.') from error
    if not (isinstance(tokens, dict) and tokens and set(tokens) <= set(_ENCODERS)):
        raise FrapError(
            "FRAP supports SD1.x, SD2.x and SDXL, and this CLIP belongs to another model. "
            "Load one of those, or use CLIP Text Encode and KSampler."
        )
    return tokens


def _strings(clip: Any, key: str, chunks: Any) -> list[str | None]:
    """One encoder's token at each position of its output."""
    vocabulary = getattr(clip.tokenizer, f"clip_{key}").inv_vocab
    encoder = getattr(clip.cond_stage_model, f"clip_{key}")
    width = encoder.transformer.get_input_embeddings().embedding_dim
    strings: list[str | None] = []
    for chunk in chunks:
        # The encoder leaves out vectors of another width, closes the gap and pads the chunk.
        kept = [t for t, _ in chunk if isinstance(t, int) or t.shape[-1] == width]
        kept += [encoder.special_tokens["pad"]] * (len(chunk) - len(kept))
        strings += [vocabulary[t] if isinstance(t, int) else None for t in kept]
    return strings


def _spacy_folders() -> list[Path]:
    """`models/spacy`, after any `spacy` folders of extra_model_paths.yaml."""
    known = "spacy" in folder_paths.folder_names_and_paths
    extra = folder_paths.get_folder_paths("spacy") if known else []
    return [*map(Path, extra), Path(folder_paths.models_dir, "spacy")]
