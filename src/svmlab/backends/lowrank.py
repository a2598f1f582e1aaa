"""An approximate kernel machine for large data: a Nystrom factor and a linear solver.

With landmarks L, the features K(X, L) K(L, L)^-1/2 have inner products close to K. They are
computed once and shared by all pairs and values of C.

Williams and Seeger (2001); Glasmachers (2022).
"""

from dataclasses import dataclass

import numpy as np

from svmlab.arrays import Array, Matrix
from svmlab.backends.base import ProblemKind
from svmlab.backends.coordinate import Coordinate
from svmlab.errors import InputError, check_count
from svmlab.kernels import Kernel
from svmlab.kernels.points import Points
from svmlab.runtime import costs
from svmlab.runtime.threads import Context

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
    """An approximation of the kernel for large data, whose time is linear in the rows.

    Parameters
    ----------
    tol : float, default=0.1
        As for `Coordinate`, but looser, since the kernel is approximate anyway.
    max_iter : int, optional
    landmarks : int, default=500
        Random training rows that span the approximation. More is closer to exact, and slower.

    Examples
    --------
    >>> from svmlab import SVC
    >>> SVC(backend=LowRank(landmarks=2)).fit([[-1.0], [1.0]], [0, 1]).predict([[0.9]])
    array([1])
    """

    name = "lowrank"
    linear_only = False
    intercepts = ("penalized", "none")

    tol: float = 0.1
    landmarks: int = 500

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("backend.landmarks", self.landmarks, most=20_000)

    def objection(self, kind: ProblemKind) -> str | None:
        if kind.kernel.name == "linear":
            return "backend=lowrank approximates a kernel, which a linear model does not need"
        return super().objection(kind)

    def factor(self, kernel: Kernel, X: Matrix, seed: int, context: Context) -> NystromFactor:
        count = X.shape[0]
        wanted = min(self.landmarks, count)
        if count * wanted > LARGEST_FACTOR:
            most = LARGEST_FACTOR // count
            raise InputError(f"the factor would pass 8 GB; use backend.landmarks={most} or fewer")
        landmarks = np.sort(np.random.default_rng(seed).choice(count, wanted, replace=False))
        basis = Points.of(kernel, X).at(landmarks)
        values, vectors = np.linalg.eigh(basis.block(basis, context))
        # Directions that single precision cannot resolve carry rounding, not signal.
        kept = values > max(1e-7 * values[-1], 1e-300)
        if not kept.any():
            raise InputError(f"the {kernel.name} kernel has no positive part here; use backend=smo")
        whitening = vectors[:, kept] / np.sqrt(values[kept])

        basis = basis.fastest()
        _ = basis.scaled  # once, before the threads share it
        features, mixing = np.empty((count, kept.sum()), np.float32), whitening.astype(basis.dtype)

        def fill(start: int, stop: int) -> None:
            for top in range(start, stop, _CHUNK):
                rows = np.arange(top, min(top + _CHUNK, stop))
                block = basis.at(rows, basis.dtype).block(basis, Context.serial())
                features[top : top + len(rows)] = block @ mixing

        cost = count * wanted * (basis.cost + wanted * costs.DENSE_TERM)
        context.parallel_for(fill, count, _CHUNK, cost)
        return NystromFactor(features, landmarks, whitening)
