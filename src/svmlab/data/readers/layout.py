"""Where the table starts in a text file or a sheet, and whether it has a header."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from svmlab.data.cells import is_date, is_missing_number, is_number, readings
from svmlab.data.spellings import normalize_text
from svmlab.data.table import LABEL_NAMES, ReadOptions, Table
from svmlab.errors import InputError
from svmlab.limits import check_shape
from svmlab.model.schema import Schema


@dataclass(frozen=True)
class Layout:
    first_row: int
    """The first row of data."""
    names: list[str]
    named: bool
    is_in_doubt: bool
    notes: tuple[str, ...]

    def table(self, frame: pd.DataFrame, notes: Sequence[str] = (), **facts: Any) -> Table:
        facts |= {"header_is_in_doubt": self.is_in_doubt, "notes": (*notes, *self.notes)}
        return Table(frame, self.named, **facts)


def find_layout(
    grid: list[list[str]], options: ReadOptions, lines: Sequence[int], may_name_rows: bool = False
) -> Layout:
    """`lines` are the numbers by which a message names the grid's rows."""
    filled = {at: row for at, row in enumerate(grid) if any(cell.strip() for cell in row)}
    if not filled:
        raise InputError("it is empty; give a file with one row for each example")
    widths = Counter(len(row) for row in reversed(filled.values()))
    width, notes = widths.most_common(1)[0][0], []
    check_shape(0, width)
    while len(filled) > 1 and _is_title(filled[min(filled)], list(filled.values())[1:], options):
        text = " ".join(" ".join(filled.pop(at := min(filled))).split())
        notes.append(f"skipped line {lines[at]} as a title: {text[:40]!r}")

    (top, *rest), (first, *body) = filled, filled.values()
    if first[0] == "#" and len(first) == width + 1:  # as NumPy's savetxt writes a header
        first = first[1:]
    if not (_is_header(first, body, options) if options.header is None else options.header):
        if is_in_doubt := options.header is None:
            notes.append("read the first line as a row; data.header=true makes it the header")
        return Layout(top, [str(at) for at in range(width)], False, is_in_doubt, tuple(notes))
    if len(body) > 2 and _is_second_header(body[0], body[1:], options):
        raise InputError(
            f"line {lines[rest[0]]} is a second header, with {' '.join(body[0][:4])!r} above "
            "numbers; keep only one line of names above the rows"
        )
    names = [cell.strip() for cell in first]
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) == width - 1 and all(row[-1].strip() for row in body) and body:
        if not may_name_rows:
            raise InputError(
                f"line {lines[rest[0]]} has {width} cells where the header has {width - 1}; "
                "name every column, and put quotes round a cell that holds a comma"
            )
        names.insert(0, "")  # R leaves the row names without a heading
    names += [""] * (width - len(names))
    names = [name or f"unnamed_{at}" for at, name in enumerate(names)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two columns are named {repeated[0]}; rename one of them")
    return Layout(top + 1, names, True, False, tuple(notes))


def _is_title(row: list[str], below: list[list[str]], options: ReadOptions) -> bool:
    """A title is words that fill much less of the width than the rows below, or a comment."""
    if _is_comment(row) and not holds_names(row, options.trained):
        fits = len(below[-1]) in (len(row), len(row) - (row[0] == "#"))  # so it may be the header
        if not fits or _is_comment(below[0]) or _is_second_header(below[0], below[1:], options):
            return True
    words = [cell for cell in row if cell.strip()]
    usual = np.median([sum(bool(cell.strip()) for cell in other) for other in below])
    if len(words) >= usual or is_number(words[0]) or holds_names(row, options.trained):
        return False
    is_short = len(row) < np.median([len(other) for other in below]) - 1
    return is_short or 2 * len(words) <= usual or words[0].startswith(("#", "sep="))


def _is_comment(row: list[str]) -> bool:
    return row[0].split()[:1] == ["#"]


def holds_names(row: list[str], schema: Schema) -> bool:
    """Whether the row has most of the names that training saw, which may be numbers."""
    names = set(map(normalize_text, schema.names if schema.named else ()))
    return len(names.intersection(map(normalize_text, row))) > max(1, len(names) / 2)


def _is_second_header(row: list[str], below: list[list[str]], options: ReadOptions) -> bool:
    """Units or types under the names: a word above each column of numbers."""
    above_numbers = [
        cell
        for cell, *others in zip(row[:200], *below[1:20], strict=False)
        if len(set(others)) > 2 and all(map(is_number, others))
    ]
    return len(above_numbers) > 1 and not any(
        any(map(str.isdigit, cell[:1]))
        or is_number(cell)
        or is_missing_number(cell, options.missing)
        for cell in above_numbers
    )


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_header(first: list[str], body: list[list[str]], options: ReadOptions) -> bool:
    trained, words = options.trained, {normalize_text(c) for c in first if not is_number(c)}
    names = [*(trained.names if trained.named else ()), *filter(None, [options.label])]
    categories = {normalize_text(v) for values in trained.categories.values() for v in values}
    if holds_names(first, trained) or (words - categories).intersection(map(normalize_text, names)):
        return True
    words_over_numbers, numbers_over_numbers = list[str](), list[str]()
    new_words, recurring = 0, len(words & categories)
    for at, cell in enumerate(first):
        if 200 <= at < len(first) - 1:  # of a wide table, the last column is the one to see
            continue
        cells = [row[at] for row in body[:100] if at < len(row)]
        known = [other for other in cells if not is_missing_number(other, options.missing)]
        if is_missing_number(cell, options.missing) or not known:
            continue
        if sum(map(_is_value, known)) > len(known) / 2:
            (numbers_over_numbers if _is_value(cell) else words_over_numbers).append(cell)
        elif len(values := set(map(normalize_text, known))) <= len(known) / 2:
            recurring += normalize_text(cell) in values
            new_words += normalize_text(cell) not in values
    if _are_evenly_spaced(numbers_over_numbers, strictly=not (new_words or words_over_numbers)):
        return not recurring
    if len(words_over_numbers) >= max(1, len(numbers_over_numbers)) or (
        words & LABEL_NAMES and not (recurring and numbers_over_numbers)
    ):
        return True
    if words_over_numbers:
        raise InputError(
            f"the first row has {words_over_numbers[0]!r} among numbers; correct that cell, "
            "or say data.header=true if the row is a header"
        )
    # After training without a header, new words are more likely new categories than names.
    return trained.named and not numbers_over_numbers and new_words > recurring


def _are_evenly_spaced(cells: list[str], strictly: bool) -> bool:
    """Whether numeric headings are 0, 1, 2 ..., or rise or fall like years or wavelengths."""
    values = np.array([min(readings(cell).values(), default=np.nan) for cell in cells[:200]])
    if len(values) < 3:
        return False
    steps = np.diff(values) * np.sign(values[1] - values[0])
    if strictly:
        return bool((values == np.arange(len(values))).all())
    return bool(steps.min() > 0 and steps.max() < 1.5 * steps.min())
