"""The scikit-learn face of svmlab."""

from svmlab.estimators.svc import SVC

__all__ = ["SVC"]
