"""The scikit-learn face of svmlab."""

from svmlab.estimators.svc import SVC
from svmlab.estimators.svccv import SVCCV

__all__ = ["SVC", "SVCCV"]
