"""Excel and OpenDocument sheets, and Parquet."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from svmlab.data.readers.layout import find_layout
from svmlab.data.table import ReadOptions, Table, find_column
from svmlab.errors import InputError, suggestion
from svmlab.limits import check_shape


def read_sheet(path: Path, options: ReadOptions) -> Iterator[Table]:
    """The sheet that is asked for, or else the one with most cells."""
    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    name = max(sheets, key=lambda name: (sheets[name] != "").sum().sum())
    if options.sheet is not None and (name := find_column(options.sheet, list(sheets))) is None:
        hint = suggestion(options.sheet, sheets)
        raise InputError(f"data.sheet={options.sheet} is not one of its sheets; {hint}")
    cells = sheets[name].loc[:, (sheets[name] != "").any()]
    layout = find_layout(cells.head(200).map(str).to_numpy().tolist(), options)
    body = cells.iloc[layout.first_row :].set_axis(layout.names, axis=1).reset_index(drop=True)
    frame = body.mask(body == "").dropna(how="all").infer_objects()
    yield Table(frame, layout.named, decimal=options.decimal)


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Table]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        check_shape(0 if options.chunk_rows else file.metadata.num_rows, file.metadata.num_columns)
        first = 0
        for batch in file.iter_batches(options.chunk_rows) if options.chunk_rows else [file.read()]:
            frame = batch.to_pandas(ignore_metadata=True)
            frame.index += first
            first += len(frame)
            nominal = frozenset(frame.select_dtypes("category").columns)
            yield Table(frame, nominal=nominal, decimal=options.decimal)
