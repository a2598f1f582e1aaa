"""Tracked runs side by side: what varies, which is best, and whether that is more than luck."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from svmlab import plots
from svmlab.errors import InputError, check_choice
from svmlab.plots import comparisons
from svmlab.tracking.store import Store

_DERIVED = ("seed", "gamma", "train_rows", "test_rows", "experiment")
_SHOWN = ("validation_score", "test_accuracy", "test_macro_f1", "fit_seconds", "support_vectors")
_LOWER_IS_BETTER = ("_seconds", "_loss", "_gap", "support_vectors", "iterations", "evaluations")


@dataclass(frozen=True)
class Leaderboard:
    table: pd.DataFrame
    """A row for each setting, best first. Runs that differ only in seed are averaged."""
    varying: list[str]
    metric: str
    runs: list[list[Any]]
    """The runs behind each row, newest first."""

    @staticmethod
    def of(runs: list[Any], metric: str | None = None) -> "Leaderboard":
        runs = [
            r for r in runs if r.info.status == "FINISHED" and "train_accuracy" in r.data.metrics
        ]
        if not runs:
            raise InputError("there is no finished run to compare; run svmlab train first")
        scores = pd.DataFrame([run.data.metrics for run in runs])
        preferred = ("validation_score", "test_accuracy", "train_accuracy")
        metric = metric or next(name for name in preferred if name in scores)
        check_choice("--metric", metric, scores.columns)
        params = pd.DataFrame([_settings_of(run) for run in runs])
        varying = _varying(params)

        rows, members = [], []
        for _, group in params.fillna("").groupby(varying or np.zeros(len(runs)), sort=False):
            own = scores.loc[group.drop_duplicates("seed").index]  # a repeated run counts once
            row = {**group.iloc[0][varying], "runs": len(own)}
            for name in dict.fromkeys([metric, *_SHOWN]):
                if name in scores:
                    row[name] = own[name].mean()
                    if name in (metric, "test_accuracy"):
                        over_folds = own.get(f"{name}_std", own[name] * np.nan).mean()
                        row[f"{name}_std"] = own[name].std() if len(own) > 1 else over_folds
            rows.append(row | {"run": runs[own.index[0]].info.run_id})
            members.append([runs[at] for at in own.index])
        table = pd.DataFrame(rows).iloc[::-1]  # among equals, the earlier run first
        table = table.sort_values(
            metric, ascending=metric.endswith(_LOWER_IS_BETTER), kind="stable"
        )
        if "data" in varying:  # scores on different data are not rivals
            table = table.sort_values("data", kind="stable")
        return Leaderboard(
            table.reset_index(drop=True), varying, metric, [members[at] for at in table.index]
        )

    def winners(self) -> list[int]:
        """The best row for each data set."""
        return self.table.drop_duplicates("data").index.tolist() if "data" in self.varying else [0]

    @property
    def basis(self) -> str:
        if self.metric.startswith("test_"):
            return (
                f"Ranked by {self.metric}, a test score, so the winner's is optimistic; "
                "svmlab tune and split=kfold give validation scores."
            )
        return f"Ranked by {self.metric}."

    def text(self, most: int = 30) -> str:
        shown = self.table.head(most).assign(run=self.table["run"].str[:8])
        for name in shown.columns[len(self.varying) + 1 : -1]:
            if not name.endswith("_std"):
                spreads = (
                    shown.pop(f"{name}_std") if f"{name}_std" in shown else shown[name] * np.nan
                )
                shown[name] = [
                    _cell(name, *pair) for pair in zip(shown[name], spreads, strict=True)
                ]
        if (shown["runs"] == 1).all():
            del shown["runs"]
        rest = f"\n... and {len(self.table) - most} more" if len(self.table) > most else ""
        return (
            tabulate(shown, "keys", showindex=False, disable_numparse=True)
            + f"{rest}\n{self.basis}"
        )

    def save_chart(self, path: Path) -> Path:
        """Curves for one numeric axis, a heat map for two axes, and else a ranking."""
        table, metric, title = self.table.dropna(subset=self.metric), self.metric, "Runs compared"
        numbers = table[self.varying].apply(pd.to_numeric, errors="coerce")
        numeric = [key for key in self.varying if np.isfinite(numbers[key].astype(float)).all()]
        table, spread = (
            table.assign(**{key: numbers[key].astype(float) for key in numeric}),
            f"{metric}_std",
        )
        others = [key for key in self.varying if key not in numeric]
        if len(numeric) == 1 and len(groups := table.groupby(_names(table, others))) <= 8:
            ordered = {str(name): part.sort_values(numeric) for name, part in groups}
            series: Any = {
                n: tuple(p[c].to_numpy() for c in (*numeric, metric, spread))
                for n, p in ordered.items()
            }
            figure = comparisons.curves(series, numeric[0], metric, title)
        elif len(self.varying) == 2:
            grid = table.pivot_table(metric, *self.varying)
            axes = dict(
                zip(self.varying, (grid.index.tolist(), grid.columns.tolist()), strict=True)
            )
            figure = comparisons.heat_map(grid.to_numpy(), axes, metric, title)
        else:
            top = table.head(40)
            scores = top[metric].to_numpy(), top[spread].to_numpy()
            figure = comparisons.ranking(_names(top, self.varying).tolist(), *scores, metric, title)
        return plots.save(figure, path)


def significance(store: Store, first: Any, second: Any) -> str | None:
    """McNemar's exact test on two runs, or None if they were not tested on the same rows."""
    from scipy.stats import binomtest

    rows = first.data.tags.get("svmlab.test_rows")
    if not rows or rows != second.data.tags.get("svmlab.test_rows"):
        return None
    right = []
    for run in (first, second):
        answers = store.table(run, "test_predictions.csv").set_index("row").sort_index()
        right.append((answers["true"] == answers["predicted"]).to_numpy())
    only_first, only_second = int(np.sum(right[0] > right[1])), int(np.sum(right[1] > right[0]))
    p = binomtest(only_first, only_first + only_second).pvalue if only_first + only_second else 1.0
    a, b = first.info.run_id[:8], second.info.run_id[:8]
    verdict = "significant" if p < 0.05 else "not significant"
    return (
        f"On the same {len(right[0]):,} test rows, {a} alone is right on {only_first} "
        f"and {b} alone on {only_second}: {verdict} (McNemar, p = {p:.3g})."
    )


def _settings_of(run: Any) -> dict[str, str]:
    params = {key: value for key, value in run.data.params.items() if not key.startswith("data_")}
    params["data"] = run.data.params.get("data_name", "")
    params["backend"] = run.data.tags.get("svmlab.backend", params.get("backend"))
    if run.data.tags.get("svmlab.kind") == "tune":  # these are results there, and vary by seed
        params |= dict.fromkeys({"C", "kernel.gamma"} & set(params), "tuned")
    return params


def _varying(params: pd.DataFrame) -> list[str]:
    """The keys with several values, less those that only follow from a group's option."""
    keys = [key for key in params if key not in _DERIVED and params[key].nunique() > 1]
    groups = [key for key in ("data", "backend", "kernel", "strategy") if key in keys]

    def follows(key: str, leaders: list[str]) -> bool:
        return bool(leaders) and params.groupby(leaders)[key].nunique().max() == 1

    kept = [key for key in keys if not follows(key, [g for g in keys if key.startswith(f"{g}.")])]
    kept = [key for key in kept if key != "intercept" or not follows(key, groups)]
    return [*groups, *sorted(key for key in kept if key not in groups)]


def _names(table: pd.DataFrame, keys: list[str]) -> pd.Series:
    names = [
        " ".join(f"{key}={row[key]}" for key in keys if row[key] != "")
        for _, row in table.iterrows()
    ]
    return pd.Series(names, table.index)


def _cell(name: str, value: float, spread: float) -> str:
    if np.isnan(value):
        return ""
    text = f"{value:,.0f}" if name == "support_vectors" else f"{value:.4f}"
    return text if np.isnan(spread) else f"{text} ± {spread:.4f}"
