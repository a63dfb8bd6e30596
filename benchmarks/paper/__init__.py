"""The papers' evaluation on a real checkpoint. See docs/evaluation.md."""
