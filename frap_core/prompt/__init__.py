"""From a prompt's text and tokens to a `Layout`.

With a Hugging Face `CLIPTokenizer`:

    ids = tokenizer(text, padding="max_length", truncation=True).input_ids
    reading = read(text, tokenizer.convert_ids_to_tokens(ids))
"""

from .language_model import LANGUAGE_MODELS
from .objects import NO_OBJECTS
from .reading import Reading, read
from .spans import Span
from .syntax import MAX_CHARACTERS, Prompt

__all__ = ["LANGUAGE_MODELS", "MAX_CHARACTERS", "NO_OBJECTS", "Prompt", "Reading", "Span", "read"]
