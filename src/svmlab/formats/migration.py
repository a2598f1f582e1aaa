"""Bringing an older model file's header and arrays up to the present version."""

from typing import Any

import numpy as np

from svmlab.arrays import Array


def upgrade(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    if header["version"] == 1:
        _from_version_1(header, arrays)


def _from_version_1(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Version 1 keeps its answers, and says so in version 2's terms.

    Its categories match in any letter case. None of them stands for a missing cell, which the
    preprocessor goes on filling with the commonest. Its decision is the arg-max of its
    probabilities, with no weight or bias on any class.
    """
    if header["calibration"] is not None:
        arrays["calibration.class_weights"] = np.ones(len(arrays["classes"]))
        arrays["calibration.biases"] = np.zeros(len(arrays["classes"]))
    if not (schema := header["schema"]):
        return
    names, categories = schema.pop("names"), schema.pop("categories")
    schema["columns"] = [
        {"kind": "category", "name": name, "values": categories[name], "ignores_case": True}
        if name in categories
        else {"kind": "number", "name": name}
        for name in names
    ]
    # Sparse vectors with neither names nor scaling counted every feature of a LIBSVM file.
    is_bare = not names and header["preprocessor"] is None
    schema["states_width"] = not (is_bare and "sparse.data" in arrays)
