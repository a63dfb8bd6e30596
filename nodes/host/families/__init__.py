"""What each model can do, and how its attention is read and biased."""
