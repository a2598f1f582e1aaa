"""`svmlab compile`: small fits that reach every compiled loop, and so fill the cache."""

from argparse import Namespace
from itertools import product

import numpy as np
from scipy import sparse

from svmlab.backends import Coordinate, LowRank, Smo
from svmlab.kernels import Gaussian, Linear
from svmlab.kernels.matrix import Stored
from svmlab.multiclass import CrammerSinger, OneVsOne
from svmlab.team import Team, assemble
from svmlab.training import Examples, Recipe, fit_path


def compile_ahead(options: Namespace) -> None:
    random = np.random.default_rng(0)
    X = random.standard_normal((400, 80))
    y = X[:, :3].argmax(axis=1)
    methods = [
        (Gaussian(), Smo(1e-7)),
        (Linear(), Coordinate(1e-7)),
        (Gaussian(), LowRank(landmarks=9)),
    ]
    for rows, (kernel, backend), strategy in product(
        (X, X * (X > 1), sparse.csr_array(X)), methods, (OneVsOne(), CrammerSinger())
    ):
        with assemble(memory_mb=0.2) as team:  # so little that even these rows need working sets
            recipe, data = Recipe(kernel, backend, strategy), Examples.of(rows, y)
            for result in fit_path(recipe, [0.05, 0.1], data, team):
                result.model.predict(rows, team)
    for dtype in (np.float32, np.float64):  # shrinking, which these fits may not happen to reach
        block, rows = Stored(np.zeros((2, 32), dtype), []), np.arange(2)
        block.take(rows, Team.alone()).add_rows(
            rows, np.ones((1, 2)), np.ones((1, 2)), Team.alone()
        )
    print("The solvers are compiled.")
