"""Where the user may send an output: never over an input, or over a file of another kind."""

import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, NamedTuple

from svmlab.errors import InputError
from svmlab.files import atomic_write, descriptor_of, real_path


class FileKind(NamedTuple):
    """Something that svmlab writes, and how to know it again."""

    name: str
    start: bytes
    """A regular expression for the first bytes, so that a damaged file can be replaced too."""


_BYTES_TO_MATCH = 2**20
_CELL = rb'("([^"]|"")*+"|[^,\n]*+)'

PREDICTIONS = FileKind(
    "a table of predictions",
    rb'(%s,)?prediction(,(?="?(probability_|score(_|\r?\n)))%s)*\r?\n' % (_CELL, _CELL),
)
LEADERBOARD = FileKind("a leaderboard", rb"(.*,)?runs,.*fit_seconds.*,run\r?\n")
CHARTS = {  # as Matplotlib signs them
    ".png": FileKind("a chart", rb"(?s)\x89PNG.{,100}Software\x00Matplotlib"),
    ".svg": FileKind("a chart", rb"(?s)<\?xml.{,1000}<dc:title>Matplotlib"),
    ".pdf": FileKind("a chart", rb"%PDF-1\.\d\n%\xac\xdc \xab\xba"),
}
MODELS = {
    ".npz": {"": FileKind("an svmlab model", rb"(?s)PK.{28}header\.npy.{,400}svmlab-model")},
    ".onnx": {"": FileKind("an ONNX model from svmlab", rb"(?s)\x08.\x12\x06svmlab")},
    ".model": {
        "": FileKind("a LIBSVM model", rb"svm_type |(?s:.{,200})\n(kernel_type|nr_class) "),
        ".range": FileKind("a range file of svm-scale", rb"x\r?\n\S+ \S+\r?\n"),
        ".labels": FileKind("a model's list of labels", rb"\[.*\]\s*\Z"),
    },
}
"""For each format, the files that it writes or removes, by what it adds to the model's name."""


def open_output(
    path: Path, kind: FileKind, inputs: Iterable[Path] = ()
) -> AbstractContextManager[IO[bytes]]:
    """Check a file that the user has named, and open it for writing."""
    check_output(path, kind, inputs)
    return atomic_write(path)


def check_output(path: Path, kind: FileKind, inputs: Iterable[Path] = ()) -> None:
    """Allow a new or empty file, a pipe or device, and an earlier output that is not an input."""
    target = path if path.exists() else real_path(path)  # as in new/../data.csv
    if target.is_dir():
        raise InputError(f"{path} is a folder; name a file in it")
    if not target.is_file():
        return
    if any(source.exists() and target.samefile(source) for source in inputs):
        raise InputError(f"writing {path} would replace the input; choose another name")
    if descriptor_of(path) is None:  # what the shell has opened is added to, and not replaced
        with target.open("rb") as file:
            start = file.read(_BYTES_TO_MATCH)
        if start and not re.match(kind.start, start):
            raise InputError(
                f"writing {path} would replace a file that is not {kind.name}; "
                "choose another name, or remove it first"
            )
