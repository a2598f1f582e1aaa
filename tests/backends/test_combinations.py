"""The table in docs/methods.md, held to the code."""

import re
import warnings
from itertools import product

import pytest

from svmlab import SVC
from svmlab.backends import BACKENDS
from svmlab.multiclass import STRATEGIES
from tests.support import ROOT, blobs

KERNELS = ["linear", "rbf", "poly", "sigmoid", "triangular"]
JOINT = ["weston_watkins", "crammer_singer"]


def documented():
    section = (ROOT / "docs" / "methods.md").read_text().split("## What works with what")[1]
    rows = re.findall(r"^\| `(\w+)` \|(.*)\|$", section.split("\n## ")[0], re.MULTILINE)
    return {backend: [cell.strip() for cell in cells.split("|")] for backend, cells in rows}


def kernels_in(cell):
    named = set(re.findall("|".join(KERNELS), cell))
    return set(KERNELS) - named if cell.startswith("all") else named


def test_the_table_lists_every_backend():
    assert set(documented()) == {
        name for name, kind in BACKENDS.items() if kind.__module__.startswith("svmlab")
    }


@pytest.mark.parametrize("backend", documented())
def test_each_combination_trains_or_names_one_that_does(backend):
    X, y = blobs(24, features=12, spread=0.3)
    row = documented()[backend]
    for kernel, strategy in product(KERNELS, STRATEGIES):
        model = SVC(
            backend=backend,
            kernel=kernel,
            strategy=strategy,
            gamma=0.005,
            coef0=0.01,
            degree=2,
            C=100,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if kernel not in kernels_in(row[1 + JOINT.index(strategy) if strategy in JOINT else 0]):
                with pytest.raises(ValueError, match="; use ") as refusal:
                    model.fit(X, y)
                model.set_params(
                    **dict(re.findall(r"(\w+)=(\w+)", str(refusal.value).split("; use ")[1]))
                )
            assert model.fit(X, y).score(X, y) > 0.9, (kernel, strategy)
