"""How large an input may be. Past these, it is refused before it is read whole."""

from svmlab.errors import InputError

MOST_ROWS = 50_000_000
MOST_COLUMNS = 100_000
MOST_SPARSE_COLUMNS = 20_000_000
MOST_CELLS = 1_000_000_000
LONGEST_LINE = 32_000_000
MOST_CATEGORIES = 2_000
MOST_CLASSES = 1_000
MOST_CLASSES_IN_PAIRS = 500


def check_shape(rows: int, columns: int, sparse: bool = False) -> None:
    limits = {
        "rows": (rows, MOST_ROWS),
        "columns": (columns, MOST_SPARSE_COLUMNS if sparse else MOST_COLUMNS),
        "cells": (0 if sparse else rows * columns, MOST_CELLS),
    }
    for what, (count, most) in limits.items():
        if count > most:
            raise InputError(
                f"the data has {count:,} {what}, past the limit of {most:,}; use fewer"
            )
