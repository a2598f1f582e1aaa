"""Everything that touches Matplotlib. Each function takes plain arrays and returns a figure."""

from svmlab.plots.style import save

__all__ = ["save"]
