"""No row, array or unit is lost without a word, and the advice in a refusal works."""

import gzip
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svmlab.data.readers import read
from svmlab.data.sources import File
from svmlab.data.table import ReadOptions
from svmlab.errors import InputError

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(RANDOM.normal(10, 2, (120, 2)).round(2), columns=["a", "b"])
ROWS["label"] = ["ash", "elm", "oak"] * 40


def loaded(text, **options):
    Path("rows.csv").write_text(text)
    return File(path="rows.csv", **options).load(0)


def refused_within(megabytes, path, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            File(path=path).load(0)
        assert tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        tracemalloc.stop()


def test_a_huge_feature_number_is_refused_before_memory_is_spent():
    Path("rows.svm").write_text("1 1:1 199999999:1\n2 1:2\n1 1:1\n2 1:2\n")
    refused_within(200, "rows.svm", "past the limit")


def test_an_open_quote_in_a_compressed_file_is_named_before_the_rest_is_read():
    rest = gzip.compress((b"1,2," + b"a" * 195 + b"\n") * 50_000)
    Path("rows.csv.gz").write_bytes(gzip.compress(b'a,b,label\n1,2,a\n1,"2,b\n') + rest * 50)
    refused_within(300, "rows.csv.gz", "quote is not closed in line 3")


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize(("cell", "rows"), [('"', (10, 40)), ('"', (10, 11)), ('"x', (10, 40))])
def test_stray_quotes_swallow_no_rows(separator, cell, rows):
    frame = ROWS.assign(note=[cell if at in rows else "x" for at in range(120)])
    text = frame[["a", "note", "b", "label"]].to_csv(index=False, sep=separator, quoting=3)
    with pytest.raises(InputError, match="quote is not closed in line 12"):
        loaded(text)


def test_a_quoted_cell_may_span_lines():
    notes = ["one, two\nthree, four", "x", "\n\nend"] * 40
    assert len(loaded(ROWS.assign(note=notes)[["a", "note", "label"]].to_csv(index=False))) == 120


@pytest.mark.parametrize("chunk_rows", [None, 10])
def test_only_blank_rows_are_dropped(chunk_rows):
    Path("rows.csv").write_text("a,b\n5,10\n\n?,?\n  \n,\nNA,\n11,10\n")
    frame = read(Path("rows.csv"), ReadOptions(chunk_rows=chunk_rows)).frame
    assert (frame.index.tolist(), frame["a"].count()) == ([0, 1, 3, 4], 2)


def test_an_option_need_apply_to_only_one_of_two_files():
    ROWS.to_excel("rows.xlsx", index=False, sheet_name="trees")
    ROWS.to_csv("rows.csv", index=False, sep=";")
    ROWS.to_parquet("rows.parquet")
    for path, test_path in [("rows.xlsx", "rows.csv"), ("rows.csv", "rows.xlsx")]:
        data = File(path=path, test_path=test_path, sheet="trees", separator=";").load(0)
        assert data.own_test == 120
    with pytest.raises(InputError, match="sheet does not apply"):
        File(path="rows.csv", test_path="rows.parquet", sheet="trees").load(0)


def test_totals_are_refused_at_the_top_and_in_twos():
    header, body = ROWS.to_csv(index=False).split("\n", 1)
    total, mean = f"{ROWS.a.sum()},{ROWS.b.sum()},Total\n", "10,10,Average\n"
    for text in (total + body, body + total + mean):
        with pytest.raises(InputError, match="holds totals"):
            loaded(f"{header}\n{text}")


def test_arrays_pair_by_name_and_the_others_are_named():
    X, y = ROWS[["a", "b"]].to_numpy(), np.arange(120) % 2
    np.savez("rows.npz", X=X[:60], y=y[:60], Xt=X[60:], yt=y[60:] + 5)
    data = File(path="rows.npz", sheet="Xt").load(0)
    assert data.classes.tolist() == [5, 6]
    assert data.notes[1].startswith("left out the arrays X, y;")


def test_durations_are_seconds_and_bytes_are_text():
    wait = pd.to_timedelta(ROWS.a, unit="s")
    ROWS.assign(a=wait, label=ROWS.label.str.encode("ascii")).to_parquet("rows.parquet")
    data = File(path="rows.parquet").load(0)
    assert data.X[:, 0] == pytest.approx(ROWS.a.to_numpy())
    assert data.classes.tolist() == ["ash", "elm", "oak"]


def test_percentages_do_not_mix_with_plain_fractions():
    with pytest.raises(InputError, match="mixes %, plain fractions"):
        loaded(ROWS.assign(a=["75%", "0.30"] * 60).to_csv(index=False))
    assert loaded(ROWS.assign(a=["75%", "0", "12"] * 40).to_csv(index=False)).X[2, 0] == 12


@pytest.mark.parametrize(
    "text",
    [
        ROWS.to_csv(index=False, sep=" ", decimal=",", header=False),
        "# made 2020, by me, today\n# v2\n" + ROWS.to_csv(index=False),
        "# made 2020, by me, today\n" + ROWS.to_csv(index=False),
        "# " + ROWS.to_csv(index=False, sep=" "),
    ],
    ids=["decimal commas", "comments", "a comment like a header", "a header like a comment"],
)
def test_spaces_and_comments_are_read(text):
    assert loaded(text).X == pytest.approx(ROWS[["a", "b"]].to_numpy())


def test_advice_names_a_key_that_works():
    text = ROWS.assign(chrom=[*range(1, 23), "X", "Y"] * 5).to_csv(index=False)
    with pytest.raises(InputError, match=r"data.categorical=\[chrom\]"):
        loaded(text)
    assert len(loaded(text, categorical=["chrom"]).schema.categories["chrom"]) == 24
    with pytest.raises(InputError, match=r"leave data\.group out"):
        loaded("0 qid:0 1:2\n1 qid:0 1:3\n", group="qid")
