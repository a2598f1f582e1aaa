"""`backend=cuda` beside the CPU's solver, and that solver on more and more threads."""

import warnings
from argparse import ArgumentParser
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from pipelines.bench.cases import GRID, SETTINGS, generated
from pipelines.bench.worker import best_time
from pipelines.prepared import Prepared, available, prepared
from svmlab import SVC, SVCCV
from svmlab.runtime.threads import thread_count

Work = tuple[str, Any, Prepared]
"""A title, a maker of the estimator, and the data."""


def works(folder: Path | None) -> Iterator[Work]:
    names = available(folder)
    for name in ("fashion_mnist", "usps", "letter", "magic", "a9a", "satimage"):
        if folder and name in names:
            C, gamma = SETTINGS[name]
            yield name, partial(SVC, C=C, gamma=gamma), prepared(folder, name)
    if folder and "letter" in names:
        letter = prepared(folder, "letter")
        yield "letter, grid", partial(SVCCV, **GRID), letter
        for strategy in ("ovr", "crammer_singer"):
            yield f"letter, {strategy}", partial(SVC, C=16, gamma=4, strategy=strategy), letter
    yield "200,000 rows", SVC, generated(200_000, 20, 2)


def _timed(make: Any, data: Prepared, **options: Any) -> tuple[float, float, Any]:
    return best_time(lambda: make(**options).fit(data.X, data.y))


def against_the_cpu(title: str, make: Any, data: Prepared) -> dict[str, Any]:
    (first, ours, model), (_, theirs, judge) = (
        _timed(make, data, backend=name) for name in ("cuda", "auto")
    )
    row = {"work": title, "gpu_s": ours, "first_s": first, "cpu_s": theirs, "ratio": theirs / ours}
    row["objective"] = f"{model.objective_ / judge.objective_ - 1:+.0e}"
    row["agreement"] = np.mean(model.predict(data.X_test) == judge.predict(data.X_test))
    if isinstance(model, SVCCV):
        scores = [each.cv_results_["mean_test_score"] for each in (model, judge)]
        row["largest_score_gap"] = np.abs(scores[0] - scores[1]).max()
    return row


def by_threads(title: str, make: Any, data: Prepared) -> dict[str, Any]:
    counts = [2**power for power in range(thread_count().bit_length())]
    return {"work": title} | {f"{n}": _timed(make, data, n_jobs=n)[1] for n in counts}


def main() -> None:
    parser = ArgumentParser("python -m pipelines.bench.gpu", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of NAME.npz")
    parser.add_argument("--only", nargs="*", help="the titles of the rows")
    parser.add_argument("--threads", action="store_true", help="time the CPU on 1, 2, 4... threads")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    measure = by_threads if options.threads else against_the_cpu
    rows = [measure(*work) for work in works(options.data) if work[0] in (options.only or work)]
    print(tabulate(rows, "keys", "github", floatfmt=".4g"))


if __name__ == "__main__":
    main()
