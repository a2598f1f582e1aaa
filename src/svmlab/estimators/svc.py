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
from svmlab.backends import Auto, Backend, Smo
from svmlab.errors import InputError
from svmlab.estimators.given_kernels import Lookup
from svmlab.estimators.inputs import new_rows, recipe_from, training_input, wants_probabilities
from svmlab.formats import write_model
from svmlab.kernels import Gaussian, Polynomial, Triangular
from svmlab.model.schema import Schema
from svmlab.model.scorers import Expansion, Hyperplanes
from svmlab.multiclass import OneVsOne, Strategy
from svmlab.runtime.progress import progress_bar
from svmlab.runtime.threads import MEMORY_MB, Context, open_context
from svmlab.training import Examples, Fit, Recipe, fit


class SVC(ClassifierMixin, BaseEstimator):
    """C-support vector classification, as a replacement for scikit-learn's SVC.

    It minimises |w|^2 / 2 + C x the sum of the rows' hinge losses, to the same optimum as LIBSVM.
    It does not scale its input, so put a `StandardScaler` before it.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin violation. A larger C fits the training rows more closely, and a
        smaller one gives a wider margin. `np.inf` is the hard margin.
    kernel : str, callable or Kernel, default="rbf"
        "rbf", "linear", "poly", "sigmoid", "triangular" or "precomputed", a function of two
        matrices of rows, or a `svmlab.kernels.Kernel`.
    degree : int, default=3
        Of the polynomial kernel.
    gamma : float, "scale" or "auto", default="scale"
        The factor in the "rbf", "poly" and "sigmoid" kernels: the larger, the more local the model.
        "scale" is 1 / (features x variance of X), with rows counted by their sample weights, and
        "auto" is 1 / features.
    coef0 : float, default=0.0
        The constant in the "poly" and "sigmoid" kernels.
    shrinking : bool, default=True
        Accepted, and always on.
    probability : bool, default=False
        Whether to calibrate `predict_proba`, at the cost of up to five more fits. `predict` is
        then the arg-max of the probabilities times the class weights.
    tol : float, default=1e-3
        The largest violation of the KKT conditions that is accepted.
    cache_size : float, default=1000
        Megabytes of kernel values, over all threads.
    class_weight : dict or "balanced", optional
        A factor on C for each class. "balanced" gives every class the same total weight,
        sample weights included.
    verbose : bool, default=False
        Whether to show a progress bar. A terminal gets one anyway on a long fit.
    max_iter : int, default=-1
        Steps for each problem. -1 is a large, finite limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class or for each pair.
    break_ties : bool, default=False
        Accepted, and always on: a tied vote goes to the widest margin.
    random_state : int or RandomState, optional
        For calibration's folds, and for solvers that draw at random. None is 0.
    power : float, default=1.0
        The exponent of the "triangular" kernel.
    strategy : str or Strategy, default="ovo"
        How to learn many classes: "ovo", "ovr", "dag", "tree", "ecoc", "weston_watkins",
        "crammer_singer", or an object from `svmlab.multiclass` with options.
    backend : str or Backend, default="auto"
        The solver: "auto", "smo", "coordinate", "cvxpy", "primal", "dual_gradient", "perceptron",
        "lowrank", or an object from `svmlab.backends` with options. An argument such as `tol` or
        `gamma` that differs from its default is set on such an object, or else refused.
    intercept : {"free", "penalized", "none"}, optional
        As in LIBSVM, as in LIBLINEAR, or fixed at 0. None is what suits the strategy and backend.
    n_jobs : int, optional
        Threads. None is every core.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_weight_ : ndarray of shape (n_classes,)
        Each class's factor on C.
    support_ : ndarray of shape (n_SV,)
        The support vectors' row numbers, by class.
    support_vectors_ : ndarray of shape (n_SV, n_features)
    n_support_ : ndarray of shape (n_classes,)
    dual_coef_ : ndarray of shape (n_classes - 1, n_SV)
        y times alpha, in LIBSVM's layout. In general there is a row for each output that a class
        takes part in. It is zero under "primal" and "perceptron", which have no dual.
    coef_ : ndarray of shape (n_outputs, n_features)
        The weights, for the linear kernel. An output is one decision function: of a pair of
        classes under "ovo", and of a class under "ovr".
    intercept_ : ndarray of shape (n_outputs,)
    n_iter_ : ndarray of shape (n_problems,)
    fit_status_ : int
        0 if every problem converged, and else 1.
    converged_ : bool
    objective_ : float
        The dual objective, summed over the problems. NaN for a backend that has no dual.
    duality_gap_ : float or None
        The primal less the dual objective, relative to the primal. None if it proves nothing.
    gamma_ : float or None
        The number that `gamma` stood for.
    backend_ : str
        The solver that ran.
    kernel_evaluations_ : int
    model_ : svmlab.model.Model
        The plain arrays that predict.
    shape_fit_ : tuple of int
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        If X had column names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from svmlab import SVC
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SVC(C=10).fit(X, y)
    >>> model.predict([[5.0, 3.5, 1.4, 0.2]]), model.converged_
    (array([0]), True)
    """

    def __init__(
        self,
        *,
        C: float = Recipe.C,
        kernel: Any = Gaussian.name,
        degree: int = Polynomial.degree,
        gamma: float | str = Gaussian.gamma,
        coef0: float = Polynomial.coef0,
        shrinking: bool = True,
        probability: bool = Recipe.probability,
        tol: float = Smo.tol,
        cache_size: float = MEMORY_MB,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        power: float = Triangular.power,
        strategy: Strategy | str = OneVsOne.name,
        backend: Backend | str = Auto.name,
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
        """Train the model.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)
            For a precomputed kernel, of shape (n_samples, n_samples).
        y : array of shape (n_samples,)
            The labels, as numbers or text.
        sample_weight : array of shape (n_samples,), optional
            A factor on C for each row.

        Returns
        -------
        self
        """
        recipe, data = self._prepare(self.__dict__, X, y, sample_weight)
        with self._context(data, "fitting") as context:
            self._adopt(fit(recipe, data, context), data)
        return self

    def predict(self, X: Any) -> Array:
        """The class of each row.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)
            For a precomputed kernel, the kernel between these rows and the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        X = self._validate(X)
        return self.model_.predict(X, self.n_jobs)

    def decision_function(self, X: Any) -> Array:
        """The scores of each row.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray
            For two classes, one score a row, in favour of the second. For more, a column for each
            class, or for each pair if `decision_function_shape` is "ovo".
        """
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
        """The probability of each class, if the model was fitted with `probability=True`.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        X = self._validate(X)
        if self.model_.calibration is None:
            raise InputError("this model was fitted with probability=False; fit it again")
        return self._for_all_classes(self.model_.probabilities(X, self.n_jobs), 0.0)

    @available_if(lambda self: wants_probabilities(self.probability))
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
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
        """Write the model to a file.

        Parameters
        ----------
        path : str or Path
            Its ending chooses the format: .npz, which `svmlab.load` and `svmlab predict` read,
            .onnx, or LIBSVM's .model.
        """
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
    def _context(self, data: Examples, title: str, logged: bool = False) -> Iterator[Context]:
        with (
            progress_bar(title, bool(self.verbose) or None, logged=logged) as listener,
            open_context(
                self.n_jobs, self.cache_size, listener, len(data) * data.X.size
            ) as context,
        ):
            yield context

    def _adopt(self, result: Fit, data: Examples) -> None:
        self._set_attributes(result, data)
        if not self.converged_:
            warnings.warn(str(result.convergence_warning), ConvergenceWarning, stacklevel=3)
        for note in result.notes:
            warnings.warn(note, UserWarning, stacklevel=3)

    def _set_attributes(self, result: Fit, data: Examples) -> None:
        kernel, scorer, solutions = result.recipe.kernel, result.model.scorer, result.solutions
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
        self.n_iter_ = solutions.iterations
        self.shape_fit_ = (len(data), self.n_features_in_)
        self.fit_status_ = int(not solutions.converged)
        self.backend_ = result.recipe.backend.name
        self.gamma_ = getattr(kernel, "gamma", None)
        self.converged_ = solutions.converged
        self.kernel_evaluations_ = solutions.kernel_evaluations
        self.objective_, self.duality_gap_ = solutions.certificate.dual, solutions.duality_gap
        if isinstance(kernel, Lookup):
            self.model_ = kernel.on_kernel_rows(self.model_)
            self.support_vectors_ = np.empty((0, 0))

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
