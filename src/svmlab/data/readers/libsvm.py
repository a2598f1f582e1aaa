"""LIBSVM's sparse text format, through scikit-learn's parser."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import sparse

from svmlab.arrays import Matrix, dense
from svmlab.data.readers.streams import check_length, open_text
from svmlab.data.table import ReadOptions, Table
from svmlab.errors import InputError

_LINE = re.compile(r"\s*(\S+\s+)?(qid:\S+\s+)?(\d+:[-+.\deE]+(\s+|$))+")


def looks_like_libsvm(sample: list[str]) -> bool:
    lines = [words for line in sample if len(words := line.split("#")[0].split(None, 6)) > 1]
    return sum(bool(_LINE.fullmatch(" ".join(words[:6]))) for words in lines) > len(lines) / 2


def read_libsvm(path: Path, options: ReadOptions) -> Iterator[Table]:
    from sklearn.datasets import load_svmlight_file

    check_length(path, options.encoding, options.most_lines())
    first = 0
    with open_text(path, options.encoding) as stream:
        lines = (line for whole in stream if (line := whole.split("#")[0].strip()))
        while chunk := list(islice(lines, options.chunk_rows)):
            # Labels are taken as typed, so the parser is given a stand-in.
            labels = ["" if ":" in (word := line.split(None, 1)[0]) else word for line in chunk]
            if several := next((label for label in labels if "," in label), None):
                raise InputError(
                    f"it is a multilabel file, with labels such as {several}; give each row one"
                )
            text = "\n".join(f"0 {line[len(y) :]}" for y, line in zip(labels, chunk, strict=True))
            X = sparse.csr_array(load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)[0])
            table = Table.of(X, np.array(labels))
            if _is_precomputed(X):
                raise InputError(
                    "it holds a precomputed kernel, with a serial number as feature 0; give the "
                    'features themselves, or use SVC(kernel="precomputed") in Python'
                )
            table.frame.index += first
            first += len(chunk)
            yield replace(table, numbered=True)


def _is_precomputed(X: Matrix) -> bool:
    """For `svm-train -t 4`, feature 0 is the row's own position among the others."""
    if not 3 <= X.shape[0] < X.shape[1]:
        return False
    serials = dense(X[:, :1]).ravel()  # a list of columns would take memory for every column
    is_position = (serials == serials.round()) & (serials >= 1) & (serials < X.shape[1])
    is_square = X.shape[0] == X.shape[1] - 1 or (np.diff(serials) == 1).all()
    return bool(is_square and is_position.all() and len(set(serials)) == len(serials))
