"""`svmlab compare`."""

from argparse import Namespace
from typing import Any

from svmlab.errors import InputError, check_choice, suggestion
from svmlab.files import atomic_write, csv_for_spreadsheets
from svmlab.pipeline.leaderboard import Leaderboard, significance
from svmlab.tracking.store import Store


def compare(options: Namespace) -> None:
    if options.chart:
        check_choice("the chart's ending", options.chart.suffix.lower(), [".png", ".svg", ".pdf"])
    store = Store.open(options.tracking_uri, create=False)
    name, runs = store.select(options.experiment)
    if options.runs:
        runs = [_find(runs, wanted) for wanted in options.runs]
    board = Leaderboard.of(runs, options.metric)
    print(f"{name}\n{board.text()}")

    rivals = runs if options.runs else [own[0] for own in board.runs[:2]]
    if len(rivals) == 2 and (verdict := significance(store, *rivals)):
        print(verdict)
    elif options.runs:
        raise InputError(
            "these runs were tested on different rows; use the same data, split and seed"
        )
    if options.csv:
        with atomic_write(options.csv) as file:
            file.write(csv_for_spreadsheets(board.table).encode())
    if options.chart:
        board.save_chart(options.chart)


def _find(runs: list[Any], wanted: str) -> Any:
    for run in runs:
        if run.info.run_name == wanted or run.info.run_id.startswith(wanted):
            return run
    raise InputError(
        f"{wanted} is no run here; {suggestion(wanted, [run.info.run_name for run in runs])}"
    )
