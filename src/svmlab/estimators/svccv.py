"""`SVCCV`: an `SVC` that finds its own C and gamma."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length

from svmlab.backends import Backend
from svmlab.errors import InputError, check_count
from svmlab.estimators.scoring import scorer_for
from svmlab.estimators.svc import DEFAULTS, SVC
from svmlab.folds import folds_from, k_fold
from svmlab.kernels.definitions import GammaKernel
from svmlab.multiclass import Strategy
from svmlab.team import MEMORY_MB
from svmlab.training import Recipe, fit
from svmlab.tuning import at_point, make_grid, search


class SVCCV(SVC):
    """Searches C and gamma by cross-validation, then refits on all rows.

    Parameters beyond `SVC`'s
    -------------------------
    Cs, gammas : the values to try. None is a grid that suits the data, or the gamma of a
        kernel such as `Gaussian(0.5)`.
    param_grid : more kernel parameters to search, such as {"degree": [2, 3]}.
    cv : a number of stratified folds, any scikit-learn splitter, or (train, test) pairs.
    scoring : any scikit-learn scorer, or its name. None is accuracy.
    halving : whether to drop poor points early, on a part of the rows.

    Attributes beyond `SVC`'s
    -------------------------
    best_params_, best_score_, best_index_, cv_results_ : as in `GridSearchCV`.
    """

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        param_grid: dict[str, Any] | None = None,
        cv: Any = 5,
        scoring: Any = None,
        halving: bool = False,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = MEMORY_MB,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        random_state: Any = None,
        power: float = 1.0,
        strategy: Strategy | str = "ovo",
        backend: Backend | str = "auto",
        intercept: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        # scikit-learn reads the parameters from this signature, and wants each stored as given.
        self.__dict__.update({key: value for key, value in locals().items() if key != "self"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        options = DEFAULTS | self.get_params(deep=False)
        scorer = scorer_for(options["scoring"])
        if self._is_precomputed and scorer is not scorer_for(None):
            raise InputError("a precomputed kernel is tuned on accuracy alone; leave scoring out")
        recipe, data = self._prepare(options, X, y, sample_weight)
        given = self._given_axes(recipe)
        if groups is not None:
            check_consistent_length(data.labels, groups)
            data = replace(data, groups=np.unique(groups, return_inverse=True)[1])
        if isinstance(cv := 5 if options["cv"] is None else options["cv"], Integral):
            check_count("cv", cv, least=2)
            folds = k_fold(data.labels, data.groups, int(cv), seed=None)
        else:
            folds = folds_from(check_cv(cv), data.X, data.labels, data.groups, strict=True)
        with self._team(data) as team:
            axes = make_grid(recipe, data, given)
            found = search(recipe, data, axes, folds, team.part(0.95), scorer, options["halving"])
            self._adopt(fit(at_point(recipe, found.best), data, team.part(0.05)), data)
        self.best_params_, self.best_score_ = found.best, found.best_score
        self.best_index_, self.cv_results_ = found.best_index, found.table()
        for note in filter(None, [*found.notes, found.edge_note()]):
            warnings.warn(note, UserWarning, stacklevel=2)
        return self

    def _given_axes(self, recipe: Recipe) -> dict[str, Any]:
        params = self.get_params(deep=False)
        given = dict(params["param_grid"] or {})
        for key, argument in (("C", "Cs"), ("gamma", "gammas")):
            if params[argument] is not None:
                if key in given:
                    raise InputError(f"{argument} and param_grid both give {key}; leave one out")
                given[key] = params[argument]
        if "gamma" in given and not hasattr(recipe.kernel, "gamma"):
            raise InputError("this kernel has no gamma to tune; leave gammas out")
        if "gamma" not in given and isinstance(recipe.kernel, GammaKernel):
            given["gamma"] = None if isinstance(recipe.kernel.gamma, str) else recipe.kernel.gamma
        return given
