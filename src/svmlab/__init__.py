"""svmlab: multiclass support vector machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svmlab.runtime.collector import collector_resting
from svmlab.version import __version__

if TYPE_CHECKING:
    from svmlab.estimators import SVC, SVCCV
    from svmlab.loading import load

__all__ = ["SVC", "SVCCV", "__version__", "load"]

_HOMES = {"SVC": "estimators", "SVCCV": "estimators", "load": "loading"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that each command pays only for the libraries that it needs.
    if name in _HOMES:
        with collector_resting():
            return getattr(import_module(f"svmlab.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'svmlab' has no attribute {name!r}")
