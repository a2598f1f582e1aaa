"""The one fit path, shared by the pipeline, the estimator, tuning and calibration."""

from svmlab.training.examples import Examples
from svmlab.training.fitting import fit, fit_path
from svmlab.training.recipe import Recipe
from svmlab.training.result import Fit

__all__ = ["Examples", "Fit", "Recipe", "fit", "fit_path"]
