"""Where the table starts in a text file or a sheet, and whether it has a header."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from svmlab.data.cells import is_date, is_missing, is_number
from svmlab.data.table import LABEL_NAMES, ReadOptions, fold
from svmlab.errors import InputError
from svmlab.limits import check_shape


@dataclass(frozen=True)
class Layout:
    first_row: int
    """The first row of data."""
    names: list[str]
    named: bool


def find_layout(grid: list[list[str]], options: ReadOptions) -> Layout:
    filled = {at: row for at, row in enumerate(grid) if any(cell.strip() for cell in row)}
    if not filled:
        raise InputError("it is empty; give a file with one row for each example")
    widths = Counter(len(row) for row in reversed(filled.values()))
    width = widths.most_common(1)[0][0]
    check_shape(0, width)
    while len(filled) > 1 and _is_title(filled[min(filled)], list(filled.values())[1:], options):
        del filled[min(filled)]

    top, (first, *body) = min(filled), filled.values()
    if not (_is_header(first, body, options) if options.header is None else options.header):
        return Layout(top, [str(at) for at in range(width)], named=False)
    names = [cell.strip() for cell in first]
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) == width - 1 and all(row[-1].strip() for row in body):
        names.insert(0, "")  # R leaves the row names without a heading
    names += [""] * (width - len(names))
    names = [name or f"unnamed_{at}" for at, name in enumerate(names)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two columns are named {repeated[0]}; rename one of them")
    return Layout(top + 1, names, named=True)


def _is_title(row: list[str], below: list[list[str]], options: ReadOptions) -> bool:
    """A title is words that fill much less of the width than the rows below, or a comment."""
    words = [cell for cell in row if cell.strip()]
    usual = np.median([sum(bool(cell.strip()) for cell in other) for other in below])
    if len(words) >= usual or is_number(words[0]):
        return False
    if sum(fold(word) in map(fold, options.expected) for word in words[:5]) > 1:
        return False
    is_short = len(row) < np.median([len(other) for other in below]) - 1
    return is_short or 2 * len(words) <= usual or words[0].startswith(("#", "sep="))


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_header(first: list[str], body: list[list[str]], options: ReadOptions) -> bool:
    cells = {fold(cell) for cell in first if not is_number(cell)}
    if cells & {fold(name) for name in (*options.expected, options.label or "?") if name != "?"}:
        return True
    words_over_numbers, numbers_over_numbers = list[str](), list[str]()
    new_words = recurring = 0
    for at, cell in enumerate(first[:200]):
        known = [row[at] for row in body[:100] if at < len(row) and not is_missing(row[at])]
        if is_missing(cell) or not known:
            continue
        if sum(map(_is_value, known)) > len(known) / 2:
            (numbers_over_numbers if _is_value(cell) else words_over_numbers).append(cell)
        elif len(values := set(map(fold, known))) <= len(known) / 2:
            recurring += fold(cell) in values
            new_words += fold(cell) not in values
    if _count_upwards(numbers_over_numbers, strictly=not (new_words or words_over_numbers)):
        return not recurring
    if len(words_over_numbers) >= max(1, len(numbers_over_numbers)) or (
        cells & LABEL_NAMES and not recurring
    ):
        return True
    if words_over_numbers:
        raise InputError(
            f"the first row has {words_over_numbers[0]!r} among numbers; correct that cell, "
            "or say data.header=true if the row is a header"
        )
    return not numbers_over_numbers and new_words > recurring


def _count_upwards(cells: list[str], strictly: bool) -> bool:
    """Whether numeric headings are 0, 1, 2 ..., or evenly rising like years or wavelengths."""
    try:
        values = np.array(cells, float)
    except ValueError:
        return False
    if len(values) < 3:
        return False
    steps = np.diff(values)
    if strictly:
        return bool(values[0] == 0 and (steps == 1).all())
    return bool(steps.min() > 0 and steps.max() < 1.5 * steps.min())
