"""Cross-validated search: a loop round the ordinary fit.

Each task is one fold under one kernel. It runs through all values of C in rising order, so they
share the fold's preprocessing and kernel values, and each starts from the last solution.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from svmlab.arrays import Array, column_moments
from svmlab.errors import InputError, check_number, listing, suggestion
from svmlab.features.preprocessing import Preprocessor
from svmlab.runtime.threads import Context, open_context
from svmlab.training.examples import Examples
from svmlab.training.fitting import fit_path
from svmlab.training.recipe import Recipe
from svmlab.training.result import Fit
from svmlab.training.trials import predictions, suits_trials

Scoring = Callable[[Fit, Examples, Examples, Context], float]
"""From a fit, its training rows and the held-out rows."""
Folds = Sequence[tuple[Array, Array]]
GridPoint = dict[str, Any]
Grid = list[GridPoint]

_HALVING_FACTOR, _FEWEST_ROWS_TO_HALVE = 3, 300


def accuracy(fit: Fit, _: Examples, data: Examples, context: Context) -> float:
    return float(_share_right(fit.model.predict(data.X, context), data, slice(None)))


def _share_right(predicted: Array, data: Examples, rows: Array | slice) -> Array:
    weights = data.weights[rows]
    return (predicted == data.classes[data.labels[rows]]) @ weights / weights.sum()


@dataclass(frozen=True)
class Search:
    """The grid's scores. With halving, each point has those of the last round that it reached."""

    axes: dict[str, list[Any]]
    points: Grid
    scores: Array
    """Points by folds."""
    rows: Array
    """How many training rows each point's scores rest on."""
    notes: tuple[str, ...]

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


def search(
    recipe: Recipe,
    data: Examples,
    axes: dict[str, list[Any]],
    folds: Folds,
    context: Context,
    scorer: Scoring = accuracy,
    halving: bool = False,
) -> Search:
    """Score every point. Halving starts on a few rows, and triples them for the best third."""
    recipe.backend.check_available()  # or else each point would fail by itself
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    scores, rows = np.full((len(points), len(folds)), np.nan), np.zeros(len(points), int)
    fewest = max(_FEWEST_ROWS_TO_HALVE, 20 * len(data.classes))
    reach = min(len(points), max(1, min(len(train) for train, _ in folds) / fewest))
    rounds = int(math.log(reach, _HALVING_FACTOR)) if halving else 0
    alive, notes = np.arange(len(points)), _rare_class_notes(data, len(folds))
    for left in range(rounds, -1, -1):
        share = _HALVING_FACTOR**-left
        parts = [(_thinned(data, train, share, recipe.seed), test) for train, test in folds]
        candidates, part = [points[at] for at in alive], context.part(1 / (rounds + 1))
        scores[alive], problems = _score(recipe, data, candidates, parts, scorer, part)
        rows[alive], notes = len(parts[0][0]), notes + problems
        ranked = alive[np.argsort(-scores[alive].mean(axis=1), kind="stable")]
        alive = np.sort(ranked[: math.ceil(len(alive) / _HALVING_FACTOR)])
    if np.isnan(scores.mean(axis=1)).all():
        raise InputError(notes[-1] if notes else "the scorer gave no number; choose another")
    return Search(axes, points, scores, rows, tuple(dict.fromkeys(notes)))


def _score(
    recipe: Recipe, data: Examples, points: Grid, folds: Folds, scorer: Scoring, context: Context
) -> tuple[Array, list[str]]:
    paths: dict[tuple[Any, ...], list[int]] = {}
    for at, point in enumerate(points):
        paths.setdefault(tuple(v for key, v in point.items() if key != "C"), []).append(at)
    members, scores = list(paths.values()), np.empty((len(points), len(folds)))
    fits = [(at_point(recipe, points[own[0]]), [points[at]["C"] for at in own]) for own in members]
    tried = {}
    if scorer is accuracy and suits_trials(recipe) and not _is_on_a_cluster():
        tried = predictions(fits, data, folds, context)
    for (path, fold), predicted in tried.items():
        scores[members[path], fold] = _share_right(predicted.T, data, folds[fold][1])

    cells = [cell for cell in product(range(len(fits)), range(len(folds))) if cell not in tried]
    tasks = [(*fits[path], *folds[fold]) for path, fold in cells]
    score_path = partial(_score_path, data, scorer)
    if _is_on_a_cluster():
        from joblib import Parallel, delayed

        results = Parallel(n_jobs=-1)(delayed(_on_one_thread)(score_path, task) for task in tasks)
    else:
        at_once = context.tasks_that_fit(_task_bytes(recipe, data))
        results = context.map(score_path, tasks, [len(task[1]) for task in tasks], at_once)
    for (path, fold), (values, _) in zip(cells, results, strict=True):
        scores[members[path], fold] = values
    return scores, [note for _, note in results if note]


def _score_path(
    data: Examples, scorer: Scoring, task: tuple, context: Context
) -> tuple[list[float], str | None]:
    """One fold's scores at points that differ only in C, and any note."""
    recipe, Cs, train, test = task
    training, held_out = data.take(train), data.take(test)
    try:
        fits = fit_path(recipe, Cs, training, context)
    except InputError as error:
        return [math.nan] * len(Cs), f"some points could not be fitted: {error}"
    scores, previous, is_exact = list[float](), np.empty(0), True
    for fit in fits:
        # Once no support vector is bounded, a larger C gives the same model.
        is_repeat = scorer is accuracy and not fit.model.calibration
        is_repeat = is_repeat and np.array_equal(fit.solutions.scores, previous)
        scores.append(scores[-1] if is_repeat else scorer(fit, training, held_out, context))
        previous, is_exact = fit.solutions.scores, is_exact and fit.solutions.converged
    return scores, None if is_exact else "some fits of the search did not converge"


def _on_one_thread(function: Callable[[Any, Context], Any], task: Any) -> Any:
    with open_context(n_jobs=1) as context:  # the cluster decides how many tasks share a machine
        return function(task, context)


def _task_bytes(recipe: Recipe, data: Examples) -> int:
    """Roughly, outside its kernel: its rows as taken, preprocessed and scaled, and any factor."""
    return 20 * data.X.size + 8 * len(data) * (1 + getattr(recipe.backend, "landmarks", 0))


def _is_on_a_cluster() -> bool:
    from joblib.parallel import get_active_backend

    return "Dask" in type(get_active_backend()[0]).__name__


def _thinned(data: Examples, rows: Array, share: float, seed: int) -> Array:
    return rows if share == 1 else rows[data.take(rows).share_of_each_class(share, seed)]


def _rare_class_notes(data: Examples, folds: int) -> list[str]:
    counts = data.counts()
    rare = data.classes[(counts > 0) & (counts < min(folds, 10))]
    return [f"some folds have no row of the rare class {listing(rare)}"] if rare.size else []
