"""svmlab alone, at n and 10n rows."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from pipelines.bench import library
from pipelines.bench.cases import generated
from svmlab.pipeline import train

_STAGES = ("load", "fit", "evaluate", "report")


def estimators(rows: int) -> pd.DataFrame:
    """Time, peak memory, and what all the cores gain over one."""
    grid = {"Cs": [0.1, 1, 10], "gammas": [0.01, 0.05, 0.25]}
    works: dict[str, tuple[int, int, str, library.Row]] = {
        "two classes": (2 * rows, 2, "kernel", {"gamma": 0.05}),
        "three classes": (rows, 3, "kernel", {"gamma": 0.05}),
        "Crammer-Singer": (rows // 2, 3, "joint", {"gamma": 0.05}),
        "tune 3 x 3 x 5": (rows // 5, 3, "grid", grid),
        "lowrank": (5 * rows, 3, "lowrank", {"landmarks": 300}),
    }
    table = []
    for name, (count, classes, work, options) in works.items():
        for size in (count, 10 * count):
            data = generated(size, 20, classes)
            found, alone = (library.alone(data, work, options | {"n_jobs": n}) for n in (-1, 1))
            per_row, gain = 1e6 * found["predict"] / len(data.y_test), alone["fit"] / found["fit"]
            table.append((name, size, found["fit"], gain, per_row, found["peak_mb"]))
    columns = ["work", "rows", "fit_s", "gain_from_threads", "predict_us_per_row", "peak_mb"]
    return pd.DataFrame(table, columns=columns)


def stages(rows: int) -> pd.DataFrame:
    """Seconds in each stage of a linear run on a CSV file. Its report draws every plot."""
    table = []
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        words = "data=file", f"data.path={path}", f"tracking.uri={folder}/runs", "kernel=linear"
        for size in (1000, rows, 10 * rows):  # the first only warms up
            data = generated(size, 20, 3)
            frame = pd.DataFrame(data.X.round(4)).add_prefix("x").assign(label=data.y)
            frame.to_csv(path, index=False)
            metrics = train(*words, "C=0.01", "evaluation=full").metrics
            table.append((size, *(metrics[f"{stage}_seconds"] for stage in _STAGES)))
    return pd.DataFrame(table[1:], columns=["rows", *(f"{stage}_s" for stage in _STAGES)])
