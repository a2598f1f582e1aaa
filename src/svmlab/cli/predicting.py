"""`svmlab predict`: a file's rows in, a CSV row for each out, a chunk at a time."""

import sys
from argparse import Namespace
from contextlib import nullcontext

import numpy as np
import pandas as pd

from svmlab.arrays import Array
from svmlab.data.cells import distinct
from svmlab.data.labels import label_key
from svmlab.data.readers import read_chunks
from svmlab.data.table import ReadOptions, Table
from svmlab.errors import InputError, listing
from svmlab.files import atomic_write, csv_for_spreadsheets
from svmlab.loading import load
from svmlab.predictor import Predictor, Tally

_CHUNK_ROWS = 100_000


def predict(options: Namespace) -> None:
    predictor, tally = load(options.model, options.tracking_uri), Tally()
    if options.probabilities:
        predictor.require_probabilities()
    if options.output and options.output.resolve() == options.file.resolve():
        raise InputError("the output would replace the input; choose another --output")
    right = labelled = 0
    with atomic_write(options.output) if options.output else nullcontext(sys.stdout.buffer) as out:
        for table in filter(len, read_chunks(options.file, _read_options(options, predictor))):
            is_first = not tally.rows
            answers, labels = _answers(predictor, table, tally, options)
            if options.spreadsheet:
                out.write(csv_for_spreadsheets(answers, is_first).encode())
            else:
                out.write(
                    answers.to_csv(index=False, header=is_first, lineterminator="\n").encode()
                )
            if labels is not None:
                hits = _hits(labels, answers["prediction"])
                right, labelled = right + hits.sum(), labelled + len(hits)
        if not tally.rows:
            raise InputError(f"{options.file} has no data rows; give a file with rows to label")
        out.flush()

    unseen = f" (in {listing(tally.unfamiliar_columns)})" if tally.unfamiliar else ""
    if labelled:
        print(
            f"accuracy {right / labelled:.4f} ({right:,}/{labelled:,} labelled rows)",
            file=sys.stderr,
        )
    print(
        f"{tally.rows:,} rows: {tally.incomplete:,} with missing cells, "
        f"{tally.unfamiliar:,} with unseen categories{unseen}",
        file=sys.stderr,
    )


def _read_options(options: Namespace, predictor: Predictor) -> ReadOptions:
    schema = predictor.schema
    return ReadOptions(
        separator=options.separator and options.separator.replace("\\t", "\t"),
        header=options.header,
        decimal=options.decimal,
        encoding=options.encoding or ReadOptions.encoding,
        sheet=options.sheet,
        label=schema.label,
        as_text=(*schema.categories, *filter(None, [options.id])),
        expected=schema.names if schema.named else (),
        chunk_rows=_CHUNK_ROWS,
    )


def _answers(
    predictor: Predictor, table: Table, tally: Tally, options: Namespace
) -> tuple[pd.DataFrame, pd.Series | None]:
    X, labels = predictor.read(table, tally)
    model = predictor.model
    if options.probabilities:
        answers = predictor.probability_table(model.probabilities(X))
    else:
        answers = pd.DataFrame({"prediction": model.predict(X)})
    if options.id:
        name = table.column(options.id, "--id")
        heading = name if table.named and name not in answers else "id"
        answers.insert(0, heading, table.frame[name].to_numpy())
    return answers, labels


def _hits(labels: pd.Series, predictions: pd.Series) -> Array:
    """For each row that has a label, whether the prediction names the same class."""
    (true, true_texts), (said, said_texts) = distinct(labels), distinct(predictions)
    keys = pd.factorize(np.array([label_key(text) for text in true_texts + said_texts]))[0]
    return (keys[true] == keys[len(true_texts) + said])[true >= 0]
