"""Notes and live updates for the user."""
