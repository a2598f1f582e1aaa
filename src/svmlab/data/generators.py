"""Made-up data whose true boundary is known."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from svmlab.arrays import Array
from svmlab.data.source import Source
from svmlab.data.table import Table
from svmlab.errors import check_count
from svmlab.limits import check_shape


@dataclass(frozen=True, kw_only=True)
class Generator(Source):
    title: ClassVar[str]
    rows: int
    dimensions: int

    def __post_init__(self) -> None:
        check_count("data.rows", self.rows, least=4)
        check_count("data.dimensions", self.dimensions, least=2)
        check_shape(self.rows, self.dimensions)

    def table(self, seed: int) -> Table:
        X, y = self.draw(np.random.default_rng(seed))
        return Table.of(X, y.astype(int), [f"x{at + 1}" for at in range(self.dimensions)])

    def draw(self, random: np.random.Generator) -> tuple[Array, Array]:
        X = random.standard_normal((self.rows, self.dimensions))
        return X, self.is_positive(X)

    def is_positive(self, X: Array) -> Array:
        raise NotImplementedError


class Halfplane(Generator):
    title = "halfplane"

    def is_positive(self, X: Array) -> Array:
        return X[:, 0] + X[:, 1] > 1


class Circle(Generator):
    title = "circle"

    def is_positive(self, X: Array) -> Array:
        return (X**2).sum(axis=1) > 1


class Ball(Generator):
    title = "ball"

    def is_positive(self, X: Array) -> Array:
        return (X**2).sum(axis=1) < 1


class Clusters(Generator):
    """Three squares of whole-numbered points. Further dimensions are noise."""

    title = "clusters"

    def draw(self, random: np.random.Generator) -> tuple[Array, Array]:
        y = np.arange(self.rows) % 3
        X = random.integers(1, 101, (self.rows, self.dimensions)).astype(float)
        X[:, :2] += np.array([(-150, -150), (-50, 50), (50, -150)])[y]
        return X, y
