"""Command-line overrides, in Hydra's grammar but for the user's own text, which needs no quotes."""

import csv
import re
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from svmlab.errors import InputError, redact

Overrides = dict[str, Any]
MOST_JOBS = 10_000

_FILES = {"data.path", "data.test_path"}
_NAMES = {"data.label", "data.group", "data.name", "data.sheet"}
_WHOLE_TEXT = {
    "data.separator",
    "data.decimal",
    "tracking.uri",
    "tracking.experiment",
    "tracking.run_name",
}
_LISTS = {"data.features", "data.drop", "data.classes", "data.categorical"}


def parse(words: Iterable[str]) -> Overrides:
    """The overrides of one run."""
    axes = parse_axes(words, sweep=False)
    return {key: values[0] for key, values in axes.items()}


def parse_axes(words: Iterable[str], sweep: bool = True) -> dict[str, list[Any]]:
    """Each key's values. Only in a sweep may there be several."""
    axes = {}
    for word in words:
        key, equals, text = word.partition("=")
        if not equals or not key.lstrip("+"):
            raise InputError(f"{redact(word)} is not a setting; write KEY=VALUE, as in data=iris")
        key = key.lstrip("+")
        axes[key] = _values(key, text, sweep)
        if len(axes[key]) > 1 and not sweep:
            raise InputError(
                f"{word} has several values; add -m to sweep, or write a list as [a,b]"
            )
    return axes


def combinations(axes: dict[str, list[Any]]) -> list[Overrides]:
    count = 1
    for values in axes.values():
        count *= len(values)
    if not 0 < count <= MOST_JOBS:
        raise InputError(f"the sweep has {count:,} jobs; make it between 1 and {MOST_JOBS:,}")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _values(key: str, text: str, sweep: bool) -> list[Any]:
    if text == "null":
        return [None]
    if key in _LISTS:
        lists = re.findall(r"\[(.*?)\](?:,|$)", text) if sweep else []
        return [_items(inner) for inner in lists or [text.removeprefix("[").removesuffix("]")]]
    if key in _WHOLE_TEXT:
        return [
            _unquoted(text).replace("\\t", "\t") if key == "data.separator" else _unquoted(text)
        ]
    if key in _FILES | _NAMES:
        is_one = not sweep or (key in _FILES and Path(text).is_file())
        return [_unquoted(text)] if is_one else _items(text)
    if key == "class_weight" and text.startswith("{") and text.count("{") == 1:
        entries = (entry.rpartition(":") for entry in text.strip("{}").split(","))
        return [
            {_unquoted(name.strip()): _values("C", value, False)[0] for name, _, value in entries}
        ]
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
        if not override.is_sweep_override():
            return [override.value()]
        values = [
            value for _, value in zip(range(MOST_JOBS + 1), override.sweep_iterator(), strict=False)
        ]
    except HydraException as error:
        raise InputError(
            f"{key}={redact(text)} cannot be read; put quotes round the value"
        ) from error
    return [getattr(value, "text", value) for value in values]


def _items(text: str) -> list[str]:
    quote = "'" if text.lstrip().startswith("'") or ",'" in text else '"'
    cells = next(csv.reader([text], skipinitialspace=True, quotechar=quote), [])
    return [cell.strip() for cell in cells]


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if is_quoted else text
