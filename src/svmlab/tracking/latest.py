"""Which run `latest` means. It is worked out from the runs, so no stored mark can go stale."""

from typing import NamedTuple

from mlflow.entities import Run

from svmlab.errors import InputError
from svmlab.tracking import tags
from svmlab.tracking.ranking import Ranking, rank
from svmlab.tracking.store import Store
from svmlab.tracking.uris import store_option


class Choice(NamedTuple):
    run: Run
    reason: str


def find_latest(store: Store) -> Choice:
    """The model of the run or sweep that ended last, of those that have a good one."""
    seen = set()
    for run in store.recent(f"tags.{tags.KIND} LIKE '%'", by="end_time"):
        if (family := run.data.tags.get(tags.PARENT, run.info.run_id)) in seen:
            continue
        if _is_in_sweep(store, run):
            seen.add(family)
            jobs = [job for job in store.jobs(family) if tags.has_trained(job)]
            if jobs and (choice := choose(rank(jobs), jobs)):
                return choice
        elif tags.is_good(run):
            return Choice(run, "the last run to finish and meet its bounds")
    raise InputError("no finished run has a model that met its bounds; run svmlab train first")


def _is_in_sweep(store: Store, run: Run) -> bool:
    """Whether the run is a sweep or one of its jobs. A parent of another kind makes no sweep."""
    if tags.JOB in run.data.tags:  # which holds even if its parent was deleted
        return True
    if parent := run.data.tags.get(tags.PARENT):
        return bool(store.newest(f"attributes.run_id = '{parent}' and tags.{tags.KIND} = 'sweep'"))
    return bool(run.data.tags[tags.KIND] == "sweep")


def choose(rankings: list[Ranking], jobs: list[Run]) -> Choice | None:
    """The job that stands for a sweep: its winner, or else the newest that met its bounds."""
    if ranking := deciding(rankings):
        winner, ties = ranking.leaders[0], len(ranking.leaders)
        seeds = len(winner.runs)
        what = f"{ties} settings that tie in the sweep" if ties > 1 else "the sweep's winner"
        what = f"the newest run of {what}" if ties > 1 or seeds > 1 else what
        by = f"mean {ranking.metric} over {seeds} seeds" if seeds > 1 else ranking.metric
        return Choice(winner.representative, f"{what}, by {by}")
    newest = next(filter(tags.is_good, jobs), None)
    reason = "the sweep's newest job that met its bounds, as there is no single winner"
    return Choice(newest, reason) if newest else None


def deciding(rankings: list[Ranking]) -> Ranking | None:
    """The ranking that names a sweep's winner. Jobs on several data sets have no single one."""
    data_sets = {ranking.candidates[0].settings.get("data") for ranking in rankings}
    return rankings[0] if len(data_sets) == 1 and rankings[0].leaders else None


def model_names(run_id: str, tracking_uri: str | None, is_latest: bool) -> str:
    """What the next command can call the model of a run that has just ended."""
    names = f"{'`latest`, or ' if is_latest else ''}runs:/{run_id}/model"
    return f"{names}, with {option}" if (option := store_option(tracking_uri)) else names
