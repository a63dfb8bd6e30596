"""Pictures of a trace. Importing this package imports matplotlib, so do it on first use."""

from .candidates import candidates
from .curves import curves
from .heatmaps import heatmaps

__all__ = ["candidates", "curves", "heatmaps"]
