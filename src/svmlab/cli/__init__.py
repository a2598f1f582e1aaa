"""The `svmlab` command: parse, dispatch, and turn a user's error into one line."""

import gc
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from types import FrameType

from svmlab.tracking import mlflow_environment


class Terminated(KeyboardInterrupt):
    """SIGTERM, which ends a run the way Ctrl-C does."""


def main(arguments: Sequence[str] | None = None) -> int:
    from svmlab.cli.arguments import parse_arguments

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # its encoding may lack a letter of a label or path
            stream.reconfigure(errors="backslashreplace")
    options = parse_arguments(sys.argv[1:] if arguments is None else arguments)
    from svmlab.errors import describe, redact

    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        module, function = options.handler.split(":")
        with mlflow_environment():
            return int(getattr(import_module(f"svmlab.cli.{module}"), function)(options) or 0)
    except KeyboardInterrupt as interruption:
        print("svmlab: interrupted", file=sys.stderr)
        return 143 if isinstance(interruption, Terminated) else 130
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if os.environ.get("SVMLAB_DEBUG"):
            print(redact(traceback.format_exc()), end="", file=sys.stderr)
        print(f"svmlab: error: {describe(error)}", file=sys.stderr)
        return 2
    finally:
        signal.signal(signal.SIGTERM, previous)


def console() -> None:
    """The entry point. Most objects here are libraries, which the collector need not walk."""
    gc.set_threshold(200_000, 10, 1000)
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")  # for its servers and workers too
    status = main()
    gc.freeze()
    sys.exit(status)


def _terminate(number: int, frame: FrameType | None) -> None:
    raise Terminated
