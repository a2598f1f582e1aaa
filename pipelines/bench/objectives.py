"""Each tool's objective, recomputed from its coefficients in double precision by scikit-learn."""

from itertools import combinations
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels


def dual_objective(model: Any, X: Any, options: dict[str, Any]) -> float:
    if hasattr(model, "estimators_"):
        return sum(dual_objective(one, X, options) for one in model.estimators_)
    if hasattr(model, "get_sv_indices"):
        support, counts = np.array(model.get_sv_indices()) - 1, model.nSV[: model.nr_class]
        coefficients = np.array(model.get_sv_coef()).T
    else:
        support, counts, coefficients = model.support_, model.n_support_, model.dual_coef_
    coefficients = coefficients.toarray() if hasattr(coefficients, "toarray") else coefficients
    if getattr(model, "strategy", "") == "ovr":
        return sum(_binary(X, support, line, options) for line in coefficients)
    own = np.split(np.arange(len(support)), np.cumsum(counts)[:-1])
    return sum(
        _binary(
            X,
            support[np.r_[own[i], own[j]]],
            np.r_[coefficients[j - 1, own[i]], coefficients[i, own[j]]],
            options,
        )
        for i, j in combinations(range(len(counts)), 2)
    )


def _binary(X: Any, rows: Any, coefficients: Any, options: dict[str, Any]) -> float:
    vectors, a = X[rows[coefficients != 0]], coefficients[coefficients != 0].astype(float)
    parameters = {"gamma": options["gamma"], "coef0": options.get("coef0", 0), "degree": 3}
    quadratic = 0.0
    for top in range(0, len(a), 2000):
        block = pairwise_kernels(
            vectors[top : top + 2000],
            vectors,
            options.get("kernel", "rbf"),
            filter_params=True,
            **parameters,
        )
        quadratic += a[top : top + 2000] @ block @ a
    return float(np.abs(a).sum() - quadratic / 2)


def primal_objective(model: Any, X: Any, y: Any, options: dict[str, Any]) -> float:
    if hasattr(model, "get_labels"):
        classes = np.array(model.get_labels())
        classes = classes[:1] if len(classes) == 2 else classes
        W = np.ctypeslib.as_array(model.w, (X.shape[1] + 1, len(classes)))
    elif hasattr(model, "intercept_"):
        W = np.vstack([model.coef_.T, model.intercept_])
        classes = model.classes_[-W.shape[1] :]  # one output is in favour of the second class
    else:
        classes, W = y.max(keepdims=True), model.coef_[:, None]
    scores, is_own = X @ W[:-1] + W[-1], y[:, None] == classes
    if options["strategy"] == "crammer_singer":
        losses = (scores + ~is_own).max(axis=1) - scores[is_own]
    else:
        losses = np.maximum(0, 1 - np.where(is_own, scores, -scores))
    return float((W**2).sum() / 2 + options["C"] * losses.sum())
