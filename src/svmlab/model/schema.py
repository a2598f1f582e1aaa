"""The columns that a model was trained on."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Schema:
    names: tuple[str, ...]
    """The feature columns, in order. Empty for sparse formats, whose features are numbered."""
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each categorical column, the values that its codes stand for."""
    label: str | None = None
    layout: tuple[str, ...] = ()
    """Every column of the training file, by which a file without a header is aligned."""
    named: bool = True
    """Whether the names came from the data, and are not mere positions."""
    first_feature: int = 1
    """The number that a LIBSVM file gives to the first feature."""

    @property
    def categorical(self) -> tuple[int, ...]:
        return tuple(at for at, name in enumerate(self.names) if name in self.categories)

    def feature_name(self, column: int) -> str:
        return self.names[column] if self.names else f"feature {column + 1}"
