"""Which column is the label, and what its classes are."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from svmlab.arrays import Array
from svmlab.data.cells import distinct, is_number
from svmlab.data.table import LABEL_NAMES, Table, fold
from svmlab.errors import InputError, listing


def find_label(table: Table, columns: list[str]) -> tuple[str, str]:
    """The evident label among these columns, and why. A doubtful one is an error."""
    if table.label:
        return table.label, "the format's own"
    if table.sparse is not None or not columns:
        raise InputError("the data has no labels; give a file with features and a label")
    named = [name for name in columns if table.named and fold(name) in LABEL_NAMES]
    if len(named) == 1:
        return named[0], "by its name"
    frame, last = table.frame, columns[-1]
    likely = [name for name in columns if _could_be_classes(frame[name])]
    texts = [name for name in likely if not is_number(str(frame[name].dropna().iloc[0]))]
    if table.named:  # the last column is only a habit, so it must also stand out
        is_last_of_words = last in texts and texts == likely and columns[0] not in likely
        is_evident = [last] in (likely, texts) or is_last_of_words
    else:
        is_evident = last in likely and texts != columns[:1]
    if is_evident and not named:
        return last, "the last column"
    choices = f"likely: {listing(named or likely)}" if likely else "no column looks like classes"
    raise InputError(f"the label column is not evident; name it with data.label ({choices})")


def _could_be_classes(column: pd.Series) -> bool:
    sample = column.iloc[:: 1 + len(column) // 5000].dropna()
    count = sample.nunique()
    if not 2 <= count <= max(3, len(sample) / 2):
        return False
    values = pd.to_numeric(pd.Series(sample.unique().tolist()), errors="coerce").dropna()
    if len(values) < count / 2:
        return not all(is_number(str(value)) for value in sample.unique()[:20])
    return count <= max(10, min(100, len(sample) ** 0.5)) and bool((values == values.round()).all())


def label_key(label: object) -> str:
    """What two spellings of one class share: `+1` and `1.0`, or `Yes` and `yes `.

    A single letter keeps its case, since `a` and `A` are different things to recognise.
    """
    text = re.sub(r"^\+?(-?\d+)(?:[.,]0*)?$", r"\1", str(label).strip())
    return text if len(text) == 1 else fold(text)


def read_labels(column: pd.Series) -> tuple[Array, Array, list[str]]:
    """Each row's class or -1, the classes as typed and in their natural order, and notes."""
    places, texts = distinct(column, are_classes=True)
    _check_is_not_a_measurement(column, texts)
    counts = np.bincount(places + 1, minlength=len(texts) + 1)[1:]
    spellings: dict[str, Counter[str]] = {}
    for at in np.flatnonzero(counts):
        spellings.setdefault(label_key(texts[at]), Counter())[texts[at]] += counts[at]
    if not spellings:
        raise InputError(f"column {column.name} holds no labels; name another with data.label")

    numbers = pd.to_numeric(pd.Series(list(spellings)), errors="coerce")
    keys = [key for _, key in sorted(zip(numbers.fillna(np.inf), spellings, strict=True))]
    order = {key: at for at, key in enumerate(keys)}
    labels = np.array([order.get(label_key(text), -1) for text in texts] + [-1])[places]
    classes = np.array([spellings[key].most_common(1)[0][0] for key in keys])
    if pd.api.types.is_bool_dtype(column):
        classes = classes == "True"
    elif pd.api.types.is_numeric_dtype(column):
        classes = pd.to_numeric(classes)

    notes = [
        f"read {listing(map(repr, found))} as one class"
        for found in spellings.values()
        if len(found) > 1
    ]
    if twins := [key for key in keys if key.isupper() and key.lower() in order]:
        notes.append(f"kept {listing(twins)} apart from the same letters in lower case")
    return labels, classes, notes


def _check_is_not_a_measurement(column: pd.Series, texts: list[str]) -> None:
    values = pd.Series(texts, dtype=str)
    numbers = pd.to_numeric(values.str.replace(",", "."), errors="coerce").dropna()
    is_fractional = len(numbers) > max(20, len(values) / 2) and (numbers != numbers.round()).any()
    if is_fractional or len(values) > max(20, len(column) / 2):
        raise InputError(
            f"column {column.name} has {len(values):,} distinct values in {len(column):,} rows, so "
            "it is a continuous measurement or an identifier; name the classes with data.label"
        )
