"""Where real data comes from: a user's file, scikit-learn's bundle, or a download."""

import os
import urllib.request
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np

from svmlab.data.readers import read
from svmlab.data.source import Source
from svmlab.data.table import ReadOptions, Table
from svmlab.errors import InputError, check_choice, check_flag
from svmlab.files import atomic_write
from svmlab.model.schema import Schema


def data_folder() -> Path:
    return Path(os.environ.get("SVMLAB_DATA") or "data")


@dataclass(frozen=True, kw_only=True)
class File(Source):
    path: str | None = None
    test_path: str | None = None
    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str = ReadOptions.encoding
    sheet: str | None = None

    def __post_init__(self) -> None:
        if not self.path:
            raise InputError("data=file needs a file; add data.path=your.csv")
        if self.header is not None:
            check_flag("data.header", self.header)
        if self.decimal is not None:
            check_choice("data.decimal", self.decimal, [".", ","])
        if self.separator is not None and len(self.separator) != 1:
            raise InputError(f"data.separator={self.separator} is not valid; use one character")

    @property
    def title(self) -> str:
        return Path(str(self.path)).name

    def table(self, seed: int) -> Table:
        path, *test_path = self._paths
        return read(path, self._options, test_path)

    def test_table(self, table: Table, schema: Schema) -> Table | None:
        path, *test_path = self._paths
        return read(test_path[0], self._options.as_in(schema), [path]) if test_path else table.test

    @property
    def _paths(self) -> list[Path]:
        return [Path(str(p)).expanduser() for p in (self.path, self.test_path) if p is not None]

    @property
    def _options(self) -> ReadOptions:
        texts = [*(self.categorical or ()), self.group_column, self.id]
        return ReadOptions(
            separator=self.separator,
            header=self.header,
            decimal=self.decimal,
            encoding=self.encoding,
            sheet=self.sheet,
            label=None if self.label is None else str(self.label),
            as_text=tuple(str(name) for name in texts if name is not None),
            missing=self.markers,
        )


@dataclass(frozen=True, kw_only=True)
class Bundled(Source):
    """One of the small sets that come with scikit-learn."""

    name: str

    def __post_init__(self) -> None:
        check_choice("data.name", self.name, ["digits", "iris", "wine", "breast_cancer"])

    @property
    def title(self) -> str:
        return self.name

    def image_shape(self) -> tuple[int, int] | None:
        return (8, 8) if self.name == "digits" else None

    def table(self, seed: int) -> Table:
        from sklearn import datasets

        bunch = getattr(datasets, f"load_{self.name}")()
        return Table.of(bunch.data, bunch.target_names[bunch.target], bunch.feature_names)


@dataclass(frozen=True, kw_only=True)
class Mnist012(Source):
    """216 MNIST images (LeCun, Cortes and Burges) of 0, 1 and 2, reduced to 14 by 14."""

    url: str
    sha256: str
    title = "mnist012"

    @property
    def path(self) -> Path:
        return data_folder() / self.url.rsplit("/", 1)[-1]

    def image_shape(self) -> tuple[int, int]:
        return 14, 14

    def table(self, seed: int) -> Table:
        if self.path.exists():
            self._verify(self.path.read_bytes(), self.path)
        else:
            self._download()
        rows = np.load(self.path, allow_pickle=False)
        return Table.of(rows[:, :-1], rows[:, -1].astype(int))

    def _download(self) -> None:
        try:
            with urllib.request.urlopen(self.url, timeout=20) as response:
                content = response.read()
        except OSError as error:
            raise InputError(
                f"mnist012 could not be downloaded ({error}); save {self.url} in {data_folder()}, "
                "or point SVMLAB_DATA at a folder that has it"
            ) from error
        self._verify(content, self.url)
        with atomic_write(self.path) as file:
            file.write(content)

    def _verify(self, content: bytes, origin: object) -> None:
        if sha256(content).hexdigest() != self.sha256:
            raise InputError(f"{origin} does not have mnist012's checksum; fetch it again")


@dataclass(frozen=True, kw_only=True)
class OpenML(Source):
    """A set from openml.org, fetched once and then read from the data folder."""

    name: str | None = None
    version: int | str = 1

    def __post_init__(self) -> None:
        if not self.name:
            raise InputError("data=openml needs a name; add data.name=credit-g, for example")

    @property
    def title(self) -> str:
        return str(self.name)

    def table(self, seed: int) -> Table:
        from sklearn.datasets import fetch_openml

        try:  # scikit-learn's other parser, pandas, fails on quoted values such as anneal's '?'
            bunch = fetch_openml(
                self.name,
                version=self.version,
                data_home=data_folder(),
                n_retries=1,
                parser="liac-arff",
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"OpenML did not give {self.name} ({error}); check the name, version and network"
            ) from error
        if bunch.frame is None:
            return Table.of(bunch.data, bunch.target)
        return Table(
            bunch.frame,
            label=next(iter(bunch.target_names), None),
            nominal=frozenset(bunch.frame.select_dtypes("category").columns),
            other_targets=frozenset(bunch.target_names),
        )
