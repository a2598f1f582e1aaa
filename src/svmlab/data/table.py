"""What a reader returns: cells, before any column has been given a meaning."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from svmlab.arrays import Array, Matrix, is_sparse
from svmlab.data.spellings import normalize_text
from svmlab.errors import InputError, suggestion
from svmlab.limits import MOST_CELLS, MOST_ROWS, check_shape
from svmlab.model.schema import Schema

LABEL_NAMES = frozenset(
    {"label", "labels", "class", "classes", "target", "y", "species", "outcome", "diagnosis"}
    | {"@@class@@"}  # Weka's text filters write this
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
    missing: tuple[str, ...] | None = None
    trained: Schema = field(default_factory=Schema)
    """What training made of its own file, if this file is to be read in the same way."""
    chunk_rows: int | None = None

    def most_lines(self, width: int = 1) -> float:
        """The limit on a text file's rows. There is none if it is read in chunks."""
        return math.inf if self.chunk_rows else min(MOST_ROWS, MOST_CELLS // width)

    def as_in(self, schema: Schema) -> "ReadOptions":
        """These options, for rows that are to be decoded by this schema."""
        as_text = (*self.as_text, *schema.categories)
        return replace(
            self, label=schema.label, as_text=as_text, missing=schema.missing, trained=schema
        )


@dataclass(frozen=True)
class Table:
    """Cells as a source gives them, before any column has a meaning.

    Parameters
    ----------
    frame : DataFrame
        The cells. The other fields, each explained where it is declared, hold what a file's format
        says about them. For arrays, use `Table.of`.

    Examples
    --------
    >>> import numpy as np
    >>> table = Table.of(np.array([[1.0, 2.0]]), np.array(["a"]), names=["x", "z"])
    >>> list(table.frame.columns), table.label
    (['x', 'z', 'label'], 'label')
    """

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
    dates: frozenset[str] = frozenset()
    """Columns that the format declares to be dates."""
    other_targets: frozenset[str] = frozenset()
    """Columns that the source offers as labels, and that would give the answer away as features."""
    decimal: str | None = None
    """The decimal mark, if the user said it or the file proves it."""
    usual_decimal: str = "."
    """The mark that files of this kind mostly have."""
    header_is_in_doubt: bool = False
    """Whether the first line was taken for a row only because it looks like one."""
    weights: Array | None = None
    test: "Table | None" = None
    """The file's own test rows."""
    notes: tuple[str, ...] = ()
    """What the reader chose or skipped."""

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
            if self.sparse is not None:
                known = f"a sparse file has only features and a label, so leave {key} out"
            raise InputError(f"{key}={wanted} is not a column; {known}")
        return name


def label_names(names: Iterable[str]) -> list[str]:
    """Those that are named like a label. Beside an `x`, a `y` is more likely a coordinate."""
    texts = {name: normalize_text(name) for name in names}
    known = LABEL_NAMES - {"y"} if "x" in texts.values() else LABEL_NAMES
    return [name for name, text in texts.items() if text in known]


def find_column(wanted: object, names: list[str]) -> str | None:
    if isinstance(wanted, str):
        if wanted in names:
            return wanted
        text = normalize_text(wanted)
        if match := next((name for name in names if normalize_text(name) == text), None):
            return match
    if str(wanted).removeprefix("-").isdecimal() and -len(names) <= int(str(wanted)) < len(names):
        return names[int(str(wanted))]
    return None
