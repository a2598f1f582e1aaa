"""What an estimator is given: its arguments, which become a recipe, and its arrays."""

import math
from collections.abc import Iterable
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svmlab.arrays import Array, Matrix, as_matrix
from svmlab.backends import BACKENDS, Backend
from svmlab.errors import InputError, check_choice, check_count, check_flag, check_number, listing
from svmlab.estimators.given_kernels import FunctionKernel
from svmlab.kernels import KERNELS, Kernel
from svmlab.multiclass import STRATEGIES, Strategy
from svmlab.training import Recipe

_KERNEL_ARGUMENTS = ("gamma", "degree", "coef0", "power")
_BACKEND_ARGUMENTS = ("tol", "max_iter")


def wants_probabilities(probability: Any) -> Any:
    """scikit-learn's own default is the word "deprecated", which means False."""
    return False if probability == "deprecated" else probability


def recipe_from(options: dict[str, Any], defaults: dict[str, Any]) -> Recipe:
    check_choice("decision_function_shape", options["decision_function_shape"], ["ovo", "ovr"])
    check_number("cache_size", options["cache_size"], above=0)
    check_count("max_iter", options["max_iter"], least=-1)
    check_flag("shrinking", options["shrinking"])
    check_flag("break_ties", options["break_ties"])

    def given(keys: Iterable[str]) -> dict[str, Any]:
        return {key: options[key] for key in keys if not _is_same(options[key], defaults[key])}

    seed = options["random_state"]
    if seed is not None and not isinstance(seed, Integral):
        seed = check_random_state(seed).randint(2**31)
    backend = _component("backend", options["backend"], Backend, BACKENDS)
    if isinstance(options["backend"], str) and hasattr(backend, "tol"):
        backend = replace(backend, tol=options["tol"])  # its own default may be another
    return Recipe(
        kernel=_kernel(options["kernel"], given(_KERNEL_ARGUMENTS)),
        backend=_with_arguments("backend", backend, given(_BACKEND_ARGUMENTS)),
        strategy=_component("strategy", options["strategy"], Strategy, STRATEGIES),
        C=options["C"],
        intercept=options["intercept"],
        class_weight=options["class_weight"],
        probability=wants_probabilities(options["probability"]),
        seed=int(seed or 0),
    )


def _kernel(value: Any, arguments: dict[str, Any]) -> Kernel:
    if isinstance(value, Kernel):
        return _with_arguments("kernel", value, arguments)
    if value == "precomputed":
        kernel = Kernel()  # stands in until the matrix is known
    elif callable(value):
        kernel = FunctionKernel(value)
    else:
        kernel = _component("kernel", value, Kernel, KERNELS)
    # As in scikit-learn, one grid may cross its kernels with parameters that only some of them use.
    used = {key: own for key, own in arguments.items() if hasattr(kernel, key) or key == "power"}
    return _with_arguments("kernel", kernel, used)


def _component(key: str, value: Any, base: type, known: dict[str, Any]) -> Any:
    """A ready object as it is, or the one of that name."""
    if isinstance(value, base):
        return value
    check_choice(key, value, known)
    return known[value]()


def _with_arguments(key: str, component: Any, arguments: dict[str, Any]) -> Any:
    """Each argument sets the field of its name, unless there is none or it is set already."""
    defaults = {field.name: field.default for field in fields(component)}
    for name, value in arguments.items():
        if name not in defaults:
            own = f" ({type(component).__name__} takes {listing(defaults)})"
            raise InputError(
                f"{key}={component.name} has no {name}; leave it out{own * bool(defaults)}"
            )
        if getattr(component, name) not in (defaults[name], value):
            raise InputError(f"{name}={value} contradicts {key}={component}; give it only once")
    return replace(component, **arguments) if arguments else component


def _is_same(value: Any, default: Any) -> bool:
    """False for an array or a flag, so that the field's own check refuses it."""
    return isinstance(value, str | Real) and not isinstance(value, bool) and value == default


def training_input(estimator: Any, X: Any, y: Any) -> tuple[Matrix, Array]:
    """Also notes the features' count and names on the estimator."""
    has_plain_labels = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuU"
    if has_plain_labels and (plain := _plain(estimator, X)) is not None and len(X) == len(y):
        estimator.n_features_in_ = X.shape[1]
        return plain, y
    X, y = validate_data(estimator, X, y, accept_sparse="csr", dtype=np.float64, order="C")
    if y.dtype.kind not in "biuU":
        check_classification_targets(y)
    return X, y


def new_rows(estimator: Any, X: Any) -> Matrix:
    if (plain := _plain(estimator, X)) is not None and X.shape[1] == estimator.n_features_in_:
        return plain
    return as_matrix(
        validate_data(estimator, X, accept_sparse="csr", dtype=np.float64, reset=False)
    )


def _plain(estimator: Any, X: Any) -> Array | None:
    """scikit-learn's checks outlast a small fit, so an array that would pass skips them."""
    if type(X) is not np.ndarray or X.ndim != 2 or not X.size or X.dtype.kind not in "fiu":
        return None
    X = as_matrix(X)
    return X if "feature_names_in_" not in vars(estimator) and _is_finite(X) else None


def _is_finite(X: Array) -> bool:
    """A sum is finite only if its terms are. BLAS is quickest to call, but wakes its threads."""
    return math.isfinite(np.vdot(X, X) if X.size < 1000 else np.einsum("ij->", X))
