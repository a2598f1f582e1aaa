"""What each column is: a number, a category, or something that must not become a feature."""

import re
from collections import Counter
from enum import Enum

import numpy as np
import pandas as pd

from svmlab.arrays import Array
from svmlab.data.cells import (
    CURRENCIES,
    is_date,
    is_missing,
    is_missing_number,
    readings,
    text_counts,
)
from svmlab.data.encoders import TRUTH_VALUES
from svmlab.data.spellings import merge_notes, merge_spellings, normalize_text
from svmlab.data.table import Table
from svmlab.errors import InputError, listing
from svmlab.limits import MOST_CATEGORIES
from svmlab.model.schema import Category, Number

MISSING_CATEGORY = "(missing)"
FEW_VALUES = 12
"""A column with no more values than this is usable as categories, whatever they look like."""
_SAMPLE_ROWS = 5000
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid)|id[ _.-].*|__index_level_\d+__)|.*[a-z](Id|ID)"
)
_PERSON = "patient|subject|participant|speaker|user|customer|client|student|employee|member"
_PERSON_NAME = re.compile(
    rf"({_PERSON})[ _.-]?(id|no|nr|nbr|num|number|code|key|#)?|u?subj(id)?|pid|mrn"
)
_SERIAL_NAME = re.compile(
    r"((sample|serial|record|row|case|account|order|invoice|ticket)[ _.-]?(code )?)?"
    r"(no|nr|number|code|key|index|idx|row|serial)|.*[ _.-](no|nr|code|key)|unnamed.*|#"
)
_DIGITS = re.compile(r"\d+(?:[.,]\d+)*")
# With each number as #: `32kg`, `<0.5`, `(12.50)`, `EUR 12`, `5.2 ± 0.3` or `5'10"`.
_DECORATED = re.compile(r"\W*(usd|eur|gbp|chf|jpy|ca|approx)?\W*#(?!-#|:#)[^#]{0,12}(#\W?)?")


class Kind(Enum):
    NUMBER = "a number"
    CATEGORY = "a category"
    IDENTIFIER = "an identifier"
    TEXT = "free text"
    DATE = "a date"
    EMPTY = "empty"


def kind_of(table: Table, name: str, is_wanted: bool, missing: tuple[str, ...] | None) -> Kind:
    """A column's kind. One that the user asked for is a feature, whatever it looks like."""
    if name in table.nominal:
        is_identifier = not is_wanted and _ID_NAME.fullmatch(name)
        return Kind.IDENTIFIER if is_identifier else Kind.CATEGORY
    numbers, words = _sample(table, name, missing)
    count, values = len(numbers) + words.total(), len(np.unique(numbers)) + len(words)
    if not count:
        return Kind.EMPTY
    if name in table.dates or sum(n for word, n in words.items() if is_date(word)) > count / 2:
        return Kind.CATEGORY if is_wanted else Kind.DATE
    may_be_identifier = not is_wanted and bool((numbers == numbers.round()).all())
    if may_be_identifier and _is_named_as_identifier(name, values, words):
        return Kind.IDENTIFIER
    if _holds_numbers(numbers, words):
        is_serial = may_be_identifier and not words and _is_serial_number(table, name, numbers)
        return Kind.IDENTIFIER if is_serial else Kind.NUMBER
    if not is_wanted and _is_free_text(words):
        return Kind.TEXT
    is_unique = values > max(10, 0.8 * count)
    return Kind.IDENTIFIER if is_unique and not is_wanted else Kind.CATEGORY


def _sample(table: Table, name: str, missing: tuple[str, ...] | None) -> tuple[Array, Counter[str]]:
    """Some of the cells that are not missing: the numbers in order, and the counts of the rest."""
    column = table.frame[name]
    sample = _evenly(column).dropna()
    if len(column) > _SAMPLE_ROWS and len(sample) < _SAMPLE_ROWS / 10:
        sample = _evenly(column.dropna())
    if pd.api.types.is_numeric_dtype(sample):
        return sample.to_numpy(float), Counter()
    numbers, words = list[float](), Counter[str]()
    for text, count in text_counts(sample).items():
        if values := readings(text):
            numbers += [values.get(table.decimal or "", min(values.values(), key=abs))] * count
        elif not is_missing_number(text, missing):
            words[text] = count
    return np.array(numbers), words


def _evenly(column: pd.Series) -> pd.Series:
    return column.iloc[::step] if (step := 1 + len(column) // _SAMPLE_ROWS) > 1 else column


def _is_named_as_identifier(name: str, values: int, words: Counter[str]) -> bool:
    # A `subject` may also be one that is taught, but then its values are not numbered.
    is_numbered = values >= 10 and all(map(_DIGITS.search, words))
    is_person = is_numbered and _PERSON_NAME.fullmatch(normalize_text(name))
    return bool(is_person or _ID_NAME.fullmatch(name.strip()))


def _is_free_text(words: Counter[str]) -> bool:
    """Sentences, and too many different ones to be the long names of categories."""
    is_varied = len(words) > max(20, words.total() / 10)
    return is_varied and bool(np.median([len(word.split()) for word in words]) >= 5)


def _holds_numbers(numbers: Array, words: Counter[str]) -> bool:
    """Whether any words are mistakes among measurements, which decoding will then report."""
    if not words or (not numbers.size and {*map(normalize_text, words)} <= TRUTH_VALUES.keys()):
        return True
    distinct, count = np.unique(numbers), len(numbers) + words.total()
    many = max(5, 0.1 * count)
    if len(distinct) + len(words) <= FEW_VALUES:  # 2, 3, 4 and "5 or more" are grades
        return words.total() < min(many, len(numbers))
    shapes = {word: _DIGITS.sub("#", normalize_text(word)) for word in words}
    usual = dict(Counter(shapes.values()).most_common(4))  # a column has few units
    measures = {
        word
        for word, shape in shapes.items()
        if shape in usual and (_DECORATED.fullmatch(shape) or _has_one_fraction(word))
    }
    codes = [word for word in words if "#" in shapes[word] and word not in measures]
    if len(codes) >= many and (distinct == distinct.round()).all():  # tickets: 93400 and PC 99166
        return False
    is_most_values = len(distinct) + len(measures) > len(words) - len(measures)
    return is_most_values or len(numbers) > words.total()


def _has_one_fraction(word: str) -> bool:
    return bool(re.fullmatch(r"\D{0,12}\d+[.,]\d+\D{0,12}", word))


def _is_serial_number(table: Table, name: str, values: Array) -> bool:
    """Whole numbers that nearly every row has, each its own, and that count rows or say so."""
    count = len(values)
    is_filled = count >= 0.9 * len(table) / (1 + len(table) // _SAMPLE_ROWS)
    if count < 10 or not is_filled or len(np.unique(values)) < 0.9 * count:
        return False
    is_rising, span = (np.diff(values) > 0).all(), np.ptp(values) + 1
    if values.min() >= 0 and span <= len(table) * (3 if is_rising else 1.05):
        return True
    if table.named:
        return bool(_SERIAL_NAME.fullmatch(normalize_text(name)))
    return name == table.frame.columns[0] and bool(is_rising or np.median(values) >= 1e5)


def number_column(cells: pd.Series) -> Number:
    texts = {} if pd.api.types.is_numeric_dtype(cells) else text_counts(cells)
    signs = set("".join(texts)) & {"%", *CURRENCIES}
    units = sorted(signs)
    if "%" in signs:  # beside 75%, 12 has only lost its sign, but 0.3 may be 30% or 0.3%
        plain = [abs(n) for text in texts if "%" not in text for n in readings(text).values()]
        units += ["plain fractions"] * (min(filter(None, plain), default=1) < 1)
    if len(units) > 1:
        raise InputError(
            f"column {cells.name} mixes {listing(units)}; convert its cells to one unit"
        )
    return Number(cells.name, takes_percent="%" in signs, currency=min(signs - {"%"}, default=None))


def category_column(
    cells: pd.Series, is_declared: bool, missing: tuple[str, ...] | None
) -> tuple[Category, list[str]]:
    """The column's categories, and notes. Missing cells are a category of their own."""
    counts = text_counts(cells)
    if len(counts) > MOST_CATEGORIES:
        raise InputError(
            f"column {cells.name} has {len(counts):,} categories, past the limit of "
            f"{MOST_CATEGORIES:,}; leave it out with data.drop"
        )
    # `NA` may be North America or sodium. As its own category it serves either meaning.
    maybe_missing = [text for text in counts if missing is None and normalize_text(text) == "na"]
    known = {t: n for t, n in counts.items() if t in maybe_missing or not is_missing(t, missing)}
    spellings = merge_spellings(known, is_declared)
    values = sorted(spellings, key=lambda text: (text in maybe_missing, normalize_text(text), text))
    values += [MISSING_CATEGORY] * (len(known) < len(counts))
    # pandas reads `NA` and `None` as missing, so a data frame's missing cell may be either.
    if_missing = next((v for v in (MISSING_CATEGORY, "NA", "None") if v in values), None)
    notes = merge_notes(spellings, cells.name, "category")
    return Category(cells.name, tuple(values), if_missing), notes
