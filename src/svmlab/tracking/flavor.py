"""The MLflow model flavor: svmlab's model file and a signature, with no pickle and no code."""

import platform
from collections.abc import Collection
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from mlflow.exceptions import MlflowException
from mlflow.models import Model as MlflowModel
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from svmlab.formats import native
from svmlab.model import Model
from svmlab.predictor import Predictor
from svmlab.version import __version__

_NEEDED = ("mlflow", "numpy", "scipy", "numba", "pandas", "threadpoolctl", "joblib")
_MOST_NAMED_COLUMNS = 5000
_LABEL_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}


def describe_model(
    folder: Path, model: Model, fractional: Collection[str] = (), **identity: Any
) -> None:
    """Write what makes a folder that holds `native.MODEL_FILE` an MLflow model."""
    description = MlflowModel(signature=_signature(model, fractional), **identity)
    description.add_flavor("svmlab", data=native.MODEL_FILE, svmlab_version=__version__)
    description.add_flavor(
        "python_function",
        loader_module=__name__,
        data=native.MODEL_FILE,
        env={"virtualenv": "python_env.yaml"},
        python_version=platform.python_version(),
    )
    description.save(folder / "MLmodel")
    for name, text in _environment().items():
        (folder / name).write_text(text)


@cache
def _environment() -> dict[str, str]:
    """The files from which MLflow builds a Python to serve the model in."""
    python = {"python": platform.python_version(), "dependencies": ["-r requirements.txt"]}
    note = f"# Also install svmlab {__version__} or later from its source. It is not on PyPI.\n"
    pins = "".join(f"{name}=={version(name)}\n" for name in _NEEDED)
    return {"python_env.yaml": yaml.safe_dump(python), "requirements.txt": note + pins}


def _signature(model: Model, fractional: Collection[str]) -> ModelSignature:
    """MLflow refuses whole numbers for a double, so only fractional columns are declared so."""
    schema = model.schema
    if schema and schema.named and 0 < len(schema.names) <= _MOST_NAMED_COLUMNS:
        specs: list[Any] = [
            ColSpec("double" if n in fractional else AnyType(), n) for n in schema.names
        ]
        inputs = Schema(specs)
    else:
        inputs = None
    output = ColSpec(_LABEL_TYPES.get(model.classes.dtype.kind, "string"), "prediction")
    options = ParamSchema([ParamSpec("probabilities", "boolean", False)])
    return ModelSignature(inputs, Schema([output]), options)


class _Pyfunc:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def get_raw_model(self) -> Predictor:
        return self.predictor

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> Any:
        try:
            if not (params or {}).get("probabilities"):
                return self.predictor.predict(rows)
            return self.predictor.probability_table(self.predictor.predict_proba(rows))
        except ValueError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error


def _load_pyfunc(path: str) -> _Pyfunc:
    """MLflow calls this by name."""
    return _Pyfunc(Predictor(native.load(Path(path))))
