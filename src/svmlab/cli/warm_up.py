"""`svmlab compile`: small fits that reach each compiled loop in its usual forms, to cache it."""

from argparse import Namespace
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from svmlab.backends import LowRank
from svmlab.estimators import SVC
from svmlab.runtime.compiler_time import compile_from_now_on
from svmlab.runtime.threads import open_context
from svmlab.training import Examples, Recipe, fit_path

_METHODS: list[dict[str, Any]] = [
    {},
    {"gamma": 1e-30},  # this takes double precision from the start
    {"kernel": "linear", "backend": "coordinate"},
    {"backend": LowRank(landmarks=9)},
]
_PROBLEMS: list[dict[str, Any]] = [{}, {"strategy": "crammer_singer"}]
_BUDGETS = (1000, 0.2)  # MB: with the first, K is held whole; the second needs working sets


def compile_ahead(options: Namespace) -> None:
    compile_from_now_on()
    X = np.random.default_rng(0).standard_normal((400, 80))
    y = X[:, :3].argmax(axis=1)
    layouts = X, sparse.csr_array(X)
    for rows, method, problem, memory in product(layouts, _METHODS, _PROBLEMS, _BUDGETS):
        model = SVC(C=0.1, tol=1e-7, cache_size=memory, **method, **problem).fit(rows, y)
        model.predict(rows)
        model.decision_function(rows)
    with open_context() as context:  # warm starts, and dense rows that are mostly zero
        list(fit_path(Recipe(), [0.05, 0.1], Examples.of(X * (X > 1), y), context))
    SVC(kernel="linear", C=1e4).fit(X[:, 3:6], y)  # Newton steps
    print("The solvers are compiled.")
