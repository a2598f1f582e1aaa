"""The two text formats that are made for learning: LIBSVM and ARFF."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from svmlab.data.readers.streams import open_text
from svmlab.data.table import LABEL_NAMES, ReadOptions, Table, find_column, fold
from svmlab.errors import InputError

_LIBSVM_LINE = re.compile(r"\s*(\S+\s+)?(qid:\S+\s+)?(\d+:[-+.\deE]+(\s+|$))+")


def looks_like_libsvm(sample: list[str]) -> bool:
    lines = [words for line in sample if len(words := line.split("#")[0].split()) > 1]
    return sum(bool(_LIBSVM_LINE.fullmatch(" ".join(w[:6]))) for w in lines) > len(lines) / 2


def looks_like_arff(sample: list[str]) -> bool:
    return any(line.lstrip().lower().startswith("@relation") for line in sample)


def read_libsvm(path: Path, options: ReadOptions) -> Iterator[Table]:
    from sklearn.datasets import load_svmlight_file

    first = 0
    with open_text(path, options.encoding) as stream:
        lines = (line for whole in stream if (line := whole.split("#")[0].strip()))
        while chunk := list(islice(lines, options.chunk_rows)):
            # Labels are taken as typed, so the parser is given a stand-in.
            labels = ["" if ":" in (word := line.split(None, 1)[0]) else word for line in chunk]
            text = "\n".join(f"0 {line[len(y) :]}" for y, line in zip(labels, chunk, strict=True))
            X, _ = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
            table = Table.of(sparse.csr_array(X), np.array(labels))
            table.frame.index += first
            first += len(chunk)
            yield replace(table, numbered=True)


def read_arff(path: Path, options: ReadOptions) -> Iterator[Table]:
    import arff

    with open_text(path, options.encoding) as stream:
        text = stream.read()
    try:
        document = arff.loads(text, return_type=arff.DENSE_GEN)
        kinds = dict(document["attributes"])
        names = list(kinds)
        label = next((name for name in names if fold(name) in LABEL_NAMES), names[-1])
        nominal = frozenset(name for name, kind in kinds.items() if isinstance(kind, list))
        chosen = find_column(options.label, names) if options.label is not None else label
        is_numeric = all(
            kinds[name] in ("NUMERIC", "REAL", "INTEGER") for name in names if name != chosen
        )
        if chosen and is_numeric and re.search(r"^\s*\{", text, re.MULTILINE):
            rows = arff.loads(text, encode_nominal=True, return_type=arff.LOD)["data"]
            yield _sparse_table(rows, names, chosen, kinds[chosen])
        else:
            yield Table(pd.DataFrame(document["data"], columns=names), label=label, nominal=nominal)
    except arff.ArffException as error:
        raise InputError(f"it is not valid ARFF ({error}); correct that line") from error


def _sparse_table(
    rows: list[dict[int, float | None]], names: list[str], label: str, kind: str | list[str]
) -> Table:
    starts = np.cumsum([0, *map(len, rows)])
    values = np.array([value for row in rows for value in row.values()], float)
    columns = np.array([column for row in rows for column in row], int)
    matrix, at = (
        sparse.csr_array((values, columns, starts), (len(rows), len(names))),
        names.index(label),
    )
    y = matrix[:, [at]].toarray().ravel()
    if isinstance(kind, list):
        y = np.array([*kind, ""])[np.nan_to_num(y, nan=-1).astype(int)]
    return Table.of(matrix[:, np.delete(np.arange(len(names)), at)], y, label=label)
