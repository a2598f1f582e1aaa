"""What a reader returns: cells, before any column has been given a meaning."""

from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from svmlab.arrays import Array, Matrix, is_sparse
from svmlab.errors import InputError, suggestion
from svmlab.limits import check_shape

LABEL_NAMES = frozenset(
    {"label", "labels", "class", "classes", "target", "y", "species", "outcome", "diagnosis"}
)


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about a file. None is left to be found out."""

    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    label: str | None = None
    as_text: tuple[str, ...] = ()
    """Columns, by name or position, whose cells must come back as typed."""
    expected: tuple[str, ...] = ()
    """Names that mark a row as the header."""
    chunk_rows: int | None = None


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    """Its index counts data rows from 0. Without a header, names are positions."""
    named: bool = True
    label: str | None = None
    """The label column, if the format has its own."""
    sparse: Matrix = None
    """The features of a sparse format, beside which `frame` holds only the label."""
    numbered: bool = False
    """Whether `sparse`'s columns are LIBSVM's feature numbers, which mostly start at 1."""
    nominal: frozenset[str] = frozenset()
    """Columns that the format declares to be categories."""
    decimal: str | None = None
    test: "Table | None" = None
    """The file's own test rows."""

    @staticmethod
    def of(X: Matrix, y: Array | None = None, names: Any = None, label: str = "label") -> "Table":
        """A table from a matrix of features, and labels if there are any."""
        if X.ndim != 2 or (y is not None and y.shape != X.shape[:1]):
            shapes = f"{X.shape}" if y is None else f"{X.shape} and labels {y.shape}"
            raise InputError(f"the features are {shapes}; give rows by columns, and a label a row")
        check_shape(X.shape[0], X.shape[1], is_sparse(X))
        if is_sparse(X):
            frame, sparse = pd.DataFrame(index=range(X.shape[0])), X.tocsr()
        else:
            columns = np.arange(X.shape[1]) if names is None else names
            frame, sparse = pd.DataFrame(X, columns=list(map(str, columns)), copy=False), None
        if y is not None:
            frame[label] = y
        return Table(frame, names is not None, None if y is None else label, sparse)

    def __len__(self) -> int:
        return len(self.frame)

    def column(self, wanted: object, key: str) -> str:
        """The column with this name, in any letter case, or at this position."""
        names = list(self.frame.columns)
        if (name := find_column(wanted, names)) is None:
            known = suggestion(wanted, names) if self.named else f"use 0 to {len(names) - 1}"
            raise InputError(f"{key}={wanted} is not a column; {known}")
        return name


def fold(text: object) -> str:
    """Text as it is compared: without padding, letter case, Unicode variants or a full stop."""
    return " ".join(normalize("NFKC", str(text)).split()).casefold().removesuffix(".")


def find_column(wanted: object, names: list[str]) -> str | None:
    if isinstance(wanted, str):
        if wanted in names:
            return wanted
        if match := next((name for name in names if fold(name) == fold(wanted)), None):
            return match
    if str(wanted).removeprefix("-").isdecimal() and -len(names) <= int(str(wanted)) < len(names):
        return names[int(str(wanted))]
    return None
