"""Sentences, parts of speech and noun phrases."""
