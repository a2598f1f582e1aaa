"""The points that a search may try."""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from svmlab.arrays import column_moments
from svmlab.errors import InputError, check_number, suggestion
from svmlab.features.preprocessing import Preprocessor
from svmlab.training.examples import Examples
from svmlab.training.recipe import Recipe

GridPoint = dict[str, Any]
Grid = list[GridPoint]


def at_point(recipe: Recipe, point: GridPoint) -> Recipe:
    parameters = {key: value for key, value in point.items() if key != "C"}
    return replace(recipe, C=point.get("C", recipe.C), kernel=replace(recipe.kernel, **parameters))


def make_grid(recipe: Recipe, data: Examples, given: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The given axes, checked, and for C and gamma if not given, powers of 4 that suit the data."""
    known = ["C", *(field.name for field in fields(recipe.kernel))]
    axes = {key: values for key, values in given.items() if values is not None}
    if "gamma" not in known:
        axes.pop("gamma", None)
    for key, values in axes.items():
        if key not in known:
            hint = suggestion(key, known)
            raise InputError(f"kernel={recipe.kernel.name} has no {key} to tune; {hint}")
        if not (values := np.ravel(np.array(values, object)).tolist()):
            raise InputError(f"the grid has no values for {key}; give at least one")
        for value in values:
            check_number(f"the grid's {key}", value)
            at_point(recipe, {key: value})
        axes[key] = sorted({value if key == "degree" else float(value) for value in values})

    if "C" not in axes or ("gamma" in known and "gamma" not in axes):
        X = data.X
        if recipe.scaling:
            X = Preprocessor.fit(recipe.scaling, X, data.weights, data.categorical).transform(X)
        size = round(math.log2(column_moments(X, data.weights)[1].sum() or 1))
        power = {"linear": 2, "triangular": getattr(recipe.kernel, "power", 1)}
        shift = round(size * power.get(recipe.kernel.name, 0) / 2)
        axes.setdefault("C", [2.0 ** (at - shift) for at in range(-3, 12, 2)])
        if "gamma" in known:
            highest = 5 if recipe.kernel.name == "rbf" else 1
            axes.setdefault("gamma", [2.0 ** (at - size) for at in range(-7, highest + 1, 2)])
    return dict(sorted(axes.items()))
