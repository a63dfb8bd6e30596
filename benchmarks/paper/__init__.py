"""The strict count and the papers' metrics, on a user's own model. See docs/evaluation.md."""
