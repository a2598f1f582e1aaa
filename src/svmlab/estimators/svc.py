"""`SVC`, a replacement for scikit-learn's."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from svmlab.arrays import Array, Matrix, dense
from svmlab.backends import Backend
from svmlab.errors import InputError
from svmlab.estimators.arguments import recipe_from, wants_probabilities
from svmlab.estimators.given_kernels import Lookup
from svmlab.estimators.validation import new_rows, training_input
from svmlab.formats import write_model
from svmlab.model.schema import Schema
from svmlab.model.scorers import Expansion, Hyperplanes
from svmlab.multiclass import OneVsOne, Strategy
from svmlab.progress import progress_bar
from svmlab.team import MEMORY_MB, Team, assemble
from svmlab.training import Examples, Fit, Recipe, fit


class SVC(ClassifierMixin, BaseEstimator):
    """C-support vector classification, with the arguments and attributes of scikit-learn's SVC.

    It differs in that it uses every core, breaks tied votes by margin, always stops, and predicts
    the arg-max of its probabilities times its class weights. It does not scale its input.
    `shrinking` and `break_ties` are accepted, and always on. `gamma`, `tol` and their like also
    apply to a kernel or backend that is given as an object, and are refused if they cannot.

    Parameters beyond scikit-learn's
    --------------------------------
    kernel : also "triangular", or a `svmlab.kernels.Kernel`.
    power : the triangular kernel's exponent.
    strategy : "ovo", "ovr", "dag", "tree", "ecoc", "weston_watkins", "crammer_singer", or a
        `svmlab.multiclass.Strategy` with options.
    backend : "auto", "smo", "coordinate", "cvxpy", "primal", "dual_gradient", "perceptron",
        "lowrank", or a `svmlab.backends.Backend` with options.
    intercept : "free", "penalized" or "none". None picks what suits the strategy.
    n_jobs : threads. None uses every core.

    Attributes beyond scikit-learn's
    --------------------------------
    model_ : the `svmlab.model.Model` that predicts.
    backend_, gamma_ : the solver that ran, and the numeric gamma.
    kernel_evaluations_ : the kernel values that were computed.
    converged_, objective_, duality_gap_ : how the fit ended. The objective is the dual's, summed
        over problems; the gap is relative, and None where the problem is not convex.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = MEMORY_MB,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        power: float = 1.0,
        strategy: Strategy | str = "ovo",
        backend: Backend | str = "auto",
        intercept: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.power = power
        self.strategy = strategy
        self.backend = backend
        self.intercept = intercept
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        recipe, data = self._prepare(self.__dict__, X, y, sample_weight)
        with self._team(data) as team:
            self._adopt(fit(recipe, data, team), data)
        return self

    def predict(self, X: Any) -> Array:
        X = self._validate(X)
        return self.model_.predict(X, self.n_jobs)

    def decision_function(self, X: Any) -> Array:
        """One value a row for two classes. For more, one a class, or one a pair if "ovo"."""
        X = self._validate(X)
        model = self.model_
        if len(self.classes_) == 2:
            return model.decision_values(X, self.n_jobs)
        if self.decision_function_shape == "ovo" and model.decoder.rule in ("vote", "dag"):
            return model.scores(X, self.n_jobs)
        scores = model.class_scores(X, self.n_jobs)
        return self._for_all_classes(scores, scores.min(axis=1, keepdims=True) - 1)

    @available_if(lambda self: wants_probabilities(self.probability))
    def predict_proba(self, X: Any) -> Array:
        X = self._validate(X)
        if self.model_.calibration is None:
            raise InputError("this model was fitted with probability=False; fit it again")
        return self._for_all_classes(self.model_.probabilities(X, self.n_jobs), 0.0)

    @available_if(lambda self: wants_probabilities(self.probability))
    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def coef_(self) -> Array:
        """Outputs by features, for the linear kernel."""
        check_is_fitted(self)
        if getattr(self.kernel, "name", self.kernel) != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        scorer = self.model_.scorer
        if isinstance(scorer, Hyperplanes):
            return scorer.weights.T.copy()
        return scorer.by_output() @ scorer.vectors

    def save(self, path: Any) -> None:
        """Write .npz, which `svmlab.load` and `svmlab predict` read, or .onnx, or .model."""
        check_is_fitted(self)
        names = tuple(getattr(self, "feature_names_in_", ()))
        write_model(replace(self.model_, schema=Schema.of_numbers(names)), Path(path))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed
        tags.input_tags.sparse = not self._is_precomputed
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _prepare(
        self, options: dict[str, Any], X: Any, y: Any, sample_weight: Any
    ) -> tuple[Recipe, Examples]:
        recipe = recipe_from(options, DEFAULTS)
        X, y = training_input(self, X, y)
        data = Examples.of(X, y, sample_weight)
        lacks_pairs = len(data.classes) > 2 and not isinstance(recipe.strategy, OneVsOne)
        if lacks_pairs and self.decision_function_shape == "ovo":
            warnings.warn(
                f"strategy={recipe.strategy.name} has no pairs, so decision_function gives a "
                "column for each class; leave decision_function_shape out",
                stacklevel=3,
            )
        if not self._is_precomputed:
            return recipe, data
        if X.shape[0] != X.shape[1]:
            raise InputError(f"a precomputed kernel must be a square matrix, not {X.shape}")
        lookup = Lookup(dense(X))
        return replace(recipe, kernel=lookup), replace(data, X=lookup.row_numbers())

    @contextmanager
    def _team(self, data: Examples) -> Iterator[Team]:
        with (
            progress_bar("fitting", shown=bool(self.verbose) or None) as listener,
            assemble(self.n_jobs, self.cache_size, listener, len(data) * data.X.size) as team,
        ):
            yield team

    def _adopt(self, result: Fit, data: Examples) -> None:
        kernel, scorer = result.recipe.kernel, result.model.scorer
        self.model_ = result.model
        self.classes_ = data.classes
        self.class_weight_ = data.class_weights(self.class_weight)
        self.support_ = result.support.astype(np.int32)
        if isinstance(scorer, Expansion) and scorer.coefficients is result.coefficients:
            self.support_vectors_ = scorer.vectors
        else:
            self.support_vectors_ = data.X[result.support]
        self.n_support_ = np.bincount(
            data.labels[result.support], minlength=len(data.classes)
        ).astype(np.int32)
        self.dual_coef_ = result.coefficients
        self.intercept_ = scorer.intercept
        self.n_iter_ = result.iterations
        self.shape_fit_ = (len(data), self.n_features_in_)
        self.fit_status_ = int(not result.converged)
        self.backend_ = result.recipe.backend.name
        self.gamma_ = getattr(kernel, "gamma", None)
        self.converged_, self.kernel_evaluations_ = result.converged, result.kernel_evaluations
        self.objective_, self.duality_gap_ = result.certificate.dual, result.duality_gap
        if isinstance(kernel, Lookup):
            self.model_, self.support_vectors_ = (
                kernel.on_kernel_rows(self.model_),
                np.empty((0, 0)),
            )
        if message := result.convergence_warning:
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        for note in result.notes:
            warnings.warn(note, UserWarning, stacklevel=3)

    def _validate(self, X: Any) -> Matrix:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if self._is_precomputed and np.ndim(X) == 2 and np.shape(X)[1] != self.n_features_in_:
            raise InputError(
                f"X has {np.shape(X)[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: a precomputed kernel is test rows by "
                f"training rows, here {(np.shape(X)[0], self.n_features_in_)}, not {np.shape(X)}"
            )
        return new_rows(self, X)

    def _for_all_classes(self, values: Array, absent: Any) -> Array:
        """Give a column to each class that had no weight, and so is not in the model."""
        if len(self.model_.classes) == len(self.classes_):
            return values
        full = np.zeros((len(values), len(self.classes_))) + absent
        full[:, np.isin(self.classes_, self.model_.classes)] = values
        return full


DEFAULTS = SVC().get_params()
