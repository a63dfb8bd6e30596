"""A world with what real prompts have, its judge, and the small models trained on it."""
