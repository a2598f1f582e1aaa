"""`svmlab train` and `svmlab tune`."""

import os
import re
import sys
from argparse import Namespace

from svmlab.cli.reporting import report_run, report_sweep
from svmlab.config.composer import Composer
from svmlab.config.overrides import parse
from svmlab.config.plan import Sweeping, make_plan, single_job
from svmlab.config.settings import Settings
from svmlab.errors import InputError, redact


def train(options: Namespace) -> int:
    if options.config_dir:  # a user's YAML may name a class in a module beside it, or here
        sys.path += [str(options.config_dir.resolve()), os.getcwd()]  # noqa: PTH109
    if (options.resolve or options.package) and not options.cfg:
        raise InputError("--resolve and --package change what --cfg prints; add --cfg")
    composer = Composer(options.config_dir)
    if options.cfg or options.info:
        print(redact(_description(options, composer)), end="")
        return 0
    words = options.overrides + ["hydra.mode=RUN"] * options.run
    if options.multirun or Sweeping.of(words, composer).is_asked_for:
        return _sweep(options, composer)
    settings = Settings.of(single_job(options.command, words, composer))

    from svmlab.pipeline.run import execute  # after the checks, so that a typo is refused quickly

    return report_run(execute(settings), settings.tracking.uri)


def _description(options: Namespace, composer: Composer) -> str:
    session, overrides = composer.session, parse(options.overrides)
    with session.open():
        job = composer.job(options.command, overrides)
        if options.info:
            text = session.info(options.info, composer.words(overrides))
        else:
            Settings.of(job)
            whole = composer.whole(overrides)
            text = session.cfg(whole, options.cfg, options.package, options.resolve)
    for key in job.secrets:  # it is shown in the config, and among Hydra's overrides
        text = re.sub(rf"(?<![\w/])({re.escape(key.split('.')[-1])}(=|: ?)).+", r"\1'***'", text)
    return text


def _sweep(options: Namespace, composer: Composer) -> int:
    plan = make_plan(options.command, options.overrides, composer)
    for line in plan.skipped:
        print(f"skipped {line}")
    for note in sorted(plan.notes):
        print(f"warning: {note}")

    from svmlab.pipeline.sweep import sweep

    return report_sweep(plan, sweep(plan, composer))
