"""Which column is the label, and what its classes are."""

import math

import numpy as np
import pandas as pd

from svmlab.arrays import Array
from svmlab.data.cells import as_text, count_texts, distinct, is_missing, readings
from svmlab.data.spellings import merge_notes, merge_spellings, normalize_text
from svmlab.data.table import Table, label_names
from svmlab.errors import InputError, listing
from svmlab.training.examples import check_class_count


def find_label(table: Table, columns: list[str]) -> tuple[str, str]:
    """The evident label among these columns, and why. A doubtful one is an error."""
    if table.label:
        return table.label, "the format's own"
    if table.sparse is not None or not columns:
        raise InputError("the data has no labels; give a file with features and a label")
    named = label_names(columns) if table.named else []
    if len(named) == 1:
        return named[0], "by its name"
    kinds = {name: _kind_of_classes(table.frame[name]) for name in columns}
    likely, last = [name for name in columns if kinds[name]], columns[-1]
    texts = [name for name in columns if kinds[name] == "words"]
    if table.named:  # the last column is only a habit, so it must also stand out
        is_last_of_words = last in texts and texts == likely and columns[0] not in likely
        is_evident = [last] in (likely, texts) or is_last_of_words
    else:
        is_evident = last in likely and texts != columns[:1]
    if last in likely and normalize_text(last) == "y":
        is_evident = True
    if is_evident and not named:
        return last, "the last column"
    choices = f"likely: {listing(named or likely)}" if likely else "no column looks like classes"
    raise InputError(f"the label column is not evident; name it with data.label ({choices})")


def _kind_of_classes(column: pd.Series) -> str | None:
    """`words` or `numbers` if the column could hold classes."""
    positions, cells = distinct(
        column if len(column) < 5000 else column.iloc[:: len(column) // 2500]
    )
    if len(cells) > max(4, len(positions) / 2):
        return None
    counts = {text: n for text, n in count_texts(positions, cells).items() if not is_missing(text)}
    rows, numbers = sum(counts.values()), [n for n in map(_number, counts) if math.isfinite(n)]
    if not 2 <= len(counts) <= max(3, rows / 2):
        return None
    if len(numbers) < len(counts) / 2:
        return "words"
    is_few = len(counts) <= max(10, min(100, rows**0.5))
    return "numbers" if is_few and all(number.is_integer() for number in numbers) else None


def _number(text: str) -> float:
    """Infinite for a word, so that words sort last."""
    return min(readings(text).values(), key=abs, default=math.inf)


def read_labels(
    column: pd.Series, is_declared: bool, missing: tuple[str, ...] | None
) -> tuple[Array, Array, list[str]]:
    """Each row's class or -1, the classes as typed and in their natural order, and notes."""
    positions, cells = distinct(column)
    check_class_count(len(cells))
    counts = count_texts(positions, cells)
    _check_is_not_a_measurement(column, list(counts))
    known = {text: count for text, count in counts.items() if not is_missing(text, missing)}
    if not known:
        raise InputError(f"column {column.name} holds no labels; name another with data.label")
    if missing is None:
        _check_na_is_no_class(column, counts, known)

    spellings = merge_spellings(known, is_declared)
    names = sorted(spellings, key=lambda text: (_number(text), _alphabetical(text), text))
    order = {text: at for at, name in enumerate(names) for text in spellings[name]}
    labels = np.array([order.get(as_text(cell), -1) for cell in cells] + [-1])[positions]
    classes = np.array(names)
    if pd.api.types.is_bool_dtype(column):
        classes = classes == "True"
    elif pd.api.types.is_numeric_dtype(column):
        classes = pd.to_numeric(classes)
    notes = merge_notes(spellings, column.name, "class")
    if unlabelled := np.count_nonzero(labels < 0):
        notes.append(f"left out {unlabelled:,} rows that have no label")
    return labels, classes, notes


def _alphabetical(text: str) -> str:
    return text if len(text) == 1 else normalize_text(text)


def _check_na_is_no_class(column: pd.Series, counts: dict[str, int], known: dict[str, int]) -> None:
    """Beside EU and APAC, or K and Ca, it is as likely a code as a missing label."""
    are_codes = all(text.isupper() and len(text) > 1 for text in known)
    if cell := "Na" if "Na" in counts else "NA" if are_codes and "NA" in counts else None:
        raise InputError(
            f"{cell} in column {column.name} could be a class or a missing label; "
            f"say data.missing=[] if it is a class, or data.missing=[{cell}]"
        )


def _check_is_not_a_measurement(column: pd.Series, texts: list[str]) -> None:
    numbers = [number for number in map(_number, texts) if math.isfinite(number)]
    is_numeric = len(numbers) > max(20, len(texts) / 2)
    is_fractional = is_numeric and not all(number.is_integer() for number in numbers)
    if is_fractional or len(texts) > max(20, len(column) / 2):
        raise InputError(
            f"column {column.name} has {len(texts):,} distinct values in {len(column):,} rows, so "
            "it is a continuous measurement or an identifier; name the classes with data.label"
        )
