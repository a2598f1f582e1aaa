"""What is inside a model, and how it got there."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from svmlab.arrays import Array, sample_of
from svmlab.plots.style import (
    DIVERGING,
    INK,
    canvas,
    colour,
    log_axis,
    marker,
    short,
    side_legend,
    styled,
)

SLACK_NAMES = (
    "slack 0: outside the margin",
    "slack up to 1: inside it",
    "slack above 1: wrong side",
)
_CURVE_AXES = {
    "optimality_gap": ("round", "largest violation of optimality"),
    "mistakes": ("epoch", "misclassified rows"),
    "batch_accuracy": ("step", "accuracy on the batch"),
}


@styled
def history(curves: Mapping[str, Sequence[float]], title: str) -> Figure:
    figure, grid = canvas(1.5 + 4.5 * len(curves), 4, ncols=len(curves), squeeze=False)
    for axes, (name, curve) in zip(grid.flat, curves.items(), strict=True):
        steps, values = sample_of(len(curve), 3000), np.asarray(curve)
        axes.plot(
            steps, values[steps], marker="o" if len(curve) < 40 else "", markersize=4, linewidth=1
        )
        x_name, y_name = _CURVE_AXES.get(name, ("step", name))
        axes.set(xlabel=x_name, ylabel=y_name)
        axes.locator_params(axis="x", integer=True)
        if values.min() > 0 and values.max() > 100 * values.min():
            log_axis(axes, "y")
    figure.suptitle(title, size=11)
    return figure


@styled
def slack(margins: Array, kinds: Array, points: Array, names: Sequence[str]) -> Figure:
    """Training rows by slack: their margins, and where the drawn sample of them lies."""
    figure, (left, right) = canvas(12, 4.4, ncols=2)
    bins = np.histogram_bin_edges(margins, 40, (min(margins.min(), -0.5), max(margins.max(), 1.5)))
    handles, labels, drawn = [], [], kinds[sample_of(len(kinds), len(points))]
    inks = [colour(0), colour(1), colour(5)]
    left.hist([margins[kinds == kind] for kind in range(3)], bins, stacked=True, color=inks)
    for kind, name in enumerate(SLACK_NAMES):
        look = {"color": inks[kind], "marker": marker(kind), "s": 12 + 12 * kind, "linewidths": 0}
        handles.append(right.scatter(*points[drawn == kind].T, **look))
        labels.append(f"{name} ({np.sum(kinds == kind):,})")
    for at, style in ((0, "-"), (1, "--")):
        left.axvline(at, color=INK, linestyle=style, linewidth=1)
    left.set(xlabel="functional margin (the least over a row's problems)", ylabel="training rows")
    right.set(xlabel=names[0], ylabel=names[1])
    figure.suptitle("Training rows by slack", size=11)
    side_legend(figure, handles, labels)
    return figure


@styled
def weight_images(images: Array, names: Sequence[object]) -> Figure:
    columns = min(len(images), 5 if len(images) <= 15 else 9)
    rows, limit = -(-len(images) // columns), np.abs(images).max() or 1
    figure, grid = canvas(
        1.6 * columns + 1.5, 1.75 * rows + 0.5, nrows=rows, ncols=columns, squeeze=False
    )
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, image, name in zip(grid.flat, images, short(names, 16), strict=False):
        picture = axes.imshow(image, cmap=DIVERGING, vmin=-limit, vmax=limit)
        axes.set_title(name, size=10)
    figure.colorbar(picture, ax=grid, label="weight", shrink=0.9)
    figure.suptitle("Each class's weights: red counts for it, blue against", size=11)
    return figure


@styled
def weight_table(weights: Array, features: Sequence[object], outputs: Sequence[object]) -> Figure:
    """Features by outputs, for the features that weigh most."""
    top, limit = np.argsort(-np.abs(weights).max(axis=1))[:25], np.abs(weights).max() or 1
    figure, axes = canvas(min(4.5 + 0.4 * len(outputs), 15), 2.2 + 0.24 * max(len(top), 5))
    picture = axes.imshow(weights[top], cmap=DIVERGING, vmin=-limit, vmax=limit, aspect="auto")
    axes.set_yticks(range(len(top)), short([features[at] for at in top], 30))
    axes.set_xticks(range(len(outputs)), short(outputs), rotation=45, ha="right")
    axes.set(xlabel="in favour of class", title="Largest weights")
    figure.colorbar(picture, label="weight on the\npreprocessed feature")
    return figure


@styled
def bars(
    names: Sequence[object], values: Array, spreads: Array | None, axis: str, title: str
) -> Figure:
    """Named values, the first at the top."""
    figure, axes = canvas(8, 1.3 + 0.28 * len(names))
    axes.barh(range(len(names)), values, xerr=spreads, ecolor=INK)
    axes.set_yticks(range(len(names)), short(names, 44))
    axes.set(xlabel=axis, title=title, ylim=(len(names) - 0.4, -0.6))
    return figure
