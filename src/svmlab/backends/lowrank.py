"""An approximate kernel machine for large data: a Nystrom factor and a linear solver.

With landmarks L, the features K(X, L) K(L, L)^-1/2 have inner products close to K. They are
computed once and shared by all pairs and values of C.

Williams and Seeger (2001); Glasmachers (2022).
"""

from dataclasses import dataclass

import numpy as np

from svmlab.arrays import Array, Matrix
from svmlab.backends.base import Task
from svmlab.backends.coordinate import Coordinate
from svmlab.errors import InputError, check_count
from svmlab.kernels import Kernel
from svmlab.kernels.space import Space
from svmlab.team import Team

LARGEST_FACTOR = 2**31
"""Rows times landmarks: 8 GB in single precision."""
_CHUNK = 2048


@dataclass(frozen=True)
class NystromFactor:
    features: Array
    landmarks: Array
    """Positions of the landmarks among the training rows."""
    whitening: Array
    """Landmarks by features. It also turns weights on features into landmarks' coefficients."""


@dataclass(frozen=True)
class LowRank(Coordinate):
    name = "lowrank"
    linear_only = False
    intercepts = ("penalized", "none")

    tol: float = 0.1
    landmarks: int = 500

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("backend.landmarks", self.landmarks, most=20_000)

    def objection(self, task: Task) -> str | None:
        if task.kernel.name == "linear":
            return "backend=lowrank approximates a kernel, which a linear model does not need"
        return super().objection(task)

    def factor(self, kernel: Kernel, X: Matrix, seed: int, team: Team) -> NystromFactor:
        count = X.shape[0]
        wanted = min(self.landmarks, count)
        if count * wanted > LARGEST_FACTOR:
            most = LARGEST_FACTOR // count
            raise InputError(f"the factor would pass 8 GB; use backend.landmarks={most} or fewer")
        landmarks = np.sort(np.random.default_rng(seed).choice(count, wanted, replace=False))
        space = Space.of(kernel, X, free_intercept=False)
        source = space.source(X)
        basis = space.exact_points(source, landmarks)
        values, vectors = np.linalg.eigh(basis.block(basis, team))
        # Directions that single precision cannot resolve carry rounding, not signal.
        kept = values > max(1e-7 * values[-1], 1e-300)
        if not kept.any():
            raise InputError(f"the {kernel.name} kernel has no positive part here; use backend=smo")
        whitening = vectors[:, kept] / np.sqrt(values[kept])

        basis = space.fastest_points(source, landmarks)
        features, mixing = np.empty((count, kept.sum()), np.float32), whitening.astype(basis.dtype)

        def fill(start: int, stop: int) -> None:
            for top in range(start, stop, _CHUNK):
                rows = np.arange(top, min(top + _CHUNK, stop))
                block = space.points(source, rows, basis.dtype).block(basis, Team.alone())
                features[top : top + len(rows)] = block @ mixing

        team.spread(fill, count, _CHUNK, count * wanted * (basis.cost + wanted / 100))
        return NystromFactor(features, landmarks, whitening)
