"""svmlab: multiclass support vector machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svmlab.estimators import SVC, SVCCV
    from svmlab.loading import load

__version__ = "0.1.0"
__all__ = ["SVC", "SVCCV", "load"]

_HOMES = {"SVC": "estimators", "SVCCV": "estimators", "load": "loading"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that each command pays only for the libraries that it needs.
    if name in _HOMES:
        return getattr(import_module(f"svmlab.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'svmlab' has no attribute {name!r}")
