"""`svmlab train` and `svmlab tune`."""

import os
import sys
from argparse import Namespace

import yaml

from svmlab.cli.reporting import report_run, report_sweep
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

    return report_run(execute(settings), settings.tracking.uri)


def _sweep(options: Namespace, composer: Composer) -> int:
    plan = make_plan(options.command, options.overrides, composer)
    for line in plan.skipped:
        print(f"skipped {line}")

    from svmlab.pipeline.sweep import sweep

    return report_sweep(plan, sweep(plan, composer))
