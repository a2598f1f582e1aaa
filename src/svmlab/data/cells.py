"""What a cell's text means: missing, a number as people write it, or a category."""

import re

import numpy as np
import pandas as pd

from svmlab.arrays import Array
from svmlab.data.table import fold
from svmlab.errors import InputError
from svmlab.limits import check_class_count

MISSING = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "#N/A", "<NA>")
_MISSING = frozenset(map(fold, MISSING))
_MISSING_NUMBER = _MISSING | {"none", "-", "--", "."}

_DECORATION = "[\\s\u00a0\u202f'\u2019$€£¥%]"
_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE)
_GROUPED = {
    ".": r"[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?",
    ",": r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?",
}
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}[-/.] ?(\d{{1,2}}|{_MONTH})[-/.] ?\d{{1,4}}|\d{{1,2}}\.? {_MONTH},? \d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}}(st|nd|rd|th)?,? \d{{2,4}})([ t,].*)?"
)


def is_missing(cell: str) -> bool:
    return fold(cell) in _MISSING


def is_number(cell: str) -> bool:
    plain = re.sub(_DECORATION, "", cell).replace("\u2212", "-")
    return bool(_NUMBER.fullmatch(plain)) and not is_date(cell)


def has_unit(cell: str) -> bool:
    return bool(re.fullmatch(r"[+-]?(\d+[.,]\d+ ?|\d+ )[^\d\s]{1,5}", cell.strip()))


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(fold(cell))) and not re.fullmatch(_GROUPED[","], cell.strip())


def decimal_mark(cells: list[str]) -> str | None:
    """The decimal mark that these cells prove. `1,234` and `1.234` prove nothing."""
    numbers = [re.sub(_DECORATION, "", cell) for cell in cells if is_number(cell)]
    proofs = {
        mark: sum(
            mark in number and not re.fullmatch(_GROUPED[other], number) for number in numbers
        )
        for mark, other in (".,", ",.")
    }
    return max(proofs, key=proofs.__getitem__) if any(proofs.values()) else None


def distinct(column: pd.Series, are_classes: bool = False) -> tuple[Array, list[str]]:
    """Each row's place among the column's distinct texts, or -1 if it is missing."""
    places, values = pd.factorize(column)
    if are_classes:
        check_class_count(len(values))
    texts = [_as_text(value) for value in values.tolist()]
    missing = np.array([is_missing(text) for text in texts] + [True])
    return np.where(missing[places], -1, places) if missing[:-1].any() else places, texts


def _as_text(value: object) -> str:
    # A whole number becomes a float beside a missing cell, and must still name the same thing.
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value)) if is_whole else str(value).strip()  # type: ignore[call-overload]


def parse_numbers(column: pd.Series, decimal: str | None) -> tuple[Array, Array]:
    """The column's numbers, NaN where there is none, and which rows hold something else."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        return values, np.isinf(values)
    places, uniques = pd.factorize(column)
    texts = pd.Series([str(value) for value in uniques.tolist()], dtype=str).str.strip()
    plain = texts.str.replace(_DECORATION, "", regex=True).str.replace("\u2212", "-")
    mark = decimal or decimal_mark(texts[:2000].tolist())
    grouped = plain.str.fullmatch(_GROUPED[mark or "."])
    if mark is None and grouped.any():
        raise InputError(
            f"{texts[grouped].iloc[0]} in column {column.name} could have a decimal comma or a "
            "thousands separator; say which mark is the decimal with data.decimal"
        )
    plain = plain.where(~grouped, plain.str.replace("." if mark == "," else ",", ""))
    numbers = pd.to_numeric(plain.str.replace(mark or ".", "."), errors="coerce").to_numpy(float)
    strays = ~np.isfinite(numbers) & ~texts.str.casefold().isin(_MISSING_NUMBER).to_numpy()
    return np.append(numbers, np.nan)[places], np.append(strays, False)[places]


def numbers(column: pd.Series, decimal: str | None, remedy: str = "") -> Array:
    """The column's numbers. Anything else in it is reported with its row."""
    values, strays = parse_numbers(column, decimal)
    if strays.any():
        at = int(strays.argmax())
        raise InputError(
            f"column {column.name} holds numbers, but data row {column.index[at] + 1} has "
            f"{str(column.iloc[at])!r}; correct or empty that cell{remedy}"
        )
    return values


def category_codes(column: pd.Series, vocabulary: tuple[str, ...]) -> Array:
    """Each row's place in the vocabulary: NaN if it is missing, and -1 if it is not there."""
    places, texts = distinct(column)
    known = {word: code for code, word in enumerate(vocabulary)}
    return np.array([known.get(fold(text), -1) for text in texts] + [np.nan])[places]
