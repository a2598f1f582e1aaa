"""`svmlab compare`."""

from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from svmlab.errors import InputError, check_choice, suggestion
from svmlab.files import csv_for_spreadsheets
from svmlab.outputs import CHARTS, LEADERBOARD, check_output, open_output
from svmlab.report.leaderboard import Leaderboard, significance
from svmlab.tracking import tags
from svmlab.tracking.store import Store, find_run


def compare(options: Namespace) -> None:
    if options.chart:
        check_choice("the chart's ending", ending := options.chart.suffix.lower(), CHARTS)
        check_output(options.chart, CHARTS[ending])
    if options.csv:
        check_output(options.csv, LEADERBOARD)
    store = Store.open(options.tracking_uri, create=False)
    name, runs = store.select(options.experiment)
    if options.runs:
        runs = [_find(runs, wanted) for wanted in options.runs]
    board = Leaderboard.of(runs, options.metric)
    tests = _tests(store, board, runs if options.runs else [])
    print(name, board.text(), *board.verdict(), *tests, sep="\n", flush=True)

    if options.csv:
        with open_output(options.csv, LEADERBOARD) as file:
            file.write(csv_for_spreadsheets(board.table).encode())
    if options.chart:
        with TemporaryDirectory() as folder, open_output(options.chart, CHARTS[ending]) as file:
            file.write(board.save_chart(Path(folder, f"chart{ending}")).read_bytes())


def _tests(store: Store, board: Leaderboard, chosen: list[Any]) -> list[str]:
    """McNemar's test on the two chosen runs, or else on the best two of each ranking."""
    if chosen:
        if verdict := significance(store, *chosen):
            return [verdict]
        raise InputError(
            "these runs were tested on different rows; give both one data.test_path, "
            "or the same data, split and seed"
        )
    pairs = [ranking.candidates[:2] for ranking in board.rankings if ranking.leaders]
    verdicts = [significance(store, a.representative, b.representative) for a, b in pairs]
    return [verdict for verdict in verdicts if verdict]


def _find(runs: list[Any], wanted: str) -> Any:
    trained = [run for run in runs if tags.has_trained(run)]
    if found := find_run(trained, wanted):
        return found
    names = [run.info.run_name for run in trained]
    raise InputError(f"{wanted} is no finished run here; {suggestion(wanted, names)}")
