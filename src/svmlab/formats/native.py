"""svmlab's model file: a NumPy archive of plain arrays and a JSON header. See docs/models.md."""

import json
import zipfile
import zlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from svmlab.arrays import Array, is_sparse
from svmlab.errors import InputError
from svmlab.features.preprocessing import Preprocessor
from svmlab.files import atomic_write
from svmlab.formats.migration import upgrade
from svmlab.formats.validation import check_model
from svmlab.kernels import KERNELS
from svmlab.model import Model
from svmlab.model.schema import COLUMN_KINDS, Schema
from svmlab.model.scorers import Expansion, Hyperplanes, Scorer
from svmlab.multiclass.calibration import Calibration
from svmlab.multiclass.decoder import Decoder
from svmlab.version import __version__

FORMAT = "svmlab-model"
VERSION = 2
MODEL_FILE = "model.npz"
"""Its name within a logged model's folder."""
KEYS = {
    "scorer": ("weights", "intercept", "kernel", "vectors", "groups", "outputs", "coefficients"),
    "decoder": ("rule", "code", "scales", "order"),
    "preprocessor": ("fill", "numeric", "shift", "spread", "one_hot"),
    "calibration": ("slopes", "offsets", "sharpness", "joint", "class_weights", "biases"),
}
"""What each part stores. These are the file's keys, so renaming such a field needs a migration."""
_UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, EOFError, OSError, RuntimeError)


def save(model: Model, path: Path | str) -> list[Path]:
    header: dict[str, Any] = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    header["schema"] = model.schema and _schema_entry(model.schema)
    arrays = {"classes": np.array(model.classes.tolist())}  # text, not Python objects
    for part, keys in KEYS.items():
        fields = getattr(getattr(model, part), "__dataclass_fields__", {})
        assert fields.keys() <= set(keys), f"a field of the {part} has no key in the model file"
        header[part] = {} if fields else None
        for name in fields:
            value = getattr(getattr(model, part), name)
            if isinstance(value, np.ndarray):
                arrays[f"{part}.{name}"] = value
            elif name == "kernel":
                header[part][name] = _kernel_entry(value)
            elif name == "vectors" and is_sparse(value):
                pieces = {"data": value.data, "indices": value.indices, "indptr": value.indptr}
                arrays |= {f"sparse.{key}": piece for key, piece in pieces.items()}
                header[part]["sparse_shape"] = value.shape
            else:
                header[part][name] = value
    text = json.dumps(header, default=lambda number: number.item())
    with atomic_write(Path(path)) as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(text.encode(), np.uint8), **arrays)
    return [Path(path)]


def _schema_entry(schema: Schema) -> dict[str, Any]:
    columns = [{"kind": column.kind, **vars(column)} for column in schema.columns]
    return asdict(replace(schema, columns=())) | {"columns": columns}


def _kernel_entry(kernel: Any) -> dict[str, Any]:
    if KERNELS.get(kernel.name) is not type(kernel):
        raise InputError(
            "a kernel function cannot be saved, nor a class with no name of its own; "
            "make it a Kernel subclass with a name"
        )
    return {"name": kernel.name, **asdict(kernel)}


def load(path: Path) -> Model:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError("another format")
            if header["version"] > VERSION:
                raise InputError(
                    f"{path} has model format {header['version']}, and this svmlab reads up to "
                    f"{VERSION}; upgrade svmlab"
                )
            upgrade(header, arrays := dict(archive))
            model = _model(header, arrays)
        check_model(model)
    except InputError:
        raise
    except (*_UNREADABLE, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is not a whole svmlab or LIBSVM model file; export or copy it again"
        ) from error
    return model


def _model(header: dict[str, Any], arrays: dict[str, Array]) -> Model:
    def fields(part: str) -> dict[str, Any]:
        own = {key: value for key, value in arrays.items() if key.startswith(f"{part}.")}
        stored = {key.split(".")[1]: np.ascontiguousarray(value) for key, value in own.items()}
        return {**(header.get(part) or {}), **stored}

    return Model(
        arrays["classes"],
        _scorer(fields("scorer"), fields("sparse")),
        Decoder(**fields("decoder")),
        None if header["preprocessor"] is None else Preprocessor(**fields("preprocessor")),
        None if header["calibration"] is None else Calibration(**fields("calibration")),
        header["schema"] and _schema(header["schema"]),
    )


def _scorer(fields: dict[str, Any], sparse_pieces: dict[str, Array]) -> Scorer:
    if "weights" in fields:
        return Hyperplanes(**fields)
    parameters = fields.pop("kernel")
    if (name := parameters.pop("name")) not in KERNELS:
        raise InputError(f"this model uses the kernel {name!r}; import the module that defines it")
    if "sparse_shape" in fields:
        from scipy.sparse import csr_array

        pieces = tuple(sparse_pieces[key] for key in ("data", "indices", "indptr"))
        fields["vectors"] = csr_array(pieces, tuple(fields.pop("sparse_shape")))
        fields["vectors"].check_format()
    return Expansion(KERNELS[name](**parameters), **fields)


def _schema(entry: dict[str, Any]) -> Schema:
    def frozen(fields: dict[str, Any]) -> dict[str, Any]:
        return {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}

    columns = [COLUMN_KINDS[one.pop("kind")](**frozen(one)) for one in entry["columns"]]
    return Schema(**frozen(entry | {"columns": columns}))
