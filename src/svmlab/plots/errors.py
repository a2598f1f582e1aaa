"""How often, and how surely, a model is right."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from svmlab.arrays import Array
from svmlab.plots.style import INK, SEQUENTIAL, canvas, colour, short, side_legend, styled

_MOST_NAMED = 60


@styled
def confusion(counts: Array, classes: Sequence[object], title: str) -> Figure:
    """Drawn without axes or automatic layout, which are slow: every run of a sweep has one."""
    count, names = len(counts), short(classes)
    side, size = min(2.4 + 0.25 * count, 11), 10 if count <= 12 else 8
    words = 0.008 * size * max(map(len, names)) if count <= _MOST_NAMED else 0.3
    is_slanted = words > side / count
    left, bottom = 0.55 + words, 0.6 + words * 0.7 * is_slanted
    figure = Figure((left + side + 0.3, bottom + side + 0.45))
    width, height = figure.get_size_inches()
    cells = Affine2D().scale(side / count, -side / count).translate(left, bottom + side)
    text = partial(figure.text, transform=cells + figure.dpi_scale_trans, size=size)
    fractions = counts / counts.sum(axis=1, keepdims=True).clip(1)
    corners = np.stack(np.meshgrid(*[np.arange(count + 1.0)] * 2), axis=-1)
    blues = colormaps[SEQUENTIAL](0.03 + 0.87 * np.sqrt(fractions.ravel()))
    mesh = QuadMesh(corners, facecolors=blues, antialiased=False, linewidths=0)
    mesh.set_transform(cells + figure.dpi_scale_trans)
    figure.add_artist(mesh)

    padding = 0.06 * count / side
    slant = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        if is_slanted
        else {"ha": "center"}
    )
    for at in range(0, count, 1 + (count - 1) // _MOST_NAMED):
        text(-padding, at + 0.5, names[at], ha="right", va="center")
        text(at + 0.5, count + padding, names[at], va="top", **slant)
    for row, column in np.argwhere(counts) if count <= 40 else ():
        ink = "white" if fractions[row, column] > 0.45 else INK
        text(column + 0.5, row + 0.5, str(counts[row, column]), ha="center", va="center", color=ink)
    across, up = (left + side / 2) / width, (bottom + side / 2) / height
    figure.text(across, 0.1 / height, "predicted class", ha="center")
    figure.text(0.1 / width, up, "true class", va="center", rotation=90)
    figure.text(0.5, 1 - 0.3 / height, title, ha="center", size=11)
    return figure


@styled
def reliability(confidence: Array, accuracy: Array, title: str) -> Figure:
    figure, axes = canvas(5.2, 5)
    axes.plot([0, 1], [0, 1], ":", color=INK, label="perfectly calibrated")
    axes.plot(confidence, accuracy, "o-", label="this model")
    axes.set(xlabel="probability given to the predicted class", ylabel="share that was right")
    axes.set(title=title, aspect="equal")
    axes.legend()
    return figure


@styled
def roc(curves: dict[str, tuple[Array, Array, float]], title: str) -> Figure:
    """One curve for each class. Of many, the weakest are named and the rest are grey."""
    figure, axes = canvas(7.4, 5)
    named = sorted(curves, key=lambda name: curves[name][2])[:8]
    handles, labels = list[object](), list[str]()
    for name, (false, true, area) in curves.items():
        if name in named:
            handles += axes.plot(false, true, color=colour(len(handles)), zorder=3)
            labels.append(f"{short([name])[0]} (area {area:.3f})")
        else:
            rest = axes.plot(false, true, color="#CCCCCC", linewidth=0.8)
    if len(curves) > len(named):
        handles, labels = handles + rest, [*labels, f"{len(curves) - len(named)} better classes"]
    axes.plot([0, 1], [0, 1], ":", color=INK)
    axes.set(xlabel="false positive rate", ylabel="true positive rate", title=title, aspect="equal")
    side_legend(figure, handles, labels)
    return figure


@styled
def misclassified(images: Array, true: Sequence[object], predicted: Sequence[object]) -> Figure:
    columns = min(len(images), 8)
    rows = -(-len(images) // columns)
    figure = Figure((max(4, 1.05 * columns), 0.55 + 1.25 * rows))
    figure.subplots_adjust(0.02, 0.03, 0.98, 1 - 0.7 / figure.get_figheight(), 0.15, 0.35)
    for at, (image, was, said) in enumerate(
        zip(images, short(true, 7), short(predicted, 7), strict=True)
    ):
        axes = figure.add_subplot(rows, columns, at + 1)
        axes.imshow(image, cmap="gray_r")
        axes.set_axis_off()
        axes.text(0.5, 1.05, f"{was} → {said}", ha="center", size=9, transform=axes.transAxes)
    figure.suptitle("Misclassified test rows: true → predicted", size=11)
    return figure
