"""The settings of Hsu and Lin (2002) and of LIBSVM's practical guide, on SVMLAB_DATA/bench/*.npz.

The expected counts are those of LIBSVM, or of an independent solver for the joint methods. Three
rows are allowed either way, since tied votes are broken differently.
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

from pipelines.report import TRACKED, Check, report
from svmlab.data.sources import data_folder
from svmlab.pipeline import train


class Cell(NamedTuple):
    data: str
    strategy: str
    C: float
    gamma: float
    correct: int
    dual_objective: float | None = None
    preprocess: str = "minmax"


CELLS = [
    Cell("dna", "ovo", 8, 2**-6, 1132, preprocess="none"),
    Cell("dna", "dag", 8, 2**-6, 1131, preprocess="none"),
    Cell("dna", "ovr", 4, 2**-6, 1136, preprocess="none"),
    Cell("dna", "weston_watkins", 8, 2**-6, 1134, 336.646, "none"),
    Cell("dna", "crammer_singer", 2, 2**-6, 1137, 331.828, "none"),
    Cell("satimage", "ovo", 16, 1, 1826),
    Cell("satimage", "dag", 16, 1, 1825),
    Cell("satimage", "ovr", 4, 2, 1834),
    Cell("satimage", "weston_watkins", 4, 1, 1825, 1573.314),
    Cell("satimage", "crammer_singer", 4, 4, 1847, 681.978),
    Cell("shuttle", "ovo", 2048, 8, 14489),
    Cell("shuttle", "dag", 2048, 8, 14489),
    Cell("shuttle", "ovr", 512, 16, 14487),
    Cell("letter", "ovo", 16, 4, 4886),
    Cell("letter", "dag", 16, 4, 4885),
    Cell("svmguide1", "ovo", 1, 0.25, 2677, preprocess="none"),
    Cell("svmguide1", "ovo", 1, 0.25, 3846),
    Cell("svmguide1", "ovo", 2, 2, 3875),
    Cell("svmguide3", "ovo", 128, 0.125, 36),
]


def is_at_hand(cell: Cell) -> bool:
    return (data_folder() / "bench" / f"{cell.data}.npz").exists()


def check(cell: Cell) -> Iterator[Check]:
    name = f"{cell.data} {cell.strategy} C={cell.C:g} {cell.preprocess}"
    metrics = train(
        f"data.path={data_folder() / 'bench' / cell.data}.npz",
        *(f"strategy={cell.strategy}", f"C={cell.C}", f"kernel.gamma={cell.gamma}"),
        f"intercept={'none' if cell.strategy == 'crammer_singer' else 'null'}",
        *(
            f"preprocess={cell.preprocess}",
            "evaluation=minimal",
            TRACKED,
            f"tracking.run_name={name}",
        ),
    ).metrics
    allowed = 3 if cell.correct > 100 else 0
    yield Check(
        "published",
        f"{name}: rows right",
        metrics["test_correct"],
        cell.correct - allowed,
        cell.correct + allowed,
    )
    if optimum := cell.dual_objective:
        yield Check(
            "published", f"{name}: dual", metrics["dual_objective"], optimum - 0.02, optimum + 0.02
        )


def checks() -> Iterator[Check]:
    if absent := sorted({cell.data for cell in CELLS if not is_at_hand(cell)}):
        print(f"Not in {data_folder() / 'bench'}, so left out: {', '.join(absent)}.")
    for cell in filter(is_at_hand, CELLS):
        yield from check(cell)


if __name__ == "__main__":
    sys.exit(report(checks()))
