"""`svmlab predict`: a file's rows in, a CSV row for each out, a chunk at a time."""

import sys
from argparse import Namespace
from contextlib import nullcontext

import numpy as np
import pandas as pd

from svmlab.arrays import Array
from svmlab.data.cells import as_text
from svmlab.data.decoding import Tally
from svmlab.data.encoders import encode_categories
from svmlab.data.readers import read_chunks
from svmlab.data.table import ReadOptions, Table
from svmlab.errors import InputError, check_choice, listing
from svmlab.files import atomic_write, csv_for_spreadsheets
from svmlab.loading import load
from svmlab.model.schema import Category
from svmlab.predictor import Predictor

_CHUNK_ROWS = 100_000


def predict(options: Namespace) -> None:
    predictor, tally = load(options.model, options.tracking_uri), Tally()
    if options.probabilities:
        predictor.require_probabilities()
    if options.output and options.output.resolve() == options.file.resolve():
        raise InputError("the output would replace the input; choose another --output")
    reading, right, labelled = _read_options(options).as_in(predictor.schema), 0, 0
    with atomic_write(options.output) if options.output else nullcontext(sys.stdout.buffer) as out:
        for table in filter(len, read_chunks(options.file, reading)):
            is_first = not tally.rows
            answers, labels = _answers(predictor, table, tally, options)
            if options.spreadsheet:
                out.write(csv_for_spreadsheets(answers, is_first).encode())
            else:
                out.write(
                    answers.to_csv(index=False, header=is_first, lineterminator="\n").encode()
                )
            if labels is not None:
                hits = _hits(predictor, labels, answers["prediction"])
                right, labelled = right + hits.sum(), labelled + len(hits)
        if not tally.rows:
            raise InputError(f"{options.file} has no data rows; give a file with rows to label")
        out.flush()

    unseen = f" (in {listing(tally.unfamiliar_cells)})" if tally.unfamiliar else ""
    if labelled:
        print(
            f"accuracy {right / labelled:.4f} ({right:,}/{labelled:,} labelled rows)",
            file=sys.stderr,
        )
    for note in table.notes:
        print(note, file=sys.stderr)
    print(
        f"{tally.rows:,} rows: {tally.incomplete:,} with missing cells, "
        f"{tally.unfamiliar:,} with unseen categories{unseen}",
        file=sys.stderr,
    )


def _read_options(options: Namespace) -> ReadOptions:
    if options.decimal is not None:
        check_choice("--decimal", options.decimal, [".", ","])
    return ReadOptions(
        separator=options.separator and options.separator.replace("\\t", "\t"),
        header=options.header,
        decimal=options.decimal,
        encoding=options.encoding or ReadOptions.encoding,
        sheet=options.sheet,
        as_text=(options.id,) if options.id else (),
        chunk_rows=_CHUNK_ROWS,
    )


def _answers(
    predictor: Predictor, table: Table, tally: Tally, options: Namespace
) -> tuple[pd.DataFrame, pd.Series | None]:
    X, labels = predictor.read(table, tally)
    predictor.check_totals(table, X)
    answers = pd.DataFrame(predictor.answers(X, options.probabilities))
    if options.id:
        name = table.column(options.id, "--id")
        heading = name if table.named and name not in answers else "id"
        answers.insert(0, heading, table.frame[name].to_numpy())
    return answers, labels


def _hits(predictor: Predictor, labels: pd.Series, predictions: pd.Series) -> Array:
    """For each row that has a label, whether the prediction names the same class."""
    classes = tuple(map(as_text, predictor.classes_.tolist()))
    column = Category(labels.name, classes)
    true = encode_categories(column, Table(labels.to_frame()), predictor.schema)
    return (true == pd.Index(predictor.classes_).get_indexer(predictions))[~np.isnan(true)]
