"""Weka's ARFF format, dense or sparse, as its specification gives it.

liac-arff rounds `integer` attributes, hangs on some comments, and knows neither dates nor row
weights. SciPy's reader knows no sparse rows. So the few rules of the grammar are here.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from svmlab.data.readers.streams import check_length, open_text
from svmlab.data.table import ReadOptions, Table, find_column, label_names
from svmlab.errors import InputError, listing
from svmlab.limits import check_shape

# Commas, like spaces and tabs, only part the tokens. A lone quote is one that is never closed.
_TOKEN = re.compile(r"""%.*|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[{}'"]|[^\s,{}'"%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = {"numeric": "numeric", "real": "numeric", "integer": "numeric"}
_KINDS |= {"string": "string", "date": "date", "{": "nominal"}

Cell = float | str | None


class _Attribute(NamedTuple):
    name: str
    kind: str
    values: dict[str, None]
    """Of a nominal attribute, in order."""

    @property
    def zero(self) -> Cell:
        """What a sparse row means by leaving this attribute out."""
        return 0.0 if self.kind == "numeric" else next(iter(self.values), None)

    def cell(self, token: str) -> Cell:
        if token == "?":
            return None
        text = _unquoted(token)
        if self.kind == "nominal" and text not in self.values:
            raise ValueError(f"{text!r} is not a declared value of {self.name}")
        return float(text) if self.kind == "numeric" else text


def looks_like_arff(sample: list[str]) -> bool:
    return any(line.lstrip().lower().startswith("@relation") for line in sample)


def read_arff(path: Path, options: ReadOptions) -> Iterator[Table]:
    check_length(path, options.encoding, options.most_lines())
    attributes, rows, weights = list[_Attribute](), list[dict[int, Cell]](), list[float]()
    is_data = is_sparse = False
    with open_text(path, options.encoding) as stream:
        for number, line in enumerate(stream, 1):
            try:
                if not (tokens := _tokens(line)):
                    continue
                if is_data:
                    is_sparse |= tokens[0] == "{"
                    weights.append(_pop_weight(tokens))
                    rows.append(_row(tokens, attributes))
                elif (keyword := tokens[0].lower()) == "@attribute":
                    attributes.append(_attribute(tokens[1:]))
                elif not (is_data := keyword == "@data") and keyword != "@relation":
                    raise ValueError(f"{tokens[0][:40]!r} is not @relation, @attribute or @data")
            except ValueError as error:
                raise InputError(f"line {number} is not valid ARFF: {error}; correct it") from error
    table = _table(attributes, rows, is_sparse, options)
    if set(weights) - {1}:
        table = replace(table, weights=np.array(weights), notes=("rows have the file's weights",))
    yield table


def _tokens(line: str) -> list[str]:
    tokens = _TOKEN.findall(line)
    if tokens and tokens[-1].startswith("%"):
        tokens.pop()
    if "'" in tokens or '"' in tokens:
        raise ValueError("a quote is not closed")
    return tokens


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _attribute(tokens: list[str]) -> _Attribute:
    """What follows the type, such as a range or a date's format, changes no value."""
    if len(tokens) < 2 or not (kind := _KINDS.get(tokens[1].lower().partition("[")[0])):
        raise ValueError("an attribute takes a name, and numeric, string, date or {values}")
    if kind == "nominal" and tokens[-1] != "}":
        raise ValueError("the values do not end in }")
    values = map(_unquoted, tokens[2:-1] if kind == "nominal" else ())
    return _Attribute(_unquoted(tokens[0]), kind, dict.fromkeys(values))


def _pop_weight(tokens: list[str]) -> float:
    if len(tokens) <= 3 or tokens[-3::2] != ["{", "}"]:
        return 1.0
    if not 0 <= (weight := float(tokens[-2])) < np.inf:
        raise ValueError("a row's weight must be 0 or more")
    del tokens[-3:]
    return weight


def _row(tokens: list[str], attributes: list[_Attribute]) -> dict[int, Cell]:
    pairs: Iterable[tuple[int, str]] = enumerate(tokens)
    if tokens[0] == "{":
        columns = list(map(int, tokens[1:-1:2]))
        if (
            len(tokens) % 2
            or tokens[-1] != "}"
            or not all(0 <= c < len(attributes) for c in columns)
        ):
            raise ValueError(f"a sparse row is {{position value, ...}}, below {len(attributes)}")
        pairs = zip(columns, tokens[2:-1:2], strict=True)
    elif len(tokens) != len(attributes):
        raise ValueError(f"it has {len(tokens)} values for {len(attributes)} attributes")
    return {at: attributes[at].cell(token) for at, token in pairs}


def _table(
    attributes: list[_Attribute], rows: list[dict[int, Cell]], is_sparse: bool, options: ReadOptions
) -> Table:
    names = [attribute.name for attribute in attributes]
    if not names or len(set(names)) < len(names):
        raise InputError("it is not valid ARFF; declare each attribute once, before @data")
    nominal, dates = (
        frozenset(a.name for a in attributes if a.kind == k) for k in ("nominal", "date")
    )
    label = _label(names, nominal, options)
    features = [at for at, name in enumerate(names) if name != label]
    if is_sparse and all(attributes[at].kind == "numeric" for at in features):
        starts, y = np.cumsum([0, *(len(row) for row in rows)]), None
        if label:
            at = names.index(label)
            y = pd.Series([row.get(at, attributes[at].zero) for row in rows]).to_numpy()
        columns = np.array([at for row in rows for at in row], int)
        values = [0 if isinstance(cell, str) else cell for row in rows for cell in row.values()]
        X = sparse.csr_array((np.array(values, float), columns, starts), (len(rows), len(names)))
        return replace(Table.of(X[:, features], y, label=label or ""), nominal=nominal)
    check_shape(len(rows), len(names))
    cells = {a.name: [row.get(at, a.zero) for row in rows] for at, a in enumerate(attributes)}
    return Table(pd.DataFrame(cells), label=label, nominal=nominal, dates=dates)


def _label(names: list[str], nominal: frozenset[str], options: ReadOptions) -> str | None:
    """ARFF does not mark the class. By Weka's habit it is the last, if that can be one."""
    if options.label is not None:
        return find_column(options.label, names)
    likely = label_names(names) or [name for name in names if name in nominal]
    if len(named := label_names(names)) == 1:
        return named[0]
    if not likely or names[-1] in likely:
        return names[-1]
    raise InputError(
        f"the label attribute is not evident; name it with data.label (likely: {listing(likely)})"
    )
