"""What `svmlab train` and `svmlab tune` print when they end, and their exit status."""

import os
import sys
from typing import TYPE_CHECKING

from svmlab.errors import redact

if TYPE_CHECKING:
    from svmlab.config.plan import Plan
    from svmlab.pipeline.sweep import SweepReport
    from svmlab.report.outcome import Outcome


def report_run(outcome: "Outcome", tracking_uri: str | None) -> int:
    from svmlab.report.summary import summary

    print(summary(outcome, _ui_command(tracking_uri)))
    for miss in outcome.misses:
        print(f"svmlab: missed: {miss}", file=sys.stderr)
    return int(bool(outcome.misses))


def report_sweep(plan: "Plan", report: "SweepReport") -> int:
    if board := report.leaderboard:
        print(board.text())
    for line in report.verdict:
        print(line)
    reused = f", {report.reused} of them finished earlier" if report.reused else ""
    command = _ui_command(plan.tracking.uri)
    print(
        f"{len(plan.jobs)} runs{reused}. Open {command and f'with {command}, then '}{report.link}"
    )
    for problem in report.problems:
        print(f"svmlab: {redact(problem)}", file=sys.stderr)
    return int(bool(report.problems))


def _ui_command(uri: str | None) -> str:
    """What starts the UI. Nothing does if the store is a server."""
    from svmlab.tracking.uris import is_server, resolve_uri, store_option

    if is_server(resolve_uri(uri)):
        return ""
    if option := store_option(uri):
        return f"svmlab ui {option}"
    return "make ui" if "MAKELEVEL" in os.environ else "svmlab ui"
