"""LIBSVM's model file, with svm-scale's range file and a list of text labels beside it."""

import io
import json
import re
from pathlib import Path

import numpy as np
from scipy import sparse

from svmlab.arrays import Array, Matrix, as_matrix
from svmlab.errors import InputError
from svmlab.features.preprocessing import Preprocessor
from svmlab.files import atomic_write
from svmlab.formats.validation import check_model
from svmlab.kernels import KERNELS, Kernel, Linear
from svmlab.limits import MOST_CLASSES_IN_PAIRS, MOST_SPARSE_COLUMNS
from svmlab.model import Model
from svmlab.model.schema import Schema
from svmlab.model.scorers import Expansion, Hyperplanes
from svmlab.multiclass import strategies
from svmlab.multiclass.decoder import Decoder, outputs_of_classes

_KERNEL_TYPES = {"linear": "linear", "poly": "polynomial", "rbf": "rbf", "sigmoid": "sigmoid"}
_PARAMETERS = {"degree": int, "gamma": float, "coef0": float}
_DROPPED = 1e300  # the spread of a feature that svm-scale leaves out


def save(model: Model, path: Path) -> list[Path]:
    if reason := _objection(model):
        raise InputError(f"LIBSVM's format cannot express {reason}; export to .npz instead")
    first = 0 if model.schema and model.schema.first_feature == 0 else 1
    kernel, vectors, counts, coefficients = _by_class(model)
    classes = model.classes[::-1] if len(model.classes) == 2 else model.classes  # positive first
    is_whole = all(re.fullmatch(r"[+-]?(0|[1-9]\d{0,8})(\.0*)?", str(name)) for name in classes)
    numbers = [
        int(float(name)) if is_whole else model.classes.tolist().index(name) for name in classes
    ]
    lines = [
        "svm_type c_svc",
        f"kernel_type {_KERNEL_TYPES[kernel.name]}",
        *(f"{key} {getattr(kernel, key)}" for key in _PARAMETERS if hasattr(kernel, key)),
        f"nr_class {len(classes)}",
        f"total_sv {vectors.shape[0]}",
        f"rho {_words(-model.scorer.intercept)}",
        f"label {_words(np.array(numbers))}",
        f"nr_sv {_words(counts)}",
        "SV",
    ]
    for row, own in enumerate(coefficients.T):
        span = slice(vectors.indptr[row], vectors.indptr[row + 1])
        cells = zip(vectors.indices[span] + first, vectors.data[span].tolist(), strict=True)
        lines.append(" ".join([_words(own), *(f"{column}:{value}" for column, value in cells)]))

    texts = {
        _beside(path, "range"): _range_text(model.preprocessor, first),
        _beside(path, "labels"): None if is_whole else json.dumps(model.classes.tolist()),
        path: "\n".join(lines),
    }
    for target, text in texts.items():
        if text is None:
            target.unlink(missing_ok=True)  # an earlier export's would be read with this model
            continue
        with atomic_write(target) as file:
            file.write(f"{text}\n".encode())
    return [target for target, text in reversed(texts.items()) if text is not None]


def _objection(model: Model) -> str | None:
    scorer = model.scorer
    if model.decoder.rule != "vote":
        return "any strategy but ovo"
    if model.calibration:
        return "svmlab's probabilities"
    if model.preprocessor and model.preprocessor.one_hot.size:
        return "categorical columns"
    if isinstance(scorer, Expansion) and scorer.kernel.name not in _KERNEL_TYPES:
        return f"the {scorer.kernel.name} kernel"
    if isinstance(scorer, Expansion) and len(scorer.outputs) == 1 < len(scorer.intercept):
        return "a lowrank model of more than two classes"
    return None


def _by_class(model: Model) -> tuple[Kernel, Matrix, Array, Array]:
    """The kernel, the vectors in class order, each class's count, and their coefficients."""
    scorer, classes = model.scorer, len(model.classes)
    if isinstance(scorer, Hyperplanes):  # each normal is one vector of its pair's first class
        first, second = np.triu_indices(classes, 1)
        coefficients = (np.arange(1, classes)[:, None] == second).astype(float)
        counts = np.bincount(first, minlength=classes)
        return Linear(), sparse.csr_array(scorer.weights.T), counts, coefficients
    vectors = sparse.csr_array(scorer.vectors)
    if classes > 2:
        return scorer.kernel, vectors, np.diff(scorer.groups), scorer.coefficients
    is_negative = scorer.coefficients[0] < 0
    order, counts = np.argsort(is_negative, kind="stable"), np.bincount(is_negative, minlength=2)
    return scorer.kernel, vectors[order], counts, scorer.coefficients[:, order]


def _range_text(steps: Preprocessor | None, first: int) -> str | None:
    if steps is None or (not steps.shift.any() and (steps.spread == 1).all()):
        return None
    ends = np.column_stack([steps.shift - steps.spread, steps.shift + steps.spread])
    kept = np.flatnonzero(steps.spread < _DROPPED)
    return "\n".join(["x", "-1 1", *(f"{at + first} {_words(ends[at])}" for at in kept)])


def _words(values: Array) -> str:
    return " ".join(map(str, values.tolist()))


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(f"{path.name}.{ending}")


def load(path: Path) -> Model:
    try:
        model = _parse(path)
        check_model(model)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise InputError(f"{path} is not a whole LIBSVM model; export or copy it again") from error
    return model


def _parse(path: Path) -> Model:
    from sklearn.datasets import load_svmlight_file

    head, body = path.read_text("ascii").split("\nSV\n")
    header = {key: values for key, *values in map(str.split, head.splitlines())}
    names = {theirs: ours for ours, theirs in _KERNEL_TYPES.items()}
    if header["svm_type"] not in (["c_svc"], ["nu_svc"]) or header["kernel_type"][0] not in names:
        raise InputError(f"{path} is not a classifier with a built-in kernel; use svm-predict")
    parameters = {key: kind(header[key][0]) for key, kind in _PARAMETERS.items() if key in header}
    kernel = KERNELS[names[header["kernel_type"][0]]](**parameters)
    classes, counts = np.array(header["label"], int), np.array(header["nr_sv"], int)
    if not body.endswith("\n") or not 2 <= len(classes) <= MOST_CLASSES_IN_PAIRS:
        raise ValueError("cut short")
    if _beside(path, "labels").exists():
        classes = np.array(json.loads(_beside(path, "labels").read_text("ascii")))[classes]

    lines = len(classes) - 1
    rows = [row.split() for row in body.splitlines()]
    coefficients = np.array([row[:lines] for row in rows], float).T.copy()
    text = "\n".join(" ".join(["0", *row[lines:]]) for row in rows)
    vectors = sparse.csr_array(load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)[0])
    first = int(not (vectors.indices == 0).any())
    steps = _read_range(_beside(path, "range"), first, vectors.shape[1] - first)
    vectors = as_matrix(vectors[:, first:])
    vectors.resize(len(rows), len(steps.fill) if steps else vectors.shape[1])

    code, intercept = strategies.pairs(len(classes)), -np.array(header["rho"], float)
    if len(classes) == 2:  # svmlab's positive class is the second
        classes, code = classes[::-1].copy(), strategies.TWO_CLASSES
    groups, outputs = np.cumsum([0, *counts]), outputs_of_classes(code)[0]
    scorer = Expansion(kernel, vectors, groups, outputs, coefficients, intercept)
    schema = Schema(first_feature=first, states_width=False)
    return Model(classes, scorer, Decoder("vote", code), steps, None, schema)


def _read_range(path: Path, first: int, width: int) -> Preprocessor | None:
    if not path.exists():
        return None
    bounds, *rows = path.read_text("ascii").split("x\n")[1].splitlines()
    lower, upper = map(float, bounds.split())
    numbers, low, high = np.array([row.split() for row in rows], float).T
    columns = numbers.astype(int) - first
    if columns.min() < 0 or columns.max() > MOST_SPARSE_COLUMNS or lower >= upper:
        raise ValueError("a feature is out of range")
    width = max(width, columns.max() + 1)
    shift, spread = np.zeros(width), np.full(width, _DROPPED)
    spread[columns] = (high - low) / (upper - lower)
    shift[columns] = low - lower * spread[columns]
    return Preprocessor(np.zeros(width), np.arange(width), shift, spread, np.empty((0, 2), int))
