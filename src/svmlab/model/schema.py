"""What training decided that each column means. `data.decoding` applies it to any later rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar


@dataclass(frozen=True)
class Number:
    kind: ClassVar[str] = "number"
    name: str
    has_thousands: bool = False
    """Whether training saw a thousand or more. If not, `5,125` is not taken for 5125 unasked."""
    takes_percent: bool = True
    """Whether `12%` is 12. Where training saw only plain fractions, it could as well be 0.12."""
    currency: str | None = None
    """The sign that training saw. An amount in any other currency is refused."""


@dataclass(frozen=True)
class Category:
    kind: ClassVar[str] = "category"
    name: str
    values: tuple[str, ...]
    """A cell's code is its position here."""
    if_missing: str | None = None
    """The value that a missing cell counts as. None leaves the cell to the preprocessor."""
    ignores_case: bool = False
    """Whether even short codes, such as `Mb` and `MB`, match in any letter case."""


Column = Number | Category
COLUMN_KINDS: dict[str, type[Column]] = {Number.kind: Number, Category.kind: Category}


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...] = ()
    """The features, in order. Empty if they have only positions, as in a sparse format."""
    label: str | None = None
    layout: tuple[str, ...] = ()
    """Every column of the training file, by which a file without a header is aligned."""
    named: bool = True
    """Whether the names came from the data, and are not mere positions."""
    decimal: str | None = None
    """The training file's decimal mark, which holds for any file that does not prove another."""
    missing: tuple[str, ...] | None = None
    """The cells that the user called missing. None is the usual ones, such as `?` and `NA`."""
    first_feature: int | None = None
    """The number that the training file gave to the first feature, if it was in LIBSVM's format."""
    states_width: bool = True
    """LIBSVM's model file does not: it omits features that are zero in every support vector."""

    @staticmethod
    def of_numbers(names: Iterable[str]) -> "Schema":
        return Schema(tuple(map(Number, names)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def categories(self) -> dict[str, tuple[str, ...]]:
        return {one.name: one.values for one in self.columns if isinstance(one, Category)}

    @cached_property
    def categorical(self) -> tuple[int, ...]:
        return tuple(at for at, one in enumerate(self.columns) if isinstance(one, Category))

    def feature_name(self, column: int) -> str:
        return self.names[column] if self.names else f"feature {column + 1}"
