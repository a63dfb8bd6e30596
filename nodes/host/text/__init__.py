"""From a text to its tokens, and from those to positions in the conditioning."""
