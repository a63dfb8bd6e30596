"""The error that FRAP raises on input it cannot use."""


class FrapError(ValueError):
    """Bad input. The message names the cause and the cure, in the user's words."""
