"""`SVCCV`: an `SVC` that finds its own C and gamma."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length

from svmlab.backends import Backend
from svmlab.errors import InputError, check_choice, check_count, check_number
from svmlab.estimators.scoring import scorer_for
from svmlab.estimators.svc import DEFAULTS, SVC
from svmlab.multiclass import Strategy
from svmlab.training import Recipe, fit
from svmlab.training.folds import folds_from, k_fold
from svmlab.training.grid import at_point, make_grid
from svmlab.training.search import SEARCHES, axes_to_climb, search

_FOLDS = 5


class SVCCV(SVC):
    """An `SVC` that searches C and gamma by cross-validation, and then refits on all rows.

    All values of C share a fold's kernel values, and each starts from the solution before it.
    A long search shows its progress and the time left on stderr.

    Parameters
    ----------
    Cs, gammas : list of float, optional
        The values to try. None is a grid that suits the data, or the gamma of a kernel such as
        `Gaussian(0.5)`.
    param_grid : dict, optional
        More kernel parameters to search, such as {"degree": [2, 3]}.
    cv : int, splitter or list of (train, test), default=5
        A number means stratified folds, which keep the `groups` of `fit` together.
    scoring : str or callable, optional
        Any scikit-learn scorer. None is accuracy.
    search : {"auto", "grid"}, default="auto"
        On 5,000 rows or more, "auto" climbs the default values of C and gamma from their middle,
        and tries 10 to 20 points. Every given value is tried. "grid" tries every point.
    budget : float, optional
        The most seconds to search for. The best point so far is then refitted, with a warning.
        One point is always finished.
    halving : bool, default=False
        Whether to try every point on a part of the rows and drop the poor ones, and not to climb.
    kernel, degree, coef0, power, strategy, backend, intercept, class_weight, probability
        As for `SVC`.
    tol, max_iter, cache_size, n_jobs, verbose, random_state, decision_function_shape
        As for `SVC`.

    Attributes
    ----------
    best_params_ : dict
        Among points that score alike, the smallest C and gamma.
    best_score_ : float
    best_index_ : int
    cv_results_ : dict of arrays
        The parameters, scores and ranks of the points that were tried, under `GridSearchCV`'s
        names, but no times. `n_resources` is the training rows behind each score. `SVC`'s own
        attributes describe the refitted model.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from svmlab import SVCCV
    >>> SVCCV(Cs=[0.01, 10], gammas=[0.1]).fit(*load_iris(return_X_y=True)).best_params_
    {'C': 10.0, 'gamma': 0.1}
    """

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        param_grid: dict[str, Any] | None = None,
        cv: Any = _FOLDS,
        scoring: Any = None,
        search: str = "auto",
        budget: float | None = None,
        halving: bool = False,
        kernel: Any = DEFAULTS["kernel"],
        degree: int = DEFAULTS["degree"],
        coef0: float = DEFAULTS["coef0"],
        probability: bool = DEFAULTS["probability"],
        tol: float = DEFAULTS["tol"],
        cache_size: float = DEFAULTS["cache_size"],
        class_weight: Any = DEFAULTS["class_weight"],
        verbose: bool | int = DEFAULTS["verbose"],
        max_iter: int = DEFAULTS["max_iter"],
        decision_function_shape: str = DEFAULTS["decision_function_shape"],
        random_state: Any = DEFAULTS["random_state"],
        power: float = DEFAULTS["power"],
        strategy: Strategy | str = DEFAULTS["strategy"],
        backend: Backend | str = DEFAULTS["backend"],
        intercept: str | None = DEFAULTS["intercept"],
        n_jobs: int | None = DEFAULTS["n_jobs"],
    ) -> None:
        # scikit-learn reads the parameters from this signature, and wants each stored as given.
        self.__dict__.update({key: value for key, value in locals().items() if key != "self"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, and then train on all rows at the best point.

        Parameters
        ----------
        X, y, sample_weight
            As for `SVC.fit`.
        groups : array of shape (n_samples,), optional
            Rows that share a value are never on both sides of a fold.

        Returns
        -------
        self
        """
        options = DEFAULTS | self.get_params(deep=False)
        scorer, budget = scorer_for(options["scoring"]), options["budget"]
        check_choice("search", options["search"], SEARCHES)
        if budget is not None:
            check_number("budget", budget, above=0, unit="seconds")
        if self._is_precomputed and scorer is not scorer_for(None):
            raise InputError("a precomputed kernel is tuned on accuracy alone; leave scoring out")
        recipe, data = self._prepare(options, X, y, sample_weight)
        given = self._given_axes(recipe)
        if groups is not None:
            check_consistent_length(data.labels, groups)
            data = replace(data, groups=np.unique(groups, return_inverse=True)[1])
        if isinstance(cv := _FOLDS if options["cv"] is None else options["cv"], Integral):
            check_count("cv", cv, least=2)
            folds = k_fold(data.labels, data.groups, int(cv), seed=None)
        else:
            folds = folds_from(check_cv(cv), data.X, data.labels, data.groups, strict=True)
        with self._context(data, "tuning", logged=True) as context:
            axes, most = make_grid(recipe, data, given), context.part(0.95)
            climbed = axes_to_climb(options["search"], given, len(data))
            found = search(
                recipe, data, axes, folds, most, scorer, options["halving"], climbed, budget
            )
            self._adopt(fit(at_point(recipe, found.best), data, context.part(0.05)), data)
        self.best_params_, self.best_score_ = found.best, found.best_score
        self.best_index_, self.cv_results_ = found.best_index, found.table()
        for note in filter(None, [*found.notes, found.edge_note()]):
            warnings.warn(note, UserWarning, stacklevel=2)
        return self

    def _given_axes(self, recipe: Recipe) -> dict[str, Any]:
        params = self.get_params(deep=False)
        if not isinstance(params["param_grid"] or {}, Mapping):
            raise InputError(
                'param_grid is not one dictionary; give one, such as {"degree": [2, 3]}'
            )
        given = dict(params["param_grid"] or {})
        for key, argument in (("C", "Cs"), ("gamma", "gammas")):
            if params[argument] is not None:
                if key in given:
                    raise InputError(f"{argument} and param_grid both give {key}; leave one out")
                given[key] = params[argument]
        if "gamma" in given and not hasattr(recipe.kernel, "gamma"):
            raise InputError("this kernel has no gamma to tune; leave gammas out")
        own = getattr(recipe.kernel, "gamma", None)
        if isinstance(own, Real) and own != getattr(type(recipe.kernel), "gamma", None):
            given.setdefault("gamma", own)  # it is not the class's default, so it was chosen
        return given
