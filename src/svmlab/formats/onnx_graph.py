"""A model as an ONNX graph of standard operators, in double precision.

Input `X` is rows by raw numeric features, with NaN for a missing cell. Outputs are `label` and
`scores` (rows by classes).
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import TensorProto, helper, numpy_helper

from svmlab.arrays import dense
from svmlab.errors import InputError
from svmlab.files import atomic_write
from svmlab.kernels.tiles import CODES
from svmlab.model import Model
from svmlab.model.scorers import Expansion, Hyperplanes
from svmlab.multiclass.decoder import Decoder
from svmlab.version import __version__

_OPSET, _IR_VERSION = 17, 8
_OPERATORS = {np.add: "Add", np.multiply: "Mul", np.negative: "Neg", np.power: "Pow"}
_OPERATORS |= {np.exp: "Exp", np.tanh: "Tanh", np.sqrt: "Sqrt"}
_MOST_VALUES = 2 * 10**8  # a protocol buffer holds under 2 GB


class _Graph:
    """Each call adds an operator. Text arguments are earlier results; all else are constants."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *arguments: Any, name: str = "", **attributes: Any) -> str:
        inputs = [each if isinstance(each, str) else self._constant(each) for each in arguments]
        name = name or f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def save(model: Model, path: Path) -> list[Path]:
    if reason := _objection(model):
        raise InputError(f"the ONNX export cannot express {reason}; export to .npz instead")
    op, X = _Graph(), "X"
    if steps := model.preprocessor:
        filled = op("Where", op("Equal", X, X), X, steps.fill)
        X = op("Div", op("Sub", filled, steps.shift), steps.spread)
    if isinstance(model.scorer, Hyperplanes):
        sums = op("MatMul", X, model.scorer.weights)
    else:
        sums = op("MatMul", _kernel(op, model.scorer, X), model.scorer.by_output().toarray().T)
    scores = _class_scores(op, model.decoder, op("Add", sums, model.scorer.intercept))
    op("Identity", scores, name="scores")
    classes = model.classes.astype(object) if model.classes.dtype.kind == "U" else model.classes
    op("Gather", classes, op("ArgMax", scores, axis=1, keepdims=0), name="label")

    describe = helper.make_tensor_value_info
    outputs = [
        describe("label", op.constants[-1].data_type, [None]),
        describe("scores", TensorProto.DOUBLE, [None, len(classes)]),
    ]
    inputs = [describe("X", TensorProto.DOUBLE, [None, model.width])]
    document = helper.make_model(
        helper.make_graph(op.nodes, "svmlab", inputs, outputs, op.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="svmlab",
        producer_version=__version__,
    )
    helper.set_model_props(document, {"features": json.dumps(model.schema and model.schema.names)})
    with atomic_write(path) as file:
        file.write(document.SerializeToString())
    return [path]


def _objection(model: Model) -> str | None:
    scorer, outputs = model.scorer, len(model.scorer.intercept)
    if model.decoder.rule not in ("vote", "best_score"):
        return "the dag, tree and ecoc strategies"
    if model.calibration:
        return "a model with probabilities"
    if model.preprocessor and model.preprocessor.one_hot.size:
        return "categorical columns"
    if isinstance(scorer, Expansion):
        if scorer.kernel.name not in CODES:
            return f"the {scorer.kernel.name} kernel"
        if scorer.vectors.shape[0] * (scorer.width + outputs) > _MOST_VALUES:
            return "a model this large"
    return None


class _Traced(NDArrayOperatorsMixin):
    """A result in the graph. NumPy's operations on it add operators, so a formula can be traced."""

    def __init__(self, op: _Graph, name: str) -> None:
        self.op, self.name = op, name

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any) -> "_Traced":
        arguments = (one.name if isinstance(one, _Traced) else float(one) for one in inputs)
        return _Traced(self.op, self.op(_OPERATORS[function], *arguments))


def _kernel(op: _Graph, scorer: Expansion, X: str) -> str:
    vectors = dense(scorer.vectors)
    if scorer.kernel.uses_distance:
        centre = vectors.mean(axis=0)  # so that the squared lengths do not cancel
        X, vectors = op("Sub", X, centre), vectors - centre
        lengths = op("Add", op("ReduceSumSquare", X, axes=[1]), (vectors**2).sum(axis=1))
        pairs = op("Abs", op("Sub", lengths, op("MatMul", X, 2 * vectors.T)))
    else:
        pairs = op("MatMul", X, vectors.T)
    return str(scorer.kernel.apply(_Traced(op, pairs)).name)


def _class_scores(op: _Graph, decoder: Decoder, scores: str) -> str:
    if decoder.rule == "best_score":
        return scores if decoder.scales is None else op("Mul", scores, decoder.scales)
    code = decoder.code.T.astype(float)
    wins = [
        op(
            "MatMul",
            op("Cast", op(side, scores, 0.0), to=TensorProto.DOUBLE),
            (sign * code).clip(0),
        )
        for side, sign in (("Greater", 1), ("Less", -1))
    ]
    total = op("MatMul", scores, code)
    tie_break = op("Div", total, op("Mul", op("Add", op("Abs", total), 1.0), 3.0))
    return op("Add", op("Add", *wins), tie_break)
