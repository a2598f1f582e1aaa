"""Checks on a loaded model. Compiled loops trust their indices, so a file's are checked here."""

from typing import Any

import numpy as np

from svmlab.arrays import is_sparse
from svmlab.limits import MOST_SPARSE_COLUMNS
from svmlab.model import Model
from svmlab.model.schema import Category
from svmlab.model.scorers import Expansion
from svmlab.multiclass.decoder import RULES


def check_model(model: Model) -> None:
    """Raise ValueError unless the model's parts fit together."""
    scorer, decoder = model.scorer, model.decoder
    (classes,), (outputs,) = model.classes.shape, scorer.intercept.shape
    _require(classes >= 2 and decoder.rule in RULES and 0 < scorer.width <= MOST_SPARSE_COLUMNS)
    _reals(scorer.intercept, outputs)
    _indices(decoder.code, -1, 2, classes, outputs)
    _require(
        decoder.code.any(axis=1).all() and (decoder.rule != "best_score" or classes == outputs)
    )
    if decoder.scales is not None:
        _reals(decoder.scales, outputs)
    if decoder.rule == "dag":
        _indices(decoder.order, 0, outputs, outputs)
    if isinstance(scorer, Expansion):
        _check_expansion(scorer)
    else:
        _reals(scorer.weights, scorer.width, outputs)

    if calibration := model.calibration:
        _reals(calibration.slopes, outputs)
        _reals(calibration.offsets, outputs)
        _reals(calibration.biases, classes)
        _reals(calibration.class_weights, classes)
        _require((calibration.class_weights > 0).all())
        _require(
            0 < calibration.sharpness < np.inf and (not calibration.joint or classes == outputs)
        )
    if steps := model.preprocessor:
        numeric = len(steps.numeric)
        _reals(steps.fill, model.width)
        _indices(steps.numeric, 0, model.width, numeric)
        _reals(steps.shift, numeric)
        _reals(steps.spread, numeric)
        _indices(steps.one_hot, 0, 2**31, scorer.width - numeric, 2)
        _require((steps.spread > 0).all() and (steps.one_hot[:, 0] < model.width).all())
    if schema := model.schema:
        _require(len(schema.names) in (0, model.width) and schema.first_feature in (None, 0, 1))
        _require(schema.decimal in (None, ".", ","))
        texts = [*schema.names, *schema.layout, *(schema.missing or ())]
        for column in schema.columns:
            if isinstance(column, Category):
                texts += column.values
                _require(column.if_missing in (None, *column.values))
            elif column.currency is not None:
                texts.append(column.currency)
        _require(all(isinstance(text, str) for text in texts))


def _check_expansion(scorer: Expansion) -> None:
    vectors, groups = scorer.vectors, scorer.groups
    count, lines = vectors.shape[0], len(scorer.coefficients)
    if is_sparse(vectors):
        _reals(vectors.data, len(vectors.data))
    else:
        _reals(vectors, count, scorer.width)
    _reals(scorer.coefficients, lines, count)
    _indices(groups, 0, count + 1, len(groups))
    _indices(scorer.outputs, 0, len(scorer.intercept) + 1, len(groups) - 1, lines)
    _require(groups[0] == 0 and groups[-1] == count and (groups[1:] >= groups[:-1]).all())
    _require(not isinstance(getattr(scorer.kernel, "gamma", 0), str))


def _reals(array: Any, *shape: int) -> None:
    _require(array.dtype == np.float64 and array.shape == shape and np.isfinite(array).all())


def _indices(array: Any, low: int, high: int, *shape: int) -> None:
    _require(array.dtype.kind == "i" and array.shape == shape)
    _require(not array.size or (low <= array.min() and array.max() < high))


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError("the model's arrays do not fit together")
