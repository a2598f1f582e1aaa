"""The fitted model: plain arrays, and the one path from rows to predictions."""

from svmlab.model.model import Model

__all__ = ["Model"]
