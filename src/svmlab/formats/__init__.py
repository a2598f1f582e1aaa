"""Model files: svmlab's own, and exports for other tools."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from zipfile import is_zipfile

from svmlab.errors import InputError, missing_file
from svmlab.formats import native
from svmlab.model import Model
from svmlab.outputs import MODELS, check_output

_WRITERS = {".npz": "native", ".onnx": "onnx_graph", ".model": "libsvm"}


def read_model(path: Path) -> Model:
    """An svmlab or LIBSVM model, told apart by content."""
    if not path.is_file():
        raise missing_file(path)
    with path.open("rb") as file:
        is_libsvm = not is_zipfile(path) and file.read(8) == b"svm_type"
    return import_module("svmlab.formats.libsvm").load(path) if is_libsvm else native.load(path)


def write_model(model: Model, path: Path, inputs: Sequence[Path] = ()) -> list[Path]:
    """Write the format that the file's ending names. Returns every file written."""
    if (ending := path.suffix.lower()) not in _WRITERS:
        raise InputError(f"{path} names no model format; end it in .npz, .onnx or .model")
    for added, kind in MODELS[ending].items():
        check_output(path.with_name(path.name + added), kind, inputs)
    return import_module(f"svmlab.formats.{_WRITERS[ending]}").save(model, path)
