"""A trace in pictures and words. This imports matplotlib, so import it on first use."""

from .candidates import candidates
from .curves import curves
from .heatmaps import heatmaps
from .summary import summary

__all__ = ["candidates", "curves", "heatmaps", "summary"]
