"""The base of every data source. It decides, once, what a table's columns and cells mean."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from svmlab.arrays import Array, Matrix
from svmlab.data import stray_rows
from svmlab.data.columns import FEW_VALUES, Kind, category_column, kind_of, number_column
from svmlab.data.dataset import Dataset, digest, noting_sizes, stack
from svmlab.data.decoding import Tally, align, decode
from svmlab.data.encoders import StrayCellError
from svmlab.data.groups import Grouping, find_groups, group_numbers, row_hashes
from svmlab.data.labels import find_label, read_labels
from svmlab.data.spellings import find_values
from svmlab.data.table import Table, find_column
from svmlab.errors import InputError, listing, suggestion
from svmlab.model.schema import Column, Schema

_GROUP, _DROPPED = "the group", "dropped"


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where a run's data comes from, and which of its columns and rows to use.

    For your own, subclass this as a frozen dataclass with a `title` and a `table`. Its fields are
    the keys under `data`. A column is given by its name or position.

    Parameters
    ----------
    label : column, optional
        The class to predict. None takes the table's own, or else looks for one.
    features, drop : list of columns, optional
        The only columns to learn from, and columns to leave out.
    categorical : list of columns, optional
        Columns whose numbers are categories.
    classes : list, optional
        The only classes to keep.
    group : column or False, optional
        Rows that share its value stay on one side of each split. None takes any identifier that
        repeats, and False takes none.
    id : column, optional
        An identifier, which is no feature.
    missing : list of str, optional
        The cells that mean a missing value, in place of the usual ones.

    Attributes
    ----------
    title : str
        What runs and plots call the data.

    Examples
    --------
    >>> class Line(Source):
    ...     title = "line"
    ...
    ...     def table(self, seed):
    ...         return Table.of(np.array([[0.5], [1.5], [3.5]]), np.array(["a", "a", "b"]))
    >>> Line().load(seed=0).classes.tolist()
    ['a', 'b']
    """

    label: Any = None
    features: list[Any] | None = None
    drop: list[Any] | None = None
    categorical: list[Any] | None = None
    classes: list[Any] | None = None
    group: Any = None
    id: Any = None
    missing: list[Any] | None = None

    @property
    def title(self) -> str:
        raise NotImplementedError

    def table(self, seed: int) -> Table:
        raise NotImplementedError

    def test_table(self, table: Table, schema: Schema) -> Table | None:
        """The source's own test rows, to be read as its training rows were."""
        return table.test

    def image_shape(self) -> tuple[int, int] | None:
        return None

    @property
    def group_column(self) -> Any:
        """The column that the user named as the group. `false` names none."""
        return None if self.group is None or str(self.group).lower() == "false" else self.group

    @property
    def markers(self) -> tuple[str, ...] | None:
        return None if self.missing is None else tuple(map(str, self.missing))

    def load(self, seed: int) -> Dataset:
        table = self.table(seed)
        left_out, notes, tally = self._named_columns(table), list(table.notes), Tally()
        label, reason = self._label(table, left_out)
        table = replace(table, label=label)
        schema, width = self._schema(table, left_out, notes)
        X = _decode_with_advice(table, schema, width, tally)
        schema = noting_sizes(schema, X)

        tables, blocks = [table], [X]
        if (test := self.test_table(table, schema)) is not None:
            tables.append(test := align(test, schema, width, np.empty(0)))
            if test.label is None:
                raise InputError(f"the test rows have no column {label}; use svmlab predict")
            blocks.append(decode(test, schema, width, tally))
        labels, classes = self._classes(tables, blocks, notes)
        weights = np.concatenate(
            [np.ones(len(t)) if t.weights is None else t.weights for t in tables]
        )
        if tally.missing_cells:
            counts = listing(f"{name} {count:,}" for name, count in tally.missing_cells.items())
            notes.append(
                f"missing cells: {counts}; a number gets the training median, and a category "
                "one of its own; data.missing says which cells are missing"
            )
        notes += tally.ignored_note()

        kept = slice(None) if labels.min() >= 0 else np.flatnonzero(labels >= 0)
        own = slice(len(table)) if isinstance(kept, slice) else kept[kept < len(table)]
        grouping = self._grouping(table, schema, X[own], labels[own], own, left_out)
        is_whole = width == np.prod(self.image_shape() or 0) and not self.features
        return Dataset(
            self.title,
            stack(blocks) if isinstance(kept, slice) else stack(blocks)[kept],
            labels[kept],
            classes,
            schema,
            weights[kept],
            own_test=int(np.count_nonzero(labels[len(table) :] >= 0)),
            own_test_digest="" if test is None else _digest_of(test),
            grouping=grouping,
            group_values={name: _across(tables, name)[kept] for name in grouping.columns},
            image_shape=self.image_shape() if is_whole else None,
            label_reason=reason,
            left_out=left_out,
            notes=(*notes, *grouping.notes),
        )

    def _named_columns(self, table: Table) -> dict[str, str]:
        """The columns that the user's keys leave out, and why."""
        left_out = {table.column(name, "data.drop"): _DROPPED for name in self.drop or ()}
        if self.id is not None:
            left_out[table.column(self.id, "data.id")] = Kind.IDENTIFIER.value
        if self.group_column is not None:
            left_out[table.column(self.group, "data.group")] = _GROUP
        return left_out

    def _label(self, table: Table, left_out: dict[str, str]) -> tuple[str, str]:
        if self.label is None:
            filled = table.frame.columns[table.frame.iloc[:5000].notna().any()]
            label, reason = find_label(table, [name for name in filled if name not in left_out])
        else:
            label, reason = table.column(self.label, "data.label"), "as given"
        if label in left_out:
            raise InputError(
                f"column {label} is the label, and cannot also be {left_out[label]}; "
                "name another with data.label"
            )
        return label, reason

    def _named_categories(self, table: Table) -> set[str]:
        return {table.column(name, "data.categorical") for name in self.categorical or ()}

    def _declared(self, table: Table) -> frozenset[str]:
        return table.nominal | self._named_categories(table)

    def _schema(
        self, table: Table, left_out: dict[str, str], notes: list[str]
    ) -> tuple[Schema, int]:
        """Decide each column's part, adding to `left_out` those that are not features."""
        if table.sparse is not None:
            if self.features or self.drop or self._declared(table) - {table.label}:
                raise InputError("a sparse file's columns cannot be chosen; leave those keys out")
            first = int(not (table.sparse.indices == 0).any()) if table.numbered else None
            width = table.sparse.shape[1] - (first or 0)
            return Schema(label=table.label, missing=self.markers, first_feature=first), width
        asked = [table.column(name, "data.features") for name in self.features or ()]
        if clashes := [name for name in asked if name == table.label or name in left_out]:
            part = left_out.get(clashes[0], "the label")
            raise InputError(f"data.features includes {clashes[0]}, which is {part}; leave it out")
        layout, columns = tuple(table.frame.columns), list[Column]()
        declared, forced = self._declared(table), self._named_categories(table)
        for name in layout if not asked else dict.fromkeys([*asked, *layout]):
            if name == table.label or name in left_out:
                continue
            if name in table.other_targets and name not in asked:
                left_out[name] = "another target"
                continue
            kind = kind_of(table, name, name in asked, self.markers)
            if asked and name not in asked:  # an identifier or a text still binds rows together
                left_out |= {name: kind.value} if kind in (Kind.IDENTIFIER, Kind.TEXT) else {}
            elif kind is Kind.CATEGORY or name in forced:
                column, said = category_column(table.frame[name], name in declared, self.markers)
                columns.append(column)
                notes += said
            elif kind is Kind.NUMBER:
                columns.append(number_column(table.frame[name]))
            else:
                left_out[name] = kind.value
        if not columns:
            raise InputError(
                "no column is left as a feature; check data.separator and data.features"
            )
        decimal = table.decimal or table.usual_decimal
        schema = Schema(tuple(columns), table.label, layout, table.named, decimal, self.markers)
        return schema, len(columns)

    def _classes(
        self, tables: list[Table], blocks: list[Matrix], notes: list[str]
    ) -> tuple[Array, Array]:
        """Each row's class or -1, over the training rows and then any test rows."""
        table = tables[0]
        column = pd.concat([part.frame[part.label] for part in tables], ignore_index=True)
        markers = self.markers or () if table.label in table.nominal else self.markers
        labels, classes, said = read_labels(
            column.rename(table.label), table.label in self._declared(table), markers
        )
        notes += said
        if self.classes is not None:
            chosen = find_values(self.classes, classes.tolist())
            if -1 in chosen or not chosen:
                name = self.classes[chosen.index(-1)] if chosen else "nothing"
                hint = suggestion(name, classes)
                raise InputError(f"data.classes names {name}, which is no class; {hint}")
            return pd.Index(chosen := sorted(set(chosen))).get_indexer(labels), classes[chosen]
        for part, X, own in zip(tables, blocks, np.split(labels, [len(table)]), strict=False):
            stray_rows.check_classes(part, own, classes)
            is_alone = np.append(np.bincount(labels[labels >= 0]) == 1, False)
            stray_rows.check_totals(part, X, is_alone[own], is_example=own >= 0)
        return labels, classes

    def _grouping(
        self,
        table: Table,
        schema: Schema,
        X: Matrix,
        labels: Array,
        rows: Array | slice,
        left_out: dict[str, str],
    ) -> Grouping:
        """A column that is dropped, or a text that is made a feature, still binds its rows."""
        parts = dict(left_out)
        for name in [*schema.categories, *(n for n, why in left_out.items() if why == _DROPPED)]:
            with suppress(InputError):  # a column may be dropped because it cannot be read
                kind = kind_of(table, name, False, self.markers)
                if name in left_out or kind is Kind.TEXT:
                    parts[name] = kind.value

        def numbers_of(part: str) -> dict[str, Array]:
            names = [name for name, why in parts.items() if why == part]
            return {name: group_numbers(table.frame[name])[rows] for name in names}

        identifiers = numbers_of(Kind.IDENTIFIER.value) if self.group is None else {}
        texts = numbers_of(Kind.TEXT.value).values()
        return find_groups(X, labels, numbers_of(_GROUP), identifiers, texts)


def _across(tables: list[Table], name: str) -> Array:
    """A column's group numbers over the training rows and any test rows, which may lack it."""
    columns = []
    for table in tables:
        found = find_column(name, table.frame.columns.tolist())
        columns.append(table.frame[found] if found else pd.Series(np.full(len(table), np.nan)))
    return group_numbers(pd.concat(columns, ignore_index=True))


def _decode_with_advice(table: Table, schema: Schema, width: int, tally: Tally) -> Matrix:
    try:
        return decode(table, schema, width, tally)
    except StrayCellError as error:
        name, cell = error.column, error.cell
        if cell == name:
            raise
        values = table.frame[name].nunique()
        remedy = f"data.{'categorical' if values <= FEW_VALUES else 'drop'}=[{name}]"
        if FEW_VALUES < values <= min(100, len(table) / 4):  # as in the chromosomes 1 to 22 and X
            remedy += f" or, if its cells are codes, data.categorical=[{name}]"
        if not any(map(str.isdigit, cell)) and "," not in cell:
            remedy = f"data.missing=[{','.join([*(schema.missing or ()), cell])}] or {remedy}"
        raise InputError(f"{error}, or say {remedy}") from error


def _digest_of(table: Table) -> str:
    if table.sparse is not None:
        return digest(row_hashes(table.sparse))
    return digest(pd.util.hash_pandas_object(table.frame, index=False).to_numpy())
