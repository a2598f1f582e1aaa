"""Where in the plane each class is predicted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from svmlab.arrays import Array
from svmlab.plots.style import INK, canvas, colour, marker, short, side_legend, styled

_UNCLAIMED, _CONTESTED = "#FFFFFF", "#555555"


@dataclass(frozen=True)
class Scene:
    """Rows in a plane, and a model's answers on a grid over it."""

    points: Array
    labels: Array
    is_support: Array
    classes: Sequence[object]
    axis_names: tuple[str, str]
    xs: Array
    ys: Array
    winners: Array | None
    """The class at each grid point, as ys by xs."""
    scores: Array | None = None
    """Outputs by ys by xs, where they are few enough to draw."""
    threshold: float = 0.0
    """With one output, the score at which the prediction changes."""


@styled
def regions(scene: Scene, title: str) -> Figure:
    """With two classes, the boundary and both margins are drawn too."""
    figure, axes = canvas(8, 5.6)
    _shade(axes, scene)
    entries = _scatter(axes, scene) | _ring_support(axes, scene)
    if scene.scores is not None and len(scene.scores) == 1:
        _level_lines(axes, scene, scene.scores[0] - scene.threshold, {0: "-"}, INK)
        _level_lines(axes, scene, scene.scores[0], {-1: "--", 1: "--"}, INK)
        entries["boundary"] = Line2D([], [], color=INK)
        entries["margins"] = Line2D([], [], color=INK, linestyle="--")
    return _finished(figure, axes, title, entries)


@styled
def hyperplanes(scene: Scene, title: str) -> Figure:
    """The line on which each class's own score is zero."""
    assert scene.scores is not None
    figure, axes = canvas(8, 5.6)
    _shade(axes, scene)
    entries = _scatter(axes, scene)
    for at, scores in enumerate(scene.scores):
        _level_lines(axes, scene, scores, {0: "-"}, colour(at))
    entries["class score = 0"] = Line2D([], [], color=INK)
    return _finished(figure, axes, title, entries)


@styled
def claims(scene: Scene, title: str) -> Figure:
    """One-vs-rest's weak spots: where several classifiers say yes, and where none does."""
    assert scene.scores is not None
    figure, axes = canvas(8, 5.6)
    count = (scene.scores > 0).sum(axis=0)
    picture = _palette(scene)[scene.scores.argmax(axis=0)]
    picture[count == 0], picture[count > 1] = to_rgba(_UNCLAIMED), to_rgba(_CONTESTED, 0.55)
    _paint(axes, scene, picture)
    entries = _scatter(axes, scene)
    entries[f"none claims ({np.mean(count == 0):.0%})"] = Patch(fc=_UNCLAIMED, ec=INK)
    entries[f"several claim ({np.mean(count > 1):.0%})"] = Patch(fc=_CONTESTED, alpha=0.55)
    return _finished(figure, axes, title, entries)


@styled
def side_by_side(scenes: dict[str, Scene], title: str, columns: int = 4) -> Figure:
    rows = -(-len(scenes) // columns)
    figure, grid = canvas(
        2.7 * columns + 1, 2.7 * rows + 0.5, nrows=rows, ncols=columns, squeeze=False
    )
    for axes, (name, scene) in zip(grid.flat, scenes.items(), strict=False):
        _shade(axes, scene)
        entries = _scatter(axes, scene, size=8)
        axes.set_title(name, size=10)
        axes.tick_params(labelsize=8)
    for axes in grid.flat[len(scenes) :]:
        axes.remove()
    figure.suptitle(title)
    side_legend(figure, list(entries.values()), list(entries))
    return figure


@styled
def separating_lines(scene: Scene, lines: dict[str, tuple[Array, float]], title: str) -> Figure:
    """Lines w.x + b = 0. The last is the widest, and is drawn with its margins."""
    figure, axes = canvas(9, 5.4)
    entries, grid = _scatter(axes, scene), np.stack(np.meshgrid(scene.xs, scene.ys), axis=-1)
    for at, (name, (w, b)) in enumerate(lines.items()):
        is_last = at == len(lines) - 1
        ink, styles = (INK, {-1: "--", 0: "-", 1: "--"}) if is_last else (colour(at + 2), {0: "-"})
        _level_lines(axes, scene, grid @ w + b, styles, ink)
        entries[name] = Line2D([], [], color=ink)
    return _finished(figure, axes, title, entries)


@styled
def solid(
    points: Array,
    labels: Array,
    is_support: Array,
    classes: Sequence[object],
    names: Sequence[str],
    title: str,
    plane: tuple[Array, float] | None = None,
) -> Figure:
    """Rows in three dimensions, with a plane w.x + b = 0 if one is given."""
    figure, axes = canvas(8, 6, subplot_kw={"projection": "3d"})
    entries = {}
    for at, name in enumerate(short(classes)):
        own = points[labels == at].T
        entries[name] = axes.scatter(*own, s=12, color=colour(at), marker=marker(at), linewidths=0)
    ring = {"facecolors": "none", "edgecolors": INK, "linewidths": 0.6}
    entries["support vector"] = axes.scatter(*points[is_support].T, s=50, **ring)
    if plane:
        w, b = plane
        x, y = np.meshgrid(*zip(points.min(axis=0)[:2], points.max(axis=0)[:2], strict=True))
        axes.plot_surface(x, y, -(b + w[0] * x + w[1] * y) / w[2], color=INK, alpha=0.2)
        entries["separating plane"] = Patch(fc=INK, alpha=0.2)
        axes.view_init(elev=9)
    axes.locator_params(nbins=5)
    axes.set(**dict(zip(("xlabel", "ylabel", "zlabel"), short(names), strict=True)))
    return _finished(figure, axes, title, entries)


def _palette(scene: Scene) -> Array:
    return to_rgba_array([colour(at) for at in range(len(scene.classes))], 0.2)


def _paint(axes: Axes, scene: Scene, picture: Array) -> None:
    extent = scene.xs[0], scene.xs[-1], scene.ys[0], scene.ys[-1]
    axes.imshow(picture, extent=extent, origin="lower", aspect="auto", interpolation="nearest")


def _shade(axes: Axes, scene: Scene) -> None:
    if scene.winners is None:
        return
    picture = _palette(scene)[scene.winners]
    if len(scene.classes) > 8:  # colours repeat, so neighbours need a border
        picture[1:][np.diff(scene.winners, axis=0) != 0] = 1
        picture[:, 1:][np.diff(scene.winners, axis=1) != 0] = 1
        _name_regions(axes, scene, scene.winners)
    _paint(axes, scene, picture)


def _name_regions(axes: Axes, scene: Scene, winners: Array) -> None:
    """Write each class at the point of its region that is farthest from any other."""
    from scipy.ndimage import distance_transform_edt

    for at in np.unique(winners):
        depth = distance_transform_edt(np.pad(winners == at, 1))[1:-1, 1:-1]
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        if depth[row, column] > len(winners) / 80:
            box = {"fc": "white", "ec": colour(at), "pad": 2}
            name = short([scene.classes[at]], 12)[0]
            axes.text(
                float(scene.xs[column]),
                float(scene.ys[row]),
                name,
                ha="center",
                va="center",
                bbox=box,
                zorder=5,
            )


def _scatter(axes: Axes, scene: Scene, size: float = 0) -> dict[str, Any]:
    size, entries = size or (22 if len(scene.points) < 400 else 11), {}
    for at, name in enumerate(short(scene.classes[:56])):
        if (own := scene.points[scene.labels == at]).size:
            look = {"color": colour(at), "marker": marker(at), "markersize": size**0.5, "mew": 0}
            (entries[name + " " * (name in entries)],) = axes.plot(*own.T, linestyle="", **look)
    x_name, y_name = short(scene.axis_names, 50)
    axes.set(xlabel=x_name, ylabel=y_name, xlim=scene.xs[[0, -1]], ylim=scene.ys[[0, -1]])
    return entries


def _ring_support(axes: Axes, scene: Scene) -> dict[str, Any]:
    is_crowded = scene.is_support.sum() > 200
    look: Any = {"markersize": 5.5, "mew": 0.35} if is_crowded else {"markersize": 8.5, "mew": 0.8}
    (rings,) = axes.plot(*scene.points[scene.is_support].T, "o", mfc="none", mec=INK, **look)
    return {"support vector": rings}


def _level_lines(axes: Axes, scene: Scene, values: Array, styles: dict[int, str], ink: str) -> None:
    if crossed := {at: style for at, style in styles.items() if values.min() < at < values.max()}:
        look: Any = {"colors": ink, "linestyles": list(crossed.values()), "linewidths": 1.3}
        axes.contour(scene.xs, scene.ys, values, list(crossed), **look)


def _finished(figure: Figure, axes: Axes, title: str, entries: dict[str, Any]) -> Figure:
    axes.set_title(title)
    side_legend(figure, list(entries.values()), list(entries))
    return figure
