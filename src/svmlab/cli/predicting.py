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
from svmlab.data.readers import ENDINGS, read_chunks
from svmlab.data.table import ReadOptions, Table
from svmlab.errors import InputError, check_choice, listing
from svmlab.files import csv_for_spreadsheets
from svmlab.loading import loaded, model_file
from svmlab.model.schema import Category
from svmlab.outputs import PREDICTIONS, open_output
from svmlab.predictor import Predictor

_CHUNK_ROWS = 100_000
_OTHER_FORMATS = {*ENDINGS, ".tsv", ".json", ".jsonl", ".feather", ".h5", ".pkl", ".zst"}


def predict(options: Namespace) -> None:
    with loaded(options.model, options.tracking_uri) as predictor:
        _predict(predictor, options)


def _predict(predictor: Predictor, options: Namespace) -> None:
    if options.probabilities:
        predictor.require_probabilities()
    reading, tally = _read_options(options).as_in(predictor.schema), Tally()
    inputs, right, labelled = [options.file, model_file(options.model)], 0, 0
    output = options.output and open_output(options.output, PREDICTIONS, inputs)
    if options.output and (ending := options.output.suffix.lower()) in _OTHER_FORMATS:
        raise InputError(f"predictions are plain CSV, not {ending}; end --output in .csv")
    with output or nullcontext(sys.stdout.buffer) as out:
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
    for note in (*table.notes, *tally.ignored_note()):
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
