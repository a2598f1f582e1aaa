"""What the studies share: expected against measured, and logging tables and figures to MLflow."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from tabulate import tabulate

from svmlab import plots
from svmlab.files import write_tables
from svmlab.tracking.run import start_run
from svmlab.tracking.servers import ui_link
from svmlab.tracking.store import Store

EXPERIMENT = "studies"
TRACKED = f"tracking.experiment={EXPERIMENT}"


@dataclass(frozen=True)
class Check:
    study: str
    quantity: str
    measured: float
    low: float
    high: float

    @property
    def holds(self) -> bool:
        return self.low <= self.measured <= self.high


def report(checks: Iterable[Check]) -> int:
    """Print the checks, and return an exit status."""
    done = list(checks)
    rows = [
        (
            c.study,
            c.quantity,
            f"{c.low:g}" if c.low == c.high else f"{c.low:g} to {c.high:g}",
            f"{c.measured:.6g}",
            "ok" if c.holds else "MISSED",
        )
        for c in done
    ]
    print(tabulate(rows, ["study", "quantity", "expected", "measured", ""], disable_numparse=True))
    missed = sum(not check.holds for check in done)
    print(
        f"{len(done) - missed} of {len(done)} hold. They are logged in the experiment {EXPERIMENT}."
    )
    return int(missed > 0)


def markdown(table: pd.DataFrame) -> str:
    def cell(value: Any) -> str:
        if pd.isna(value):
            return ""
        if not isinstance(value, float):
            return str(value)
        return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"

    return tabulate(table.map(cell), "keys", "github", showindex=False, disable_numparse=True)


def log_study(
    name: str,
    tables: Mapping[str, pd.DataFrame],
    figures: Mapping[str, Any],
    metrics: Mapping[str, float] | None = None,
    params: Mapping[str, Any] | None = None,
) -> str:
    """One run that holds what several models show together. Returns its link."""
    store = Store.open(None)
    with (
        start_run(store, EXPERIMENT, name, {"svmlab.kind": "study"}) as run,
        run.artifacts() as folder,
    ):
        run.log(params, metrics)
        write_tables(folder, tables)
        for title, figure in figures.items():
            plots.save(figure, folder / "plots" / title)
    return ui_link(store, run.experiment_id, run.id)
