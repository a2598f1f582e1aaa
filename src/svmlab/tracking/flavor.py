"""The MLflow model flavor: svmlab's model file and a signature, with no pickle and no code."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from mlflow.exceptions import MlflowException
from mlflow.models import Model as MlflowModel
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from svmlab.formats import native
from svmlab.model import Model
from svmlab.predictor import Predictor
from svmlab.version import __version__

_NEEDED = ("mlflow", "numpy", "scipy", "numba", "pandas", "threadpoolctl", "joblib")
_LABEL_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}


def describe_model(folder: Path, model: Model, **identity: Any) -> None:
    """Write what makes a folder that holds `native.MODEL_FILE` an MLflow model."""
    columns = list(model.schema.names) if model.schema and model.schema.named else []
    description = MlflowModel(
        signature=_signature(model), metadata={"columns": columns}, **identity
    )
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


def _signature(model: Model) -> ModelSignature:
    """It declares no inputs, since MLflow would refuse rows that svmlab reads: `50` for a
    double, `?` for a missing number, or `Area` for `area`.
    """
    output = ColSpec(_LABEL_TYPES.get(model.classes.dtype.kind, "string"), "prediction")
    options = ParamSchema([ParamSpec("probabilities", "boolean", False)])
    return ModelSignature(None, Schema([output]), options)


class _Pyfunc:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def get_raw_model(self) -> Predictor:
        return self.predictor

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> Any:
        probabilities = bool((params or {}).get("probabilities"))
        try:
            answers = self.predictor.answers(self.predictor.matrix(rows), probabilities)
        except ValueError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error
        return pd.DataFrame(answers) if probabilities else answers["prediction"]


def _load_pyfunc(path: str) -> _Pyfunc:
    """MLflow calls this by name."""
    return _Pyfunc(Predictor(native.load(Path(path))))
