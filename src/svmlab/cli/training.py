"""`svmlab train` and `svmlab tune`."""

import os
import shlex
import sys
from argparse import Namespace

import yaml

from svmlab.errors import InputError, redact
from svmlab.pipeline.config import Composer
from svmlab.pipeline.overrides import parse
from svmlab.pipeline.plan import make_plan
from svmlab.pipeline.settings import Settings


def train(options: Namespace) -> int:
    if options.config_dir:  # a user's YAML may name a class in a module beside it, or here
        sys.path += [str(options.config_dir.resolve()), os.getcwd()]  # noqa: PTH109
    composer = Composer(options.config_dir)
    if options.multirun or any(word.startswith("sweep=") for word in options.overrides):
        if options.cfg:
            raise InputError("--cfg shows one job; remove -m and the sweep's lists")
        return _sweep(options, composer)
    if any(word.startswith("hydra/launcher") for word in options.overrides):
        raise InputError("a launcher runs a sweep; add -m")
    job = composer.job(options.command, parse(options.overrides))
    settings = Settings.of(job)
    if options.cfg:
        print(redact(yaml.safe_dump(job.config, sort_keys=False, allow_unicode=True)), end="")
        return 0

    from svmlab.pipeline.run import execute  # after the checks, so that a typo is refused quickly
    from svmlab.pipeline.summary import summary

    outcome = execute(settings)
    print(summary(outcome, _ui_command(options.overrides)))
    for miss in outcome.misses:
        print(f"svmlab: missed: {miss}", file=sys.stderr)
    return int(bool(outcome.misses))


def _sweep(options: Namespace, composer: Composer) -> int:
    plan = make_plan(options.command, options.overrides, composer)
    for line in plan.skipped:
        print(f"skipped {line}")

    from svmlab.pipeline.sweep import sweep

    report = sweep(plan, composer)
    if board := report.leaderboard:
        print(board.text())
        for row in board.winners():
            best = board.runs[row][0].info
            print(f"Best: {best.run_name}; its model is runs:/{best.run_id}/model")
    reused = f", {report.reused} of them finished earlier" if report.reused else ""
    command = _ui_command(options.overrides)
    print(
        f"{len(plan.jobs)} runs{reused}. Open {command and f'with {command}, then '}{report.link}"
    )
    for problem in report.problems:
        print(f"svmlab: {problem}", file=sys.stderr)
    return int(bool(report.problems))


def _ui_command(words: list[str]) -> str:
    """What starts the UI. Nothing does if the store is a server."""
    given = parse(word for word in words if word.startswith("tracking.uri=")).get("tracking.uri")
    if (given or os.environ.get("MLFLOW_TRACKING_URI", "")).startswith(("http://", "https://")):
        return ""
    if given:
        return f"svmlab ui --tracking-uri {shlex.quote(redact(given))}"
    return "make ui" if "MAKELEVEL" in os.environ else "svmlab ui"
