"""The base of every data source: it gives a table its meaning."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from svmlab.arrays import Array
from svmlab.data.cells import distinct
from svmlab.data.columns import Kind, kind_of, vocabulary_of
from svmlab.data.dataset import Dataset, stack
from svmlab.data.encoding import align, encode
from svmlab.data.labels import find_label, label_key, read_labels
from svmlab.data.table import Table, fold
from svmlab.errors import InputError, suggestion
from svmlab.model.schema import Schema

_STRAY_REMEDY = ", or say data.categorical=[NAME]"


@dataclass(frozen=True, kw_only=True)
class Source:
    """For your own, subclass this as a frozen dataclass with a `title` and a `table`."""

    label: Any = None
    features: list[Any] | None = None
    drop: list[Any] | None = None
    categorical: list[Any] | None = None
    classes: list[Any] | None = None
    group: Any = None

    @property
    def title(self) -> str:
        raise NotImplementedError

    def table(self, seed: int) -> Table:
        raise NotImplementedError

    def image_shape(self) -> tuple[int, int] | None:
        return None

    def load(self, seed: int) -> Dataset:
        table = self.table(seed)
        group = None if self.group is None else table.column(self.group, "data.group")
        left_out = {table.column(name, "data.drop"): "dropped" for name in self.drop or ()}
        left_out |= {group: "the group"} if group else {}
        label, reason = self._label(table, left_out)
        schema, width = self._schema(table, label, left_out)

        parts = [replace(table, label=label)]
        if table.test is not None:
            parts.append(align(table.test, schema, width))
            if parts[1].label is None:
                raise InputError(
                    f"the test rows have no column {label}; use svmlab predict on them"
                )
        column = pd.concat([part.frame[part.label] for part in parts], ignore_index=True)
        labels, classes, notes = read_labels(column.rename(label))
        if unlabelled := np.count_nonzero(labels < 0):
            notes.append(f"left out {unlabelled:,} rows that have no label")
        labels, classes = self._chosen_classes(labels, classes)
        kept = slice(None) if labels.min() >= 0 else np.flatnonzero(labels >= 0)
        X = stack([encode(part, schema, width, _STRAY_REMEDY) for part in parts])
        is_whole = width == np.prod(self.image_shape() or 0) and not self.features
        return Dataset(
            self.title,
            X if isinstance(kept, slice) else X[kept],
            labels[kept],
            classes,
            schema,
            own_test=int(np.count_nonzero(labels[len(table) :] >= 0)),
            groups=_groups(table.frame[group], len(labels))[kept] if group else None,
            image_shape=self.image_shape() if is_whole else None,
            label_reason=reason,
            left_out=left_out,
            notes=tuple(notes),
        )

    def _label(self, table: Table, left_out: dict[str, str]) -> tuple[str, str]:
        if self.label is not None:
            return table.column(self.label, "data.label"), "as given"
        filled = table.frame.columns[table.frame.iloc[:5000].notna().any()]
        return find_label(table, [name for name in filled if name not in left_out])

    def _schema(self, table: Table, label: str, left_out: dict[str, str]) -> tuple[Schema, int]:
        """Decide each column's part, adding to `left_out` those that are not features."""
        if table.sparse is not None:
            if self.features or self.drop or self.categorical:
                raise InputError("a sparse file's columns cannot be chosen; leave those keys out")
            first = int(not (table.numbered and (table.sparse.indices == 0).any()))
            width = table.sparse.shape[1] - (first if table.numbered else 0)
            return Schema((), label=label, first_feature=first), width
        asked = [table.column(name, "data.features") for name in self.features or ()]
        if label in asked:
            raise InputError(f"data.features includes the label, {label}; leave it out")
        declared = {table.column(name, "data.categorical") for name in self.categorical or ()}
        table, layout = replace(table, nominal=table.nominal | declared), tuple(table.frame.columns)
        names, categories = [], {}
        for name in dict.fromkeys(asked) or layout:
            if name == label or name in left_out:
                continue
            kind = kind_of(table, name, is_wanted=bool(asked))
            if kind is Kind.CATEGORY:
                categories[name] = vocabulary_of(table.frame[name])
            if kind in (Kind.NUMBER, Kind.CATEGORY):
                names.append(name)
            else:
                left_out[name] = kind.value
        if not names:
            raise InputError(
                "no column is left as a feature; check data.separator and data.features"
            )
        return Schema(tuple(names), categories, label, layout, table.named), len(names)

    def _chosen_classes(self, labels: Array, classes: Array) -> tuple[Array, Array]:
        if self.classes is None:
            return labels, classes
        known = {label_key(name): at for at, name in enumerate(classes)}
        for name in self.classes:
            if label_key(name) not in known:
                raise InputError(
                    f"data.classes names {name}, which is no class; {suggestion(name, classes)}"
                )
        chosen = sorted({known[label_key(name)] for name in self.classes})
        return pd.Index(chosen).get_indexer(labels), classes[chosen]


def _groups(column: pd.Series, count: int) -> Array:
    """A number for each row's group. Rows without one, and a source's own test rows, share -1."""
    places, texts = distinct(column)
    merged = np.append(pd.factorize(np.array([fold(text) for text in texts]))[0], -1)
    return np.append(merged[places], np.full(count - len(column), -1))
