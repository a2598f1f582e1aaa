"""A cross-validated search of a grid: whole, by halving, or by climbing, and within a budget."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from svmlab.arrays import Array
from svmlab.errors import InputError, listing
from svmlab.runtime.clock import working_time
from svmlab.runtime.threads import Context
from svmlab.training.climb import USUAL_POINTS, Batch, climbs
from svmlab.training.cross_validation import Folds, Scoring, accuracy, cross_validate
from svmlab.training.examples import Examples
from svmlab.training.grid import Grid, GridPoint
from svmlab.training.recipe import Recipe

SEARCHES = ("auto", "grid")

_PLANE = ("C", "gamma")
_FEWEST_ROWS_TO_CLIMB = 5000  # on fewer, the whole grid is quick, and its scores are noisy
_HALVING_FACTOR, _FEWEST_ROWS_TO_HALVE = 3, 300


@dataclass(frozen=True)
class Search:
    """The points that were tried. With halving, each has the scores of its last round."""

    axes: dict[str, list[Any]]
    """The whole grid."""
    points: Grid
    """Those that were tried, in the grid's order."""
    scores: Array
    """Points by folds."""
    rows: Array
    """How many training rows each point's scores rest on."""
    notes: tuple[str, ...]
    stopped_early: bool
    """Whether the budget ran out."""

    @property
    def grid_size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    @property
    def ranks(self) -> Array:
        """1 is best, and equal points share a rank."""
        means = np.nan_to_num(self.scores.mean(axis=1), nan=-np.inf).round(12)
        keys = np.column_stack([-self.rows, -means])
        _, cells, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
        return 1 + (np.cumsum(counts) - counts)[cells.ravel()]

    @property
    def best_index(self) -> int:
        """Among equals, the smallest C and gamma, which is the smoothest model."""
        return int(self.ranks.argmin())

    @property
    def best(self) -> GridPoint:
        return self.points[self.best_index]

    @property
    def best_score(self) -> float:
        return float(self.scores[self.best_index].mean())

    def table(self) -> dict[str, Any]:
        """The scores, under `GridSearchCV`'s column names."""
        return {
            "params": self.points,
            **{f"param_{key}": np.array([one[key] for one in self.points]) for key in self.axes},
            **{f"split{fold}_test_score": scores for fold, scores in enumerate(self.scores.T)},
            "mean_test_score": self.scores.mean(axis=1),
            "std_test_score": self.scores.std(axis=1),
            "rank_test_score": self.ranks,
            "n_resources": self.rows,
        }

    def edge_note(self) -> str | None:
        """Say if the best point lies on the grid's edge and no inner point is as good."""

        def edges(point: GridPoint) -> list[str]:
            wide = {key: values for key, values in self.axes.items() if len(values) > 2}
            return [f"{k}={point[k]:g}" for k, v in wide.items() if point[k] in (v[0], v[-1])]

        if not all(edges(self.points[at]) for at in np.flatnonzero(self.ranks == 1)):
            return None
        return f"the best point is on the grid's edge ({listing(edges(self.best))}); widen the grid"


def axes_to_climb(method: str, given: Mapping[str, Any], rows: int) -> list[str]:
    """Only a default axis is climbed, so every value that was given is tried."""
    is_adaptive = method == "auto" and rows >= _FEWEST_ROWS_TO_CLIMB
    return [key for key in _PLANE if is_adaptive and given.get(key) is None]


def search(
    recipe: Recipe,
    data: Examples,
    axes: dict[str, list[Any]],
    folds: Folds,
    context: Context,
    scorer: Scoring = accuracy,
    halving: bool = False,
    climbed: Collection[str] = (),
    budget: float | None = None,
) -> Search:
    """Score the grid: by halving if that is asked for, or else whole but for the `climbed` axes.

    After `budget` seconds, the search ends as soon as one point has a score.
    """
    searcher = _Searcher(recipe, data, axes, folds, scorer, context, budget)
    if halving:
        searcher.halve()
    elif climbed := [key for key in climbed if key in axes]:
        searcher.climb(climbed)
    else:
        searcher.fill(folds, share=1)
    context.report(1)
    return searcher.result()


class _Searcher:
    """A search in progress. Its arrays cover the whole grid, and untried points have no rows."""

    def __init__(
        self,
        recipe: Recipe,
        data: Examples,
        axes: dict[str, list[Any]],
        folds: Folds,
        scorer: Scoring,
        context: Context,
        budget: float | None,
    ) -> None:
        self.recipe, self.data, self.axes, self.folds = recipe, data, axes, folds
        self.scorer, self.budget = scorer, budget or math.inf
        self.context, self.deadline = context.paced(self.budget), working_time() + self.budget
        self.points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
        self.shape = [len(values) for values in axes.values()]
        self.scores = np.full((len(self.points), len(folds)), np.nan)
        self.rows = np.zeros(len(self.points), int)
        self.notes, self.stopped_early = _rare_class_notes(data, len(folds)), False

    def climb(self, climbed: Collection[str]) -> None:
        """One climb for each combination of the other axes' values."""
        planes, left = self._planes(climbed), 1.0
        usual = len(planes) * min(USUAL_POINTS, planes[0].size // 2 + 1)
        for batch in climbs(planes, self.scores, self._chance()):
            # How long a climb is cannot be known, but until it ends there is another move to try.
            to_come = max(usual - int(np.count_nonzero(self.rows)), len(batch) + 2 * len(planes))
            share = left * len(batch) / to_come
            self._score(batch, self.folds, share)
            left -= share
            if self.stopped_early:
                return

    def fill(self, folds: Folds, share: float) -> None:
        """Score every point. That is quickest in one batch, but a budget may not last."""
        everything = list(range(len(self.points)))
        for batch in [everything] if self.budget == math.inf else self._promising_first():
            self._score(batch, folds, share * len(batch) / len(everything))
            if self.stopped_early:
                return

    def halve(self) -> None:
        """Start on a few rows, and triple them for the best third."""
        fewest = max(_FEWEST_ROWS_TO_HALVE, 20 * len(self.data.classes))
        reach = min(len(self.points), max(1, min(len(train) for train, _ in self.folds) / fewest))
        rounds, alive = int(math.log(reach, _HALVING_FACTOR)), np.arange(len(self.points))
        self.fill(self._thinned_folds(_HALVING_FACTOR**-rounds), 1 / (rounds + 1))
        for left in reversed(range(rounds)):
            if self.stopped_early:
                return
            ranked = alive[np.argsort(-self.scores[alive].mean(axis=1), kind="stable")]
            best = ranked[: math.ceil(len(alive) / _HALVING_FACTOR)]
            self._score(
                best.tolist(), self._thinned_folds(_HALVING_FACTOR**-left), 1 / (rounds + 1)
            )
            alive = np.sort(best)

    def result(self) -> Search:
        tried, notes = np.flatnonzero(self.rows), self.notes
        if not self._has_a_score():
            raise InputError(notes[-1] if notes else "the scorer gave no number; choose another")
        if self.stopped_early:
            effort = f"{len(tried)} of {len(self.points)} points"
            if self.rows.max() < len(self.folds[0][0]):
                effort += f" on at most {self.rows.max():,} rows"
            notes.append(
                f"the search stopped early at its budget of {self.budget:g} s, having tried "
                f"{effort}; a larger budget may find a better one"
            )
        points, scores, rows = (
            [self.points[at] for at in tried],
            self.scores[tried],
            self.rows[tried],
        )
        return Search(
            self.axes, points, scores, rows, tuple(dict.fromkeys(notes)), self.stopped_early
        )

    def _score(self, batch: Batch, folds: Folds, share: float) -> None:
        """Record the points that end in time. `share` is their part of the search's work."""
        rows, each = len(folds[0][0]), share / len(batch)
        while batch and not self.stopped_early:
            # A budget needs one point to answer with, so the first runs alone and to its end. So
            # does the leader of a round of halving, which a lesser point must not overtake unseen.
            is_first = self.budget < math.inf and not self._has_a_score(rows)
            now, batch = (batch[:1], batch[1:]) if is_first else (batch, [])
            context = self.context.part(each * len(now))
            context = context.until(self.deadline if self._has_a_score() else math.inf)
            points = [self.points[at] for at in now]
            scored = cross_validate(self.recipe, self.data, points, folds, self.scorer, context)
            complete = np.array(now)[scored.is_complete]
            self.scores[complete], self.rows[complete] = scored.scores[scored.is_complete], rows
            self.notes += scored.notes
            self.stopped_early = not scored.is_complete.all()

    def _has_a_score(self, least_rows: int = 0) -> bool:
        return not np.isnan(self.scores[self.rows >= least_rows].mean(axis=1)).all()

    def _promising_first(self) -> Iterator[Batch]:
        """The whole grid: a climb, and then outwards from its best point, with large C last."""
        yield from climbs(self._planes(_PLANE), self.scores, self._chance())
        places = np.indices(self.shape).reshape(len(self.shape), -1).T
        steps = places - places[np.nan_to_num(self.scores.mean(axis=1), nan=-np.inf).argmax()]
        order = np.abs(steps).sum(axis=1).argsort(kind="stable")
        rest = order[self.rows[order] == 0]
        is_costly = steps[rest, list(self.axes).index("C")] > 1
        yield from filter(None, [rest[~is_costly].tolist(), rest[is_costly].tolist()])

    def _planes(self, climbed: Collection[str]) -> Array:
        """The points' positions, by plane, C and gamma. An axis that is not climbed is one long."""
        names = list(self.axes)
        moved = [names.index(key) for key in _PLANE if key in climbed and key in names]
        sizes = [len(self.axes[key]) if key in climbed and key in names else 1 for key in _PLANE]
        positions = np.arange(len(self.points)).reshape(self.shape)
        return np.moveaxis(positions, moved, range(-len(moved), 0)).reshape(-1, *sizes)

    def _chance(self) -> float | None:
        """The score of always predicting the commonest class, if that is known without a fit."""
        totals = np.bincount(self.data.labels, self.data.weights)
        return totals.max() / totals.sum() if self.scorer is accuracy else None

    def _thinned_folds(self, share: float) -> Folds:
        if share == 1:
            return self.folds
        return [
            (train[self.data.take(train).share_of_each_class(share, self.recipe.seed)], test)
            for train, test in self.folds
        ]


def _rare_class_notes(data: Examples, folds: int) -> list[str]:
    counts = data.counts()
    rare = data.classes[(counts > 0) & (counts < min(folds, 10))]
    return [f"some folds have no row of the rare class {listing(rare)}"] if rare.size else []
