"""Align a prompt with the tokens of a language model, which may wrap it in a chat template.

Every word must be spelled in its turn, with nothing left over. Anything else is an error.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from ..errors import FrapError
from ..layout import Kind
from .alignment import Alignment, Token, characters, labels, reduced, skeleton
from .syntax import Prompt

_OPENING = re.compile(
    r"(?:<\|im_start\|>|<start_of_turn>)user\s?|\[INST\]|<\|vision_end\|>|<Prompt Start> ?"
)
_CLOSING = re.compile(r"<\|im_end\|>|<end_of_turn>|\[/INST\]|\Z")


def users_part(text: str) -> slice:
    """Where the prompt is in a chat: after any system prompt and pictures, up to the turn's end."""
    start = max((match.end() for match in _OPENING.finditer(text)), default=0)
    return slice(start, next(_CLOSING.finditer(text, start)).start())


def align_exactly(
    prompt: Prompt, tokens: Sequence[Token], respell: Callable[[str], str] = str, chat: bool = False
) -> Alignment:
    """`respell` gives what the tokenizer keeps of a word. In a `chat`, only the user's part is
    text, and `prompt` is that part."""
    spelled = list(characters(tokens))
    part = users_part("".join(character for character, _ in spelled)) if chat else slice(None)
    template = set(range(spelled[part.start - 1][1][-1] + 1)) if part.start else set()
    if chat and part.stop < len(spelled):
        template.update(range(spelled[part.stop][1][0], len(tokens)))
    template -= {i for character, held in spelled[part] if not character.isspace() for i in held}
    kinds: tuple[Kind, ...] = tuple(
        "template" if token.kind == "text" and i in template else token.kind
        for i, token in enumerate(tokens)
    )
    found = tuple(_walk(prompt, *reduced(spelled[part]), respell))
    return Alignment(labels(tokens), kinds, (found,))


def _walk(
    prompt: Prompt, spelled: str, sources: Sequence[tuple[int, ...]], respell: Callable[[str], str]
) -> Iterator[tuple[int, ...]]:
    """Each piece's positions. Syntax such as a weight is spelled by some tokenizers only."""
    at = 0
    for piece in prompt.pieces:
        key = skeleton(respell(piece.text))
        if spelled.startswith(key, at):
            yield tuple(position for source in sources[at : at + len(key)] for position in source)
            at += len(key)
        elif piece.kind == "word":
            raise _lost(f'do not spell "{piece.text}" where the prompt has it')
        else:
            yield ()
    if at < len(spelled):
        raise _lost(f'go on after the prompt, with "{spelled[at : at + 20]}"')


def _lost(how: str) -> FrapError:
    return FrapError(
        f"The text encoder's tokens {how}, so FRAP cannot tell where the words are. Take any "
        "chat template or token names out of the prompt, and encode it with CLIP Text Encode."
    )
