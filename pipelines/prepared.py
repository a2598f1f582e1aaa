"""Benchmark sets, scaled as their published results require."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_svmlight_files
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

_TO_UNIT_RANGE = "adult glass letter satimage shuttle svmguide1 svmguide3 usps vowel"
_SCALERS = {name: MinMaxScaler((-1, 1)) for name in _TO_UNIT_RANGE.split()} | {
    "dna": FunctionTransformer(),
    "a9a": FunctionTransformer(),
    "w8a": FunctionTransformer(),
    "fashion_mnist": FunctionTransformer(lambda X: X / 255),
}


class Prepared(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any


def available(folder: Path | None) -> list[str]:
    """The sets in a folder: NAME.npz, or NAME.train.svm.gz beside NAME.test.svm.gz."""
    files = [*folder.glob("*.npz"), *folder.glob("*.train.svm.gz")] if folder else []
    return sorted(path.name.split(".")[0] for path in files)


def prepared(folder: Path, name: str) -> Prepared:
    """Text becomes TF-IDF. Any set not named above is standardised by its training rows."""
    if (folder / f"{name}.npz").exists():
        with np.load(folder / f"{name}.npz") as file:
            X, y, T, truth = (file[key] for key in ("X_train", "y_train", "X_test", "y_test"))
        X, T, scaler = X.astype(float), T.astype(float), _SCALERS.get(name, StandardScaler())
        X, T = (
            np.ascontiguousarray(scaler.fit_transform(X)),
            np.ascontiguousarray(scaler.transform(T)),
        )
        return Prepared(X, y.astype(int), T, truth.astype(int))
    X, y, T, truth = load_svmlight_files(
        [folder / f"{name}.{part}.svm.gz" for part in ("train", "test")]
    )
    weighting = TfidfTransformer().fit(X)
    return Prepared(
        weighting.transform(X), y.astype(int), weighting.transform(T), truth.astype(int)
    )
