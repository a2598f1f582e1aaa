"""Rankings as a table, a chart and a verdict, and whether a difference is more than luck."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from svmlab import plots
from svmlab.errors import InputError, check_choice, listing
from svmlab.plots import comparisons
from svmlab.tracking import tags
from svmlab.tracking.latest import deciding
from svmlab.tracking.ranking import Candidate, Ranking, rank
from svmlab.tracking.store import Store

_SHOWN = ("validation_score", "test_accuracy", "test_macro_f1", "fit_seconds", "support_vectors")


@dataclass(frozen=True)
class Leaderboard:
    rankings: list[Ranking]

    @staticmethod
    def of(runs: list[Any], metric: str | None = None) -> "Leaderboard":
        if not (runs := [run for run in runs if tags.has_trained(run)]):
            raise InputError("there is no finished run to compare; run svmlab train first")
        if metric:
            check_choice("--metric", metric, sorted({m for run in runs for m in run.data.metrics}))
        return Leaderboard(rank(runs, metric))

    @property
    def varying(self) -> list[str]:
        return list(self.rankings[0].candidates[0].settings)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each candidate, ranking by ranking. `rank` starts again in each."""
        metrics = [ranking.metric for ranking in self.rankings]
        shown = _measured([one for r in self.rankings for one in r.candidates], metrics)
        return pd.concat([_table(ranking, shown) for ranking in self.rankings], ignore_index=True)

    def text(self, most: int = 30) -> str:
        return "\n\n".join(_text(ranking, most) for ranking in self.rankings)

    def verdict(self) -> list[str]:
        """What each ranking shows, in a sentence."""
        return [sentence for ranking in self.rankings for sentence in _verdict(ranking)]

    def save_chart(self, path: Path) -> Path:
        """Curves for one numeric axis, a heat map for two axes and a winner, and else dots."""
        metric, sole, varying = self._charted_metric(), deciding(self.rankings), self.varying
        table = pd.concat([_table(r, [metric]) for r in self.rankings], ignore_index=True)
        table, spread = table.dropna(subset=metric), f"{metric}_std"
        title = "Runs compared"
        if sole and len(sole.leaders) > 1:
            title += f": {len(sole.leaders)} tie for best"
        numbers = table[varying].apply(pd.to_numeric, errors="coerce")
        numeric = [key for key in varying if np.isfinite(numbers[key].astype(float)).all()]
        table = table.assign(**{key: numbers[key].astype(float) for key in numeric})
        others = [key for key in varying if key not in numeric]
        if len(numeric) == 1 and len(groups := table.groupby(_names(table, others))) <= 8:
            ordered = {str(name): part.sort_values(numeric) for name, part in groups}
            series: Any = {
                n: tuple(p[c].to_numpy() for c in (*numeric, metric, spread))
                for n, p in ordered.items()
            }
            figure = comparisons.curves(series, numeric[0], metric, title)
        elif len(varying) == 2 and sole:
            grid = table.pivot_table(metric, *varying)
            axes = dict(zip(varying, (grid.index.tolist(), grid.columns.tolist()), strict=True))
            winner = table.loc[sole.candidates.index(sole.leaders[0])]
            row, column = (values.index(winner[key]) for key, values in axes.items())
            figure = comparisons.heat_map(grid.to_numpy(), axes, metric, title, (row, column))
        else:
            top = table.head(40)
            scores = top[metric].to_numpy(), top[spread].to_numpy()
            figure = comparisons.ranking(_names(top, varying).tolist(), *scores, metric, title)
        return plots.save(figure, path)

    def _charted_metric(self) -> str:
        """A chart has one axis, so rankings by different measures are drawn by test accuracy."""
        ranked = [ranking for ranking in self.rankings if not ranking.objection]
        if len({(ranking.metric, ranking.scorers) for ranking in ranked}) == 1:
            return ranked[0].metric
        candidates = [one for ranking in self.rankings for one in ranking.candidates]
        is_tested = any(np.isfinite(one.mean("test_accuracy")) for one in candidates)
        return "test_accuracy" if is_tested else "train_accuracy"


def _measured(candidates: list[Candidate], first: list[str]) -> list[str]:
    """These metrics and then the usual ones, less those that no candidate has."""
    names = dict.fromkeys([*first, *_SHOWN])
    return [name for name in names if any(not np.isnan(one.mean(name)) for one in candidates)]


def _table(ranking: Ranking, metrics: list[str]) -> pd.DataFrame:
    scores = [one.mean(ranking.metric) for one in ranking.candidates]
    rows = []
    for one, score in zip(ranking.candidates, scores, strict=True):
        row: dict[str, Any] = {**one.settings, "runs": len(one.runs)}
        for name in metrics:
            row[name] = one.mean(name)
            if name in (metrics[0], "validation_score", "test_accuracy"):
                over_folds = one.mean(f"{name}_std")
                row[f"{name}_std"] = one.values(name).std(ddof=1) if one.runs[1:] else over_folds
        row["missed"] = sum(not tags.is_good(run) for run in one.runs)
        row["rank"] = "" if ranking.objection else scores.index(score) + 1
        row["ranked_by"] = "" if ranking.objection else ranking.metric
        rows.append(row | {"run": one.representative.info.run_id})
    return pd.DataFrame(rows)


def _text(ranking: Ranking, most: int) -> str:
    metrics = _measured(ranking.candidates, [ranking.metric])
    table = _table(ranking, metrics).head(most)
    shown = table[[key for key in ranking.candidates[0].settings if (table[key] != "").any()]]
    if (table["runs"] > 1).any():
        shown["runs"] = table["runs"]
    for name in metrics:
        spreads = table.get(f"{name}_std", table[name] * np.nan)
        shown[name] = [_cell(name, *pair) for pair in zip(table[name], spreads, strict=True)]
    if table["missed"].any():
        shown["bounds"] = np.where(table["missed"], "missed", "")
    shown["run"] = table["run"].str[:8]
    lines = [tabulate(shown, "keys", showindex=False, disable_numparse=True)]
    if len(ranking.candidates) > most:
        lines.append(f"... and {len(ranking.candidates) - most} more")
    return "\n".join([*lines, *_basis(ranking)])


def _basis(ranking: Ranking) -> Iterator[str]:
    if any(len(one.runs) > 1 for one in ranking.candidates):
        yield "A row of several runs is their mean over seeds."
    if ranking.objection:
        yield f"Not ranked: {ranking.objection}."
    elif len(ranking.candidates) > 1 and ranking.metric.startswith("test_"):
        yield (
            f"Ranked by {ranking.metric}, a test score, so the top one is optimistic; "
            "svmlab tune and split=kfold give validation scores."
        )
    elif len(ranking.candidates) > 1:
        yield f"Ranked by {ranking.metric}."


def _verdict(ranking: Ranking) -> Iterator[str]:
    metric, first, leaders = ranking.metric, ranking.candidates[0], ranking.leaders
    place = f" on {first.settings['data']}" if "data" in first.settings else ""
    if leaders:
        seeds = len(leaders[0].runs)
        score = f"{'mean ' if seeds > 1 else ''}{metric} {leaders[0].mean(metric):.4f}"
        score += f" over {seeds} seeds" if seeds > 1 else ""
        score += "" if first in leaders else ", of those that met their bounds"
        names = [_name({k: v for k, v in one.settings.items() if k != "data"}) for one in leaders]
        if len(leaders) > 1:
            yield f"A tie{place} between {listing(names)}, each with {score}."
        else:
            model = f"runs:/{leaders[0].representative.info.run_id}/model"
            whose = "its newest seed's" if seeds > 1 else "its"
            yield f"Best{place}: {names[0]}, with {score}; {whose} model is {model}"
    elif not ranking.objection and len(ranking.candidates) == 1 < (seeds := len(first.runs)):
        yield f"The mean {metric}{place} over {seeds} seeds is {first.mean(metric):.4f}."


def significance(store: Store, first: Any, second: Any) -> str | None:
    """McNemar's exact test on two runs, or None if they were not tested on the same rows."""
    from scipy.stats import binomtest

    rows, other_rows = (run.data.tags.get(tags.TEST_ROWS) for run in (first, second))
    data, other_data = (run.data.params["data_fingerprint"] for run in (first, second))
    if not (rows and other_rows and (rows == other_rows or data == other_data)):
        return None
    tables = [store.table(run, "test_predictions.csv") for run in (first, second)]
    tables = [table.astype({"row": int}).set_index("row").sort_index() for table in tables]
    # Releases tag the same rows differently, but in the same data their positions settle it.
    if rows != other_rows and not tables[0].index.equals(tables[1].index):
        return None
    right = [(table["true"] == table["predicted"]).to_numpy() for table in tables]
    only_first, only_second = int(np.sum(right[0] > right[1])), int(np.sum(right[1] > right[0]))
    p = binomtest(only_first, only_first + only_second).pvalue if only_first + only_second else 1.0
    a, b = first.info.run_id[:8], second.info.run_id[:8]
    verdict = "significant" if p < 0.05 else "not significant"
    return (
        f"On the same {len(right[0]):,} test rows, {a} alone is right on {only_first} "
        f"and {b} alone on {only_second}: {verdict} (McNemar, p = {p:.3g})."
    )


def _name(settings: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items() if value != "")


def _names(table: pd.DataFrame, keys: list[str]) -> pd.Series:
    return pd.Series([_name(dict(row[keys])) for _, row in table.iterrows()], table.index)


def _cell(name: str, value: float, spread: float) -> str:
    if np.isnan(value):
        return ""
    text = f"{value:,.0f}" if name == "support_vectors" else f"{value:.4f}"
    return text if np.isnan(spread) else f"{text} ± {spread:.4f}"
