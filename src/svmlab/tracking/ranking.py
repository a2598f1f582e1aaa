"""Which runs can be compared, by what, and which of them is best."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from mlflow.entities import Run
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from svmlab.tracking import tags

_DERIVED = ("seed", "gamma", "train_rows", "test_rows", "experiment")
_COLUMN_CHOICES = ("data.features", "data.drop", "data.categorical")
_LOWER_IS_BETTER = (
    *("_seconds", "_loss", "_gap", "_std", "support_vectors", "iterations", "evaluations"),
    *("_misclassified", "_inside_margin", "_by_several", "_by_none", "primal_objective"),
)


@dataclass(frozen=True, eq=False)
class Candidate:
    """Runs that differ only in their seed."""

    settings: dict[str, str]
    """Those that vary among all the runs compared. One that does not apply is empty."""
    runs: list[Run]
    """One for each seed, newest first."""

    @property
    def representative(self) -> Run:
        """The newest run that met its bounds, if any did. The best seed would only be lucky."""
        return next(filter(tags.is_good, self.runs), self.runs[0])

    def values(self, metric: str) -> np.ndarray:
        return np.array([run.data.metrics.get(metric, np.nan) for run in self.runs])

    def mean(self, metric: str) -> float:
        """Rounded, so that the order of a sum cannot break a tie. NaN if a run lacks the metric."""
        return float(f"{self.values(metric).mean():.12g}")


@dataclass(frozen=True)
class Ranking:
    """Candidates on the same data. The best is first, and among equals the newest."""

    candidates: list[Candidate]
    metric: str
    objection: str = ""
    """Why the candidates are only listed, if the metric cannot rank them."""

    @property
    def scorers(self) -> frozenset[str]:
        """What the metric measures, if it is a validation score: `tune.scoring`, or accuracy."""
        is_validation = self.metric.startswith("validation_score")
        runs = [run for one in self.candidates for run in one.runs] if is_validation else []
        return frozenset(run.data.params.get("tune.scoring", "accuracy") for run in runs)

    @property
    def leaders(self) -> list[Candidate]:
        """The best of those that met their bounds: several in a tie, and none without a rival."""
        if self.objection or len(self.candidates) == 1:
            return []
        good = [one for one in self.candidates if tags.is_good(one.representative)]
        return [one for one in good if one.mean(self.metric) == good[0].mean(self.metric)]


def rank(runs: list[Run], metric: str | None = None) -> list[Ranking]:
    """A ranking for each data set, of trained runs that are listed newest first."""
    data_sets = _data_sets(runs)
    params = pd.DataFrame([_settings_of(run) for run in runs])
    params["data"] = _data_titles(runs, data_sets)
    varying = _varying(params)
    seeds: dict[tuple[str, tuple[str, ...]], dict[str, Run]] = defaultdict(dict)
    for run, (_, row) in zip(runs, params.fillna("").iterrows(), strict=True):
        seeds[row["data"], tuple(row[varying])].setdefault(row["seed"], run)  # repeats count once

    rivals: dict[str, list[Candidate]] = defaultdict(list)
    for (title, values), own in seeds.items():
        rivals[title].append(Candidate(dict(zip(varying, values, strict=True)), [*own.values()]))
    return [ranking for title in sorted(rivals) for ranking in _rankings(rivals[title], metric)]


def _rankings(candidates: list[Candidate], asked: str | None) -> list[Ranking]:
    """Those that have a score, ranked by one that they all have, and then any that have none."""

    def having(metric: str) -> list[Candidate]:
        return [one for one in candidates if not np.isnan(one.mean(metric))]

    validated = having("validation_score")
    is_validated = validated and set(having("test_accuracy")) <= set(validated)
    metric = asked or ("validation_score" if is_validated else "test_accuracy")
    scored, found = having(metric), []
    if len(scorers := Ranking(scored, metric).scorers) > 1:
        objection = (
            f"their validation scores are of different kinds ({', '.join(sorted(scorers))}); "
            "svmlab compare --metric test_accuracy ranks them"
        )
        found.append(Ranking(scored, metric, objection))
    elif scored:
        is_descending = not metric.endswith(_LOWER_IS_BETTER)
        scored.sort(key=lambda one: one.mean(metric), reverse=is_descending)
        found.append(Ranking(scored, metric))
    if rest := [one for one in candidates if one not in scored]:
        lack = asked or "score on held-out rows"
        found.append(Ranking(rest, "train_accuracy", f"these runs have no {lack}"))
    return found


def _data_sets(runs: list[Run]) -> list[int]:
    """A number for each run, equal for those on the same data.

    That is data with the same fingerprint. Rows that differ only by a generator's seed count as the
    same too, as does a source that one sweep read with several seeds or choices of columns.
    """
    current = {run.info.run_id for run in tags.last_tries(runs)}
    links = []
    for at, run in enumerate(runs):
        params = run.data.params
        keys = [key for key in sorted(params) if key.split(".")[0] == "data"]
        source = [(key, params[key]) for key in keys if key not in _COLUMN_CHOICES]
        links.append((at, params.get("data_fingerprint", run.info.run_id)))
        if "data.rows" in params and "data.path" not in params:
            links.append((at, repr(source)))
        elif run.info.run_id in current:
            links.append((at, repr((run.data.tags[tags.PARENT], source))))
    positions, marks = zip(*links, strict=True)
    shared = coo_array((np.ones(len(links)), (positions, pd.factorize(np.array(marks))[0])))
    return list(connected_components(shared @ shared.T, directed=False)[1])


def _data_titles(runs: list[Run], data_sets: list[int]) -> list[str]:
    """A data set's name. Namesakes add the settings that differ, and if need be a fingerprint."""
    params = pd.DataFrame([run.data.params for run in runs])
    newest = params.reindex(columns=["data_name", "data_fingerprint"]).groupby(data_sets).first()
    names, fingerprints = (newest[column].astype(str) for column in newest)
    titles, sources = names, params.filter(regex=r"^data\.").sort_index(axis=1).groupby(data_sets)
    for key, values in sources.first().where(sources.nunique() == 1).items():
        differs = values.notna() & (values.groupby(names).transform("nunique") > 1)
        titles = titles.mask(differs, titles + f" {key}=" + values.astype(str))
    titles = titles.mask(titles.duplicated(keep=False), titles + " (" + fingerprints.str[:8] + ")")
    return list(titles[data_sets])


def _settings_of(run: Run) -> dict[str, str]:
    params = {key: value for key, value in run.data.params.items() if not key.startswith("data_")}
    params["backend"] = run.data.tags.get(tags.BACKEND, params.get("backend", ""))
    if run.data.tags.get(tags.KIND) == "tune":  # these are results there, and vary by seed
        grid = params.get("tune.grid", "")
        searched = {"C", "kernel.gamma", *(f"kernel.{word}" for word in re.findall(r"\w+", grid))}
        searched -= set(run.data.tags.get(tags.HELD, "").split())
        params |= dict.fromkeys(searched & set(params), "tuned")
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
