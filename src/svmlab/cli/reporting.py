"""What `svmlab train` and `svmlab tune` print when they end, and their exit status."""

import os
import shlex
import sys
from typing import TYPE_CHECKING

from svmlab.errors import redact

if TYPE_CHECKING:
    from svmlab.pipeline.outcome import Outcome
    from svmlab.pipeline.plan import Plan
    from svmlab.pipeline.sweep import SweepReport


def report_run(outcome: "Outcome", tracking_uri: str | None) -> int:
    from svmlab.pipeline.summary import summary

    print(summary(outcome, _ui_command(tracking_uri)))
    for miss in outcome.misses:
        print(f"svmlab: missed: {miss}", file=sys.stderr)
    return int(bool(outcome.misses))


def report_sweep(plan: "Plan", report: "SweepReport") -> int:
    if board := report.leaderboard:
        print(board.text())
        for row in board.winners():
            best = board.runs[row][0].info
            print(f"Best: {best.run_name}; its model is runs:/{best.run_id}/model")
    reused = f", {report.reused} of them finished earlier" if report.reused else ""
    command = _ui_command(plan.tracking.uri)
    print(
        f"{len(plan.jobs)} runs{reused}. Open {command and f'with {command}, then '}{report.link}"
    )
    for problem in report.problems:
        print(f"svmlab: {problem}", file=sys.stderr)
    return int(bool(report.problems))


def _ui_command(uri: str | None) -> str:
    """What starts the UI. Nothing does if the store is a server."""
    if (uri or os.environ.get("MLFLOW_TRACKING_URI", "")).startswith(("http://", "https://")):
        return ""
    if uri:
        return f"svmlab ui --tracking-uri {shlex.quote(redact(uri))}"
    return "make ui" if "MAKELEVEL" in os.environ else "svmlab ui"
