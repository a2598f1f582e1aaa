"""A plane through the data on which a model's regions can be drawn."""

from dataclasses import replace

import numpy as np

from svmlab.arrays import Array, as_matrix, dense, is_sparse, sample_of
from svmlab.model import Model
from svmlab.plots.regions import Scene
from svmlab.report.outcome import Outcome
from svmlab.runtime.threads import Threads

_MOST_POINTS = 1000
_WIDEST = 2000
_GRID_NANOSECONDS = 1e8


def is_planar(outcome: Outcome) -> bool:
    return outcome.fit.model.width == 2 and not outcome.data.schema.categories


def drawn_rows(outcome: Outcome) -> tuple[Array, Array]:
    """A sample of the training rows, and which of them are support vectors."""
    fit = outcome.fit
    sample = fit.rows[sample_of(len(fit.rows), _MOST_POINTS)]
    return outcome.fold.train[sample], np.isin(sample, fit.support)


def scene_of(outcome: Outcome, threads: Threads = None) -> Scene:
    """The two features themselves, or else the plane of the first two principal components."""
    data, model = outcome.data, outcome.fit.model
    rows, is_support = drawn_rows(outcome)
    if is_planar(outcome):
        points, origin, axes = dense(data.X[rows]), np.zeros(2), np.eye(2)
        names = data.schema.feature_name(0), data.schema.feature_name(1)
    else:
        points, origin, axes, names = _principal_plane(model.features(data.X[rows]))
        model = replace(model, preprocessor=None)
    side = int(np.clip((_GRID_NANOSECONDS / (model.scorer.cost + 5 * len(origin))) ** 0.5, 60, 260))
    xs, ys = (_padded_range(values, side) for values in points.T)
    labels = data.positions_of(model.classes).searchsorted(data.labels[rows])
    scene = Scene(points, labels, is_support, model.classes.tolist(), names, xs, ys, None)
    return scene if len(origin) > _WIDEST else _with_answers(scene, model, origin, axes, threads)


def _with_answers(
    scene: Scene, model: Model, origin: Array, axes: Array, threads: Threads
) -> Scene:
    shape = len(scene.ys), len(scene.xs)
    grid = as_matrix(origin + np.stack(np.meshgrid(scene.xs, scene.ys), -1).reshape(-1, 2) @ axes)
    scene = replace(scene, winners=model.class_indices(grid, threads).reshape(shape))
    is_binary = model.decoder.code.shape[1] == 1
    if is_binary and model.calibration:
        scene = replace(scene, threshold=model.calibration.threshold)
    if is_binary or (model.decoder.rule == "best_score" and len(origin) == 2):
        return replace(scene, scores=model.scores(grid, threads).T.reshape(-1, *shape))
    return scene


def _principal_plane(features: Array) -> tuple[Array, Array, Array, tuple[str, str]]:
    origin = np.asarray(features.mean(axis=0)).ravel()
    if min(features.shape) < 3 or not np.ptp(features @ np.linspace(1, 2, len(origin))):
        axes = np.eye(2, len(origin))
        names = "first feature, centred", "second feature, centred" if len(origin) > 1 else ""
    else:
        from sklearn.decomposition import PCA

        pca = PCA(2, svd_solver="arpack" if is_sparse(features) else "auto", random_state=0)
        axes, (first, second) = pca.fit(features).components_, pca.explained_variance_ratio_
        names = (
            f"principal component 1 ({first:.0%} of variance)",
            f"principal component 2 ({second:.0%})",
        )
    return features @ axes.T - origin @ axes.T, origin, axes, names


def _padded_range(values: Array, count: int) -> Array:
    known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    pad = 0.06 * np.ptp(known) or max(1.0, 1e-6 * abs(known[0]))
    return np.linspace(known.min() - pad, known.max() + pad, count)
