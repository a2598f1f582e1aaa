"""The questions that a DAG or a tree asks, drawn as a graph."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure

from svmlab.arrays import Array
from svmlab.plots.style import INK, canvas, colour, short, styled

Group = tuple[int, ...]
"""The classes that are still possible."""


@styled
def dag(code: Array, order: Array, classes: Sequence[object]) -> Figure:
    names = short(classes, 12)
    pairs = list(zip(code.argmax(axis=0)[order], code.argmin(axis=0)[order], strict=True))

    def ask(alive: Group) -> tuple[str, list[Group]]:
        first, second = next(pair for pair in pairs if set(pair) <= set(alive))
        survivors = [tuple(c for c in alive if c != loser) for loser in (second, first)]
        return f"{names[first]} or {names[second]}?", survivors

    return _graph(names, ask, "The DAG: each question eliminates one class", is_tree=False)


@styled
def tree(code: Array, classes: Sequence[object]) -> Figure:
    names = short(classes, 12)
    splits = {tuple(np.flatnonzero(column).tolist()): column for column in code.T}

    def ask(alive: Group) -> tuple[str, list[Group]]:
        sides = [tuple(np.flatnonzero(splits[alive] == sign).tolist()) for sign in (1, -1)]
        words = [" ".join(names[c] for c in side) for side in sides]
        return " | ".join(words) if len(classes) <= 10 and len("".join(words)) < 40 else "", sides

    return _graph(names, ask, "The tree: the most distant groups part first", is_tree=True)


def _graph(
    names: list[str], ask: Callable[[Group], tuple[str, list[Group]]], title: str, is_tree: bool
) -> Figure:
    nodes: dict[Group, tuple[str, list[Group]]] = {}
    positions: dict[Group, tuple[float, int]] = {}

    def visit(alive: Group, depth: int) -> None:
        if alive in nodes:
            return
        nodes[alive] = ask(alive) if len(alive) > 1 else (names[alive[0]], [])
        for child in nodes[alive][1]:
            visit(child, depth + 1)
        below = [positions[child][0] for child in nodes[alive][1]]
        leaves_so_far = sum(len(group) == 1 for group in positions)
        positions[alive] = (float(np.mean(below)) if below else leaves_so_far, depth)

    visit(tuple(range(len(names))), 0)
    depths = 1 + max(depth for _, depth in positions.values())
    widest = len(names)
    for depth in range(0 if is_tree else depths):  # a DAG's nodes share children, so space evenly
        level = sorted(group for group, position in positions.items() if position[1] == depth)
        positions |= {group: (at - (len(level) - 1) / 2, depth) for at, group in enumerate(level)}
        widest = max(widest, len(level))

    longest = max(len(text) for group, (text, _) in nodes.items() if not is_tree or len(group) == 1)
    figure, axes = canvas(min(max(6, widest * (0.3 + 0.08 * longest)), 24), 1 + 0.6 * depths)
    for alive, (text, children) in nodes.items():
        for child in children:
            axes.plot(
                *zip(positions[alive], positions[child], strict=True), color="#999999", linewidth=1
            )
        edge = {"ec": INK, "lw": 0.7} if children else {"ec": colour(alive[0]), "lw": 2}
        box = {"boxstyle": "round", "fc": "white", **edge}
        axes.text(*positions[alive], text, ha="center", va="center", size=9, bbox=box)
    axes.margins(0.6 / widest, 0.08)
    axes.invert_yaxis()
    axes.set_axis_off()
    axes.set_title(title)
    return figure
