"""What is measured."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.model_selection import train_test_split

from pipelines.prepared import Prepared, available, prepared

KERNEL_PEERS = ("intel32", "libsvm", "sklearn", "intel64")
TUNED_ON, PUT_ASIDE = "real sets", "sets put aside"
_PUT_ASIDE = "ada chess hiva kr-vs-k movement_libras optdigits phoneme segment spambase texture"
"""These only confirm a result. Never profile on them, or choose a constant by them."""
SETTINGS = {
    "dna": (8, 2**-6),
    "satimage": (16, 1),
    "usps": (10, 0.02),
    "letter": (16, 4),
    "magic": (10, 0.1),
    "a9a": (1, 0.05),
    "shuttle": (2048, 8),
    "fashion_mnist": (10, 0.02),
}
_TWO_CLASSES = ["a9a", "codrna", "magic", "sylva"]
_SEARCHED = ["letter", "magic", "penbased", "shuttle", "usps"]
_LINEAR = ["letter", "fashion_mnist", "20newsgroups"]
GRID: dict[str, Any] = {
    "Cs": [2.0**p for p in range(-5, 16, 2)],
    "gammas": [2.0**p for p in range(-15, 4, 2)],
}


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    data: Callable[[], Prepared]
    options: dict[str, Any] = field(default_factory=dict)
    work: str = "kernel"
    """A key of `tools.WORK`."""
    peers: tuple[str, ...] = KERNEL_PEERS
    target: float = 2


def generated(rows: int, features: int, classes: int) -> Prepared:
    informative = min(features, 12)
    X, y = make_classification(
        rows + min(rows, 20_000), features, n_informative=informative, n_redundant=0,
        n_classes=classes, class_sep=1.5, random_state=1,
    )  # fmt: skip
    X /= X.std(axis=0)
    return Prepared(X[:rows], y[:rows], X[rows:], y[rows:])


def digits() -> Prepared:
    X, y = load_digits(return_X_y=True)
    return _split(X / 16, y)


def unscaled() -> Prepared:
    return _split(*load_breast_cancer(return_X_y=True))


def _split(X: Any, y: Any) -> Prepared:
    X, T, y, truth = train_test_split(X, y, random_state=0)
    return Prepared(X, y, T, truth)


def as_sparse(data: Prepared, classes: int = 1000) -> Prepared:
    kept = np.unique(data.y)[:classes]
    train, test = np.isin(data.y, kept), np.isin(data.y_test, kept)
    X, T = sparse.csr_matrix(data.X[train]), sparse.csr_matrix(data.X_test[test])
    return Prepared(X, data.y[train], T, data.y_test[test])


def first_rows(data: Prepared, count: int) -> Prepared:
    """In a random order."""
    rows = np.random.default_rng(0).permutation(len(data.y))[:count]
    return data._replace(X=data.X[rows], y=data.y[rows])


def cases(folder: Path | None, quick: bool) -> Iterator[Case]:
    names = available(folder)
    sets: dict[str, Callable[[], Prepared]] = {
        n: partial(prepared, folder, n) for n in names if folder
    }
    slow = (
        ("fashion_mnist", "a9a", "adult", "codrna", "kr-vs-k", "w8a", "20newsgroups")
        if quick
        else ()
    )
    sets = {name: load for name, load in sets.items() if name not in slow}

    def settings(name: str) -> dict[str, Any]:
        return dict(zip(("C", "gamma"), SETTINGS.get(name, (10, "scale")), strict=True))

    if "w8a" in sets:
        sets["w8a"] = partial(lambda load: as_sparse(load()), sets["w8a"])
    if not sets:
        sets = {
            "digits": digits,
            "6 classes": partial(generated, 5000, 30, 6),
            "2 classes": partial(generated, 10_000, 10, 2),
            "wide": partial(generated, 3000, 400, 4),
        }
    for name in [name for name in sets if name != "20newsgroups"]:
        group = PUT_ASIDE if name in _PUT_ASIDE.split() else TUNED_ON
        # Intel's solver takes minutes on w8a's sparse rows, and seconds on a dense copy.
        peers = ("intel32_dense", "intel32", "libsvm") if name == "w8a" else KERNEL_PEERS
        yield Case(group, name, sets[name], settings(name), peers=peers)

    small = "satimage" if "satimage" in sets else next(iter(sets))
    large = "letter" if "letter" in sets and not quick else small
    few = ("intel32", "sklearn")
    yield Case("one-vs-rest", large, sets[large], settings(large), "ovr", few)
    yield Case("probabilities", large, sets[large], settings(large), "probability", few)
    grid = {key: values[2:8:2] if key == "Cs" else values[-4:-1] for key, values in GRID.items()}
    yield Case("grid search", small, sets[small], grid if quick else GRID, "grid", ("sklearn",), 25)
    if quick:
        return

    kernels: dict[str, dict[str, Any]] = {
        "poly": {"coef0": 1},
        "sigmoid": {"gamma": 0.01},
        "linear": {},
    }
    for kernel, options in kernels.items():
        yield Case(f"{kernel} kernel", large, sets[large], {"kernel": kernel, **options})
    for name in sorted({"a9a", "20newsgroups"} & set(sets)) or [small]:
        load = partial(lambda name: as_sparse(sets[name](), 6), name)
        yield Case("sparse input", name, load, settings(name), peers=KERNEL_PEERS[:3])
    for name in [name for name in _LINEAR if name in sets] or [small]:
        for strategy in ("ovr", "crammer_singer"):
            options = {"strategy": strategy, "C": 0.01 if name == "fashion_mnist" else 1}
            yield Case(
                f"linear {strategy}", name, sets[name], options, "linear", ("liblinear", "sklearn")
            )
    for name in [name for name in _TWO_CLASSES if name in sets]:
        options, peers = {"strategy": "ovr", "C": 1}, ("rehline", "liblinear", "sklearn")
        yield Case("linear, two classes", name, sets[name], options, "linear", peers)
    for name in [name for name in _SEARCHED if name in sets]:
        load = partial(lambda name: first_rows(sets[name](), 5000), name)
        yield Case("default search", name, load, {}, "search", ("full_grid",), 5)
    yield Case("primal", large, sets[large], {"strategy": "ovr", "C": 1}, "primal", ("sklearn",))
    million = partial(generated, 1_000_000, 20, 3)
    yield Case("lowrank", "a million rows", million, {"landmarks": 300}, "lowrank", ("sklearn",))

    others = KERNEL_PEERS[:3]
    for name in [name for name in ("vowel", "svmguide1") if name in sets]:
        yield Case("other grids", name, sets[name], GRID, "grid", ("sklearn",), 25)
    yield Case("corners", "100 classes", partial(generated, 10_000, 20, 100), peers=others)
    yield Case("corners", "100 rows", partial(generated, 100, 10, 2), peers=others)
    yield Case("corners", "2,000 features", partial(generated, 3000, 2000, 2), peers=others)
    yield Case("corners", "10,000 features", partial(generated, 200, 10_000, 2), peers=others)
    yield Case("corners", "unscaled, linear", unscaled, {"kernel": "linear"}, peers=others[1:])
    yield Case("corners", "C = 10,000", partial(generated, 4000, 10, 2), {"C": 1e4}, peers=others)
    yield Case("corners", "gamma = 1e-5", sets[small], {"C": 1000, "gamma": 1e-5}, peers=others)
