"""Lines of a file that look like rows, and are not: a header in disguise, or totals."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from svmlab.arrays import Array, Matrix, is_sparse
from svmlab.data.cells import is_number
from svmlab.data.spellings import normalize_text
from svmlab.data.table import Table
from svmlab.errors import InputError

_SUMMARY = re.compile(r"(.* |sub-?)?(totals?|sum|summe|gesamt|mean|average|avg|median):?( .*)?")


def check_totals(
    table: Table,
    X: Matrix,
    is_own_class: Array | None = None,
    is_example: Array | None = None,
    known: Collection[object] = (),
) -> None:
    """Refuse a row of totals at the top or the foot of a table.

    It takes two signs: its words, its numbers, or a class that no other row has. A word is no sign
    if another row has it, or if it is `known` as a category or a class.
    """
    if is_sparse(X) or len(table) < 4:
        return
    frame, last = table.frame, len(table) - 1
    words = {at: _summary_words(frame, at, known) for at in (last, last - 1, 0)}
    for at, own in words.items():
        # Among a few rows, a sum may be chance.
        is_alone = is_own_class is not None and bool(is_own_class[at] and (own or last >= 10))
        if not (own or is_alone) or (is_example is not None and not is_example[at]):
            continue
        suspects = [at, *filter(words.get, words)]
        if (own and is_alone) or _summarises(X[at], np.delete(X, suspects, axis=0)):
            where = ", ".join([f"data row {frame.index[at] + 1}", *map(repr, own[:1])])
            line = "the last line" if at == last else "a line"
            raise InputError(f"{line} ({where}) holds totals, not an example; remove that line")


def _summary_words(frame: pd.DataFrame, row: int, known: Collection[object]) -> list[str]:
    return [
        cell
        for at, cell in enumerate(frame.iloc[row].tolist())
        if isinstance(cell, str) and _SUMMARY.fullmatch(normalize_text(cell))
        if cell not in known and (frame.iloc[:, at] == cell).sum() == 1
    ]


def _summarises(row: Array, others: Array) -> bool:
    """Whether most of the row's numbers are the sums or the means of their columns."""
    sums, counts = np.nansum(others, axis=0), np.count_nonzero(~np.isnan(others), axis=0)
    is_summary = np.isclose(row, sums, rtol=1e-3) | np.isclose(row * counts, sums, rtol=1e-3)
    varies = ~np.isnan(row) & (others != others[0]).any(axis=0)
    return bool(varies.any() and is_summary[varies].mean() >= 0.5)


def check_classes(table: Table, labels: Array, classes: Array) -> None:
    """Refuse a class that is the label's own heading, or may be."""
    names = classes.tolist()
    if (
        table.header_is_in_doubt
        and labels[0] >= 0
        and not is_number(first := str(names[labels[0]]))
    ):
        counts = np.bincount(labels[labels >= 0])
        if counts[labels[0]] == 1 and np.median(counts[labels[labels >= 0]]) >= 5:
            raise InputError(
                f"line 1 could be a header, since no other line has the class {first!r}; "
                "say data.header=true or data.header=false"
            )
    if table.named and table.label in names:
        at = int(np.argmax(labels == names.index(table.label)))
        if table.frame.iloc[at].tolist() == table.frame.columns.tolist():
            row = table.frame.index[at] + 1
            raise InputError(f"data row {row} repeats the header; remove that line")
