"""Scores across many settings."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from svmlab.arrays import Array
from svmlab.plots.style import INK, canvas, colour, log_axis, marker, short, side_legend, styled


@styled
def heat_map(
    scores: Array,
    axes_values: Mapping[str, Sequence[object]],
    measure: str,
    title: str,
    best: tuple[int, int] | None = None,
    untried: Array | None = None,
) -> Figure:
    """Scores by the first axis (rows) and the second (columns), with the best boxed.

    The `untried` cells are dotted, which tells them from those that were tried and gave no score.
    """
    (row_name, rows), (column_name, columns) = axes_values.items()
    figure, axes = canvas(3.2 + 0.62 * max(len(columns), 4), 1.9 + 0.4 * len(rows))
    # Hopeless corners would flatten the differences that matter.
    low, high = np.nanquantile(scores, 0.25), np.nanmax(scores)
    low = low if low < high else min(np.nanmin(scores), high - 0.01)
    picture = axes.imshow(
        scores, cmap="cividis", vmin=low, vmax=high, origin="lower", aspect="auto"
    )
    for row, column in np.argwhere(np.isfinite(scores)) if scores.size <= 400 else ():
        ink = INK if scores[row, column] > (low + high) / 2 else "white"
        text = f"{scores[row, column]:.3f}"
        axes.text(column, row, text, ha="center", va="center", size=8, color=ink)
    if untried is not None and untried.any():
        axes.plot(*np.nonzero(untried)[::-1], ".", color="#999999", label="not tried")
        figure.legend(loc="outside lower right", fontsize=9, frameon=False)
    row, column = best or np.unravel_index(np.nanargmax(scores), scores.shape)
    axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, ec=colour(5), lw=2.5))
    axes.set_xticks(range(len(columns)), _ticks(columns), rotation=45, ha="right")
    axes.set_yticks(range(len(rows)), _ticks(rows))
    axes.set(xlabel=column_name, ylabel=row_name, title=title)
    figure.colorbar(picture, label=measure, extend="min")
    return figure


@styled
def curves(
    series: Mapping[str, tuple[Array, Array, Array]], axis: str, measure: str, title: str
) -> Figure:
    """For each series: values of a numeric setting, their scores, and the scores' spread."""
    figure, axes = canvas(7.5, 4.5)
    handles = [
        axes.errorbar(x, mean, np.nan_to_num(spread), marker=marker(at), capsize=3)
        for at, (x, mean, spread) in enumerate(series.values())
    ]
    values = np.concatenate([x for x, _, _ in series.values()])
    if values.min() > 0 and values.max() >= 50 * values.min():
        log_axis(axes, "x")
    axes.set(xlabel=axis, ylabel=measure, title=title)
    if len(series) > 1:
        side_legend(figure, handles, short(series, 40))
    return figure


@styled
def ranking(
    names: Sequence[object], scores: Array, spreads: Array, measure: str, title: str
) -> Figure:
    """Dots and not bars, since the differences are small beside the scores."""
    figure, axes = canvas(8.5, 1.4 + 0.3 * len(names))
    axes.errorbar(scores, range(len(names)), xerr=np.nan_to_num(spreads), fmt="o", capsize=3)
    axes.set_yticks(range(len(names)), short(names, 60))
    axes.set(xlabel=measure, title=title, ylim=(len(names) - 0.4, -0.6))
    axes.grid(axis="y", color="#E5E5E5")
    return figure


@styled
def speed_ups(names: Sequence[str], ratios: Array, targets: Array, title: str) -> Figure:
    figure, axes = canvas(9, 1.4 + 0.24 * len(names))
    inks = [
        colour(0 if ratio >= target else 5) for ratio, target in zip(ratios, targets, strict=True)
    ]
    axes.bar_label(axes.barh(range(len(names)), ratios, color=inks), fmt="%.1fx", padding=3, size=8)
    axes.plot(targets, range(len(names)), "|", color=INK, markersize=12, label="target")
    axes.set_yticks(range(len(names)), names, size=9)
    log_axis(axes, "x")
    axes.set(xlabel="times as fast as the fastest peer", title=title, ylim=(len(names) - 0.4, -0.6))
    axes.set_xlim(min(0.5, ratios.min() / 1.5), 1.6 * max(ratios.max(), targets.max()))
    axes.legend(loc="lower right")
    return figure


def _ticks(values: Sequence[object]) -> list[str]:
    return short(f"{value:.4g}" if isinstance(value, float) else value for value in values)
