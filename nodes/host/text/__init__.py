"""From a text to its tokens, and from those to positions in the conditioning."""

from .conditioning import KEY, Mark, mark_of, misplaced_word
from .parsing import parse, parsing_clip
from .tokens import NEGPIP

__all__ = ["KEY", "NEGPIP", "Mark", "mark_of", "misplaced_word", "parse", "parsing_clip"]
