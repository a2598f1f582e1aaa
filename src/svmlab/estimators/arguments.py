"""From the estimators' arguments to a recipe."""

from dataclasses import fields
from numbers import Integral
from typing import Any

from sklearn.utils import check_random_state

from svmlab.backends import BACKENDS, Backend
from svmlab.errors import check_choice, check_count, check_flag, check_number
from svmlab.estimators.given_kernels import FunctionKernel
from svmlab.kernels import KERNELS, Kernel
from svmlab.multiclass import STRATEGIES, Strategy
from svmlab.training import Recipe


def recipe_from(arguments: dict[str, Any]) -> Recipe:
    options = dict(arguments)
    check_choice("decision_function_shape", options["decision_function_shape"], ["ovo", "ovr"])
    check_number("cache_size", options["cache_size"], above=0)
    check_count("max_iter", options["max_iter"], least=-1)
    check_flag("shrinking", options["shrinking"])
    check_flag("break_ties", options["break_ties"])
    if options["max_iter"] == -1:
        options["max_iter"] = None
    if options["backend"] == "lowrank" and options["tol"] == 1e-3:
        del options["tol"]  # an approximation has its own, looser default

    kernel, seed = options["kernel"], options["random_state"]
    if kernel == "precomputed":
        kernel = Kernel()  # stands in until the matrix is known
    elif callable(kernel) and not isinstance(kernel, Kernel):
        kernel = FunctionKernel(kernel)
    if seed is not None and not isinstance(seed, Integral):
        seed = check_random_state(seed).randint(2**31)
    return Recipe(
        kernel=_component("kernel", kernel, Kernel, KERNELS, options),
        backend=_component("backend", options["backend"], Backend, BACKENDS, options),
        strategy=_component("strategy", options["strategy"], Strategy, STRATEGIES, {}),
        C=options["C"],
        intercept=options["intercept"],
        class_weight=options["class_weight"],
        probability=options["probability"],
        seed=int(seed or 0),
    )


def _component(key: str, value: Any, base: type, known: dict[str, Any], options: Any) -> Any:
    """A ready object as it is, or the one of that name with whichever options it takes."""
    if isinstance(value, base):
        return value
    check_choice(key, value, known)
    kind = known[value]
    return kind(**{f.name: options[f.name] for f in fields(kind) if f.name in options})
