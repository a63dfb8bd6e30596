"""One sampling run: its context, its prompts and its model calls."""
