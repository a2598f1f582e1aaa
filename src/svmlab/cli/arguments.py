"""The command line's grammar and help."""

import re
from argparse import (
    SUPPRESS,
    Action,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
    RawDescriptionHelpFormatter,
)
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any, NoReturn

from svmlab.tracking import UI_PORT
from svmlab.version import __version__

_OVERVIEW = """\
Train, tune, compare and ship multiclass support vector machines.

  svmlab train                              digits, with the defaults
  svmlab tune data=file data.path=my.csv    find C and gamma for your own file
  svmlab predict latest new.csv             label new rows with the last model
  svmlab ui                                 browse the runs in MLflow"""

_SETTINGS = """\
settings, as KEY=VALUE (--cfg prints them all):
  C=1.0                  the price of a margin violation; inf is the hard margin
  seed=0                 for generated data, splits and solvers
  intercept=             free, penalized or none
  class_weight=          balanced, or {name:weight,...}
  probability=false      calibrate class probabilities
  kernel.gamma=scale     also kernel.degree, kernel.coef0 and kernel.power
  data.path=FILE         also data.label, test_path, drop, features, classes and group
  tracking.experiment=   also tracking.uri and tracking.run_name
  expect.METRIC=[lo,hi]  exit with 1 if a metric falls outside"""

_EXAMPLES = {
    "train": """\
examples:
  svmlab train data=iris backend=cvxpy kernel=poly strategy=dag C=10
  svmlab train data=file data.path=penguins.csv data.label=species
  svmlab train experiment=kernel_circle
  svmlab train -m kernel=linear,rbf strategy=ovo,ovr,dag hydra/launcher=joblib""",
    "tune": """\
  tune.C=[0.1,1,10]      the values to try, like tune.gamma; by default they suit the data
  tune.grid.degree=[2,3] more kernel parameters to search
  tune.cv=5              folds
  tune.scoring=accuracy  any scikit-learn scorer
  tune.search=auto       climb the default grid on large data; grid tries every point
  tune.budget=60         the most seconds to search for; by default there is no limit
  tune.halving=false     drop poor points early, for large data

examples:
  svmlab tune data=file data.path=penguins.csv
  svmlab tune data=wine tune.scoring=f1_macro tune.cv=10""",
}
_FILE_OPTIONS = ("separator", "decimal", "encoding", "sheet")
_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")
_REFUSED = {
    ("-cn", "--config-name", "-cp", "--config-path"): "use --config-dir DIR experiment=NAME",
    ("-sc", "--shell-completion", "--hydra-help"): "leave it out",
    ("--experimental-rerun",): "repeat the overrides in the run's overrides.yaml",
    ("--tracking-uri",): "write tracking.uri=URI",
}


class _Refuse(Action):
    def __call__(self, parser: ArgumentParser, _: Any, value: Any, flag: str | None = None) -> None:
        parser.exit(2, f"svmlab: error: {parser.prog} does not take {flag}; {self.const}\n")


class _Parser(ArgumentParser):
    """Errors take one line. Help lists the options that are on disk, so it cannot go stale."""

    def error(self, message: str) -> NoReturn:
        from svmlab.errors import redact, suggestion

        message = redact(message)
        if typo := re.search(r"COMMAND: invalid choice: '(.*?)' \(choose from (.*)\)", message):
            hint = suggestion(typo[1], re.findall(r"\w+", typo[2]))
            self.exit(2, f"svmlab: error: {typo[1]} is not a command; {hint}\n")
        self.exit(2, f"svmlab: error: {message}; see {self.prog} --help\n")

    def format_help(self) -> str:
        if (command := self.prog.split()[-1]) in _EXAMPLES:
            from svmlab.config.groups import default_options, options_by_group

            lines, defaults = ["stages, as GROUP=OPTION (* is the default):"], default_options()
            for group, options in options_by_group().items():
                names = ", ".join(name + "*" * (name == defaults.get(group)) for name in options)
                lines.append(
                    fill(names, 96, initial_indent=f"  {group:<12}", subsequent_indent=" " * 14)
                )
            gap = "\n" if command == "tune" else "\n\n"
            self.epilog = "\n".join(lines) + f"\n\n{_SETTINGS}{gap}{_EXAMPLES[command]}"
        return super().format_help()


def parse_arguments(words: Sequence[str]) -> Namespace:
    parser = _Parser("svmlab", description=_OVERVIEW, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("--version", action="version", version=f"svmlab {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, handler: str, purpose: str, store: bool = True) -> Any:
        sub = commands.add_parser(
            name, help=purpose, description=purpose, formatter_class=RawDescriptionHelpFormatter
        )
        sub.set_defaults(handler=handler)
        if store:
            sub.add_argument(
                "--tracking-uri", metavar="URI", help="a store other than mlruns/mlflow.db"
            )
        return sub

    purposes = {
        "train": "one tracked run, or with -m a sweep",
        "tune": "search C and gamma by cross-validation, refit and test",
    }
    for name, purpose in purposes.items():
        _add_hydras_flags(command(name, "training:train", purpose, store=False))

    sub = command("compare", "comparing:compare", "a leaderboard of tracked runs")
    sub.add_argument(
        "experiment",
        nargs="?",
        help="an experiment, or a sweep's name or id (default: the last experiment)",
    )
    sub.add_argument(
        "--metric", help="rank by this (default: validation_score, else test_accuracy)"
    )
    sub.add_argument(
        "--runs", nargs=2, metavar="RUN", help="test whether these two differ, by id or name"
    )
    sub.add_argument("--csv", type=Path, metavar="FILE", help="write the table")
    sub.add_argument(
        "--chart", type=Path, metavar="FILE", help="write a chart (.png, .svg or .pdf)"
    )

    model_help = "a model file, runs:/ID/model, models:/NAME/VERSION, or latest"
    sub = command("predict", "predicting:predict", "label a file's rows, as CSV on standard output")
    sub.add_argument("model", help=model_help)
    sub.add_argument("file", type=Path, help="rows in any format that train reads")
    sub.add_argument(
        "--probabilities", "--proba", action="store_true", help="add a column for each class"
    )
    sub.add_argument("--id", metavar="COLUMN", help="copy this column to the output")
    sub.add_argument(
        "-o", "--output", type=_output_file, metavar="FILE", help="write here, whole or not at all"
    )
    sub.add_argument(
        "--spreadsheet",
        action="store_true",
        help="mark text such as =A1 so that no spreadsheet runs it",
    )
    sub.add_argument(
        "--header", action=BooleanOptionalAction, help="whether the first row names the columns"
    )
    for name in _FILE_OPTIONS:
        sub.add_argument(f"--{name}", help=f"as data.{name} in training")

    sub = command("export", "shipping:export", "write a model as .npz, .onnx or LIBSVM's .model")
    sub.add_argument("model", help=model_help)
    sub.add_argument("out", type=Path, help="its ending chooses the format")
    sub = command("serve", "shipping:serve", "MLflow's scoring server, on loopback")
    sub.add_argument("model", help=model_help)
    sub.add_argument("-p", "--port", type=int, default=5001, help="default: %(default)s")
    sub = command("ui", "shipping:ui", "MLflow's UI on this store, on loopback")
    sub.add_argument("-p", "--port", type=int, default=UI_PORT, help="default: %(default)s")
    command(
        "compile", "warm_up:compile_ahead", "compile the solvers now, not on first use", store=False
    )

    if not words:
        parser.print_help()
        parser.exit()
    if words[0] in purposes:
        options = commands.choices[words[0]].parse_intermixed_args(_with_defaults(words[1:]))
        options.command = words[0]
        return options
    return parser.parse_args([_as_option(word) for word in words])


def _add_hydras_flags(sub: ArgumentParser) -> None:
    sub.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    mode = sub.add_mutually_exclusive_group()
    mode.add_argument(
        "-m", "--multirun", action="store_true", help="sweep over comma-separated values"
    )
    mode.add_argument("-r", "--run", action="store_true", help="one run, even of a preset's sweep")
    mode.add_argument(
        "-c", "--cfg", choices=["job", "hydra", "all"], help="print the config (default: job)"
    )
    mode.add_argument(
        "-i", "--info", choices=_INFO, metavar="TOPIC", help=f"print Hydra's {', '.join(_INFO)}"
    )
    sub.add_argument("--resolve", action="store_true", help="with --cfg, resolve interpolations")
    sub.add_argument("-p", "--package", metavar="KEY", help="with --cfg, print only this part")
    sub.add_argument(
        "-cd", "--config-dir", type=Path, metavar="DIR", help="a folder of your own options"
    )
    for flags, remedy in _REFUSED.items():
        sub.add_argument(*flags, nargs="?", action=_Refuse, const=remedy, help=SUPPRESS)


def _with_defaults(words: Sequence[str]) -> list[str]:
    """A bare --cfg or --info must not take the override after it for its value."""
    defaults = {"-c": "job", "--cfg": "job", "-i": "all", "--info": "all"}
    filled = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        is_bare = word in defaults and not re.fullmatch(r"\w[\w-]*", following)
        filled += [word, defaults[word]] if is_bare else [word]
    return filled


def _as_option(word: str) -> str:
    """Every command takes the training spelling of these keys, since messages name them so."""
    word = {"data.header=true": "--header", "data.header=false": "--no-header"}.get(word, word)
    word = re.sub(rf"^data\.({'|'.join(_FILE_OPTIONS)})=", r"--\1=", word)
    return re.sub(r"^tracking\.uri=", "--tracking-uri=", word)


def _output_file(text: str) -> Path:
    if text.endswith("/"):  # `Path` would drop the slash, and a file would take the folder's name
        raise ArgumentTypeError(f"{text} is a folder; name a file in it")
    return Path(text)
