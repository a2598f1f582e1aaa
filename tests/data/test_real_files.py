"""Files whose reading takes judgement: each is read rightly, or refused with advice that works."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import io

from svmlab.data import table
from svmlab.data.readers import streams
from svmlab.data.sources import File
from svmlab.errors import InputError

FILES = Path(__file__).with_name("files")
TREES = ["ash", "elm", "oak"]
RANDOM = np.random.default_rng(0)
SIZE, KIND = RANDOM.normal(10, 2, 60).round(2), np.tile(TREES, 20)


def read(path, **options):
    return File(path=str(FILES / path if (FILES / path).exists() else path), **options).load(0)


def read_columns(columns, sep=",", **options):
    pd.DataFrame(columns).to_csv("rows.csv", index=False, sep=sep)
    return read("rows.csv", **options)


@pytest.mark.parametrize(
    ("name", "shape", "label", "classes"),
    [
        ("case_classes.csv", (60, 3), "class", ["AA", "Aa", "aa"]),
        ("hidden_sheet.xlsx", (60, 3), "class", TREES),
        ("angle_mostly_missing.csv", (400, 2), "class", ["a", "b"]),
        ("cell_number.csv", (60, 2), "class", TREES),
        ("spectra_down_Polymer.csv", (60, 12), "Polymer", TREES),
        ("xyz.csv", (60, 3), "activity", TREES),
        ("weka_text.arff", (60, 3), "@@class@@", TREES),
        ("ticket.csv", (60, 1), "class", ["a", "b"]),
        ("quoted_labels.csv", (40, 2), "2", ["'-1'", "'1'"]),
        ("date.arff", (60, 3), "class", TREES),
        ("integer_range.arff", (20, 1), "class", ["a", "b"]),
        ("trailing_comma.arff", (60, 3), "class", TREES),
        ("weights.arff", (60, 1), "class", TREES),
    ],
)
def test_rows_features_and_classes_are_the_files(name, shape, label, classes):
    data = read(name)
    assert (data.X.shape, data.schema.label, data.classes.tolist()) == (shape, label, classes)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("onehot_int.mat", "Y is a matrix of one-hot"),
        ("onehot.mat", "targets is a matrix of one-hot"),
        ("svhn.mat", "order the axes"),
        ("precomputed.libsvm", "precomputed kernel"),
        ("multilabel.libsvm", "multilabel file, with labels such as 1,2"),
        ("units_glued.csv", "data row 1 has '32kg'"),
        ("censored_few.csv", "data row 2 has '<0.5'"),
        ("totals_label.csv", "data row 61, 'Total'"),
        ("three_headers.tab", "line 2 is a second header"),
        ("embedding.parquet", "column emb holds lists"),
    ],
)
def test_what_cannot_be_read_rightly_is_named(name, cause):
    with pytest.raises(InputError, match=cause):
        read(name)


def test_three_decimal_places_between_semicolons_are_asked_about():
    columns = {"a": [f"{size:.3f}" for size in SIZE], "class": KIND}
    with pytest.raises(InputError, match=r"data\.decimal"):
        read_columns(columns, ";")
    assert read_columns(columns, ";", decimal=".").X[:, 0] == pytest.approx(SIZE)
    assert read_columns(columns, ";", decimal=",").X[:, 0] == pytest.approx(1000 * SIZE)
    assert read_columns(columns, ",", decimal=",").X[:, 0] == pytest.approx(1000 * SIZE)
    assert read_columns(columns, ",").X[:, 0] == pytest.approx(SIZE)


@pytest.mark.parametrize(
    "values",
    [("AA", "Aa", "aa"), ("kB", "MB", "Mb"), ("AABB", "AaBb", "aabb"), ("APAC", "EU", "NA")],
)
def test_short_codes_are_categories_of_their_own(values):
    data = read_columns({"code": values * 20, "size": SIZE, "class": KIND})
    assert data.schema.categories == {"code": values}
    assert data.X[:, 0].tolist() == [0, 1, 2] * 20


def test_merged_spellings_are_said_and_declared_ones_are_kept():
    columns = {"colour": ["Red", "Red", "RED"] * 20, "class": KIND}
    merged = read_columns(columns)
    assert merged.schema.categories == {"colour": ("Red",)}
    assert "read 'Red', 'RED' as one category" in merged.notes
    assert read_columns(columns, categorical=["colour"]).schema.categories["colour"] == (
        "RED",
        "Red",
    )


def test_missing_cells_are_counted_and_a_missing_category_is_its_own():
    columns = {"region": ["NA", "", "EU"] * 20, "size": ["?", *SIZE[1:]], "class": KIND}
    data = read_columns(columns)
    assert data.schema.categories == {"region": ("EU", "NA", "(missing)")}
    assert data.notes[0].startswith("missing cells: region 20, size 1;")
    assert read_columns(columns, missing=["NA"]).schema.categories["region"] == ("EU", "(missing)")


def test_the_advice_on_a_stray_word_works():
    columns = {"size": ["unknown", -999, *SIZE[2:]], "class": KIND}
    with pytest.raises(InputError, match=r"data\.missing=\[unknown\]"):
        read_columns(columns)
    assert np.isnan(read_columns(columns, missing=["unknown", -999]).X[:, 0]).sum() == 2


def test_na_among_codes_is_not_dropped_as_a_missing_label():
    columns = {"size": SIZE, "class": ["NA", "EU", "APAC"] * 20}
    with pytest.raises(InputError, match=r"data\.missing=\[\]"):
        read_columns(columns)
    assert (len(read_columns(columns, missing=[])), len(read_columns(columns, missing=["NA"]))) == (
        60,
        40,
    )


@pytest.mark.parametrize(
    "form",
    ["{:.0f}kg", "~{:.1f}", "({:.2f})", "EUR {:.0f}", "{:.1f} ± 0.3", "pH {:.1f}", "{:.0f}'10\""],
)
def test_decorated_numbers_are_never_categories_or_identifiers(form):
    with pytest.raises(InputError, match="column a holds numbers, but data row 1"):
        read_columns({"a": [form.format(10 * size) for size in SIZE], "b": SIZE, "class": KIND})


def test_mixed_units_are_refused():
    with pytest.raises(InputError, match=r"mixes \$, €"):
        read_columns({"price": ["$7", "€8"] * 30, "class": KIND})


def test_fractions_are_no_identifier_whatever_their_name():
    assert read_columns({"ID": SIZE, "class": KIND}).schema.names == ("ID",)
    assert read_columns({"n": SIZE, "b": SIZE, "class": KIND}, id="n").schema.names == ("b",)


@pytest.mark.parametrize("name", ["Gesamt", "All", "Mean"])
def test_a_last_row_of_sums_is_named_in_any_words(name):
    with pytest.raises(InputError, match="data row 61"):
        read_columns({"a": [*SIZE, SIZE.sum()], "class": [*KIND, name]})


def test_a_header_of_uneven_numbers_is_asked_about():
    columns = {"400": SIZE, "415.5": SIZE[::-1], "700": -SIZE, "Polymer": KIND}
    with pytest.raises(InputError, match=r"line 1 could be a header.*data\.header=true"):
        read_columns(columns)
    assert read_columns(columns, header=True).classes.tolist() == TREES


def test_a_repeated_header_is_no_class():
    with pytest.raises(InputError, match="data row 61 repeats the header"):
        read_columns(
            {"soil": ["wet", "dry"] * 30 + ["soil", "wet"], "class": [*KIND, "class", "oak"]}
        )


def test_an_unquoted_decimal_comma_does_not_shift_the_columns():
    Path("rows.csv").write_text("id,size,class\n" + "".join(f"T{n},{n},5,oak\n" for n in range(9)))
    with pytest.raises(InputError, match="line 2 has 4 cells where the header has 3"):
        read("rows.csv")


def test_an_option_that_the_format_lacks_is_refused():
    with pytest.raises(InputError, match=r"data\.sheet does not apply"):
        read("xyz.csv", sheet="Rows")


def workbook(**sheets):
    book = openpyxl.Workbook()
    del book["Sheet"]
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in [("size", "class"), *zip(SIZE, KIND, strict=True)]:
            sheet.append(row)
        for place, value in cells.items():
            sheet[place] = value
    book.save("book.xlsx")
    return "book.xlsx"


def test_a_merged_cell_has_its_blocks_value():
    data = read("merged_feature.xlsx")
    assert data.schema.categories == {"site": ("north", "south", "west")}
    assert (np.bincount(data.X[:, 2].astype(int)).tolist(), data.notes) == (
        [20, 20, 20],
        ("gave 48 merged cells the value of their block",),
    )


def test_two_sheets_with_tables_are_asked_about():
    with pytest.raises(InputError, match=r"sheets old, new could be meant; say data\.sheet"):
        read(workbook(old={}, new={"A2": 99}))
    assert read("book.xlsx", sheet="new").X[0, 0] == 99


def test_an_error_in_a_workbook_is_as_in_a_csv_file():
    with pytest.raises(InputError, match="data row 3 has '#DIV/0!'"):
        read(workbook(rows={"A4": "#DIV/0!"}))
    assert np.isnan(read(workbook(rows={"A4": "#N/A"})).X[2, 0])


@pytest.mark.parametrize("place", ["Z1048576", "XFD1048576"])
def test_a_far_stray_cell_is_named_before_the_sheet_is_laid_out(place):
    with pytest.raises(InputError, match=f"reaches to {place},"):
        read(workbook(rows={place: "x"}))


def test_arrays_go_by_their_names_and_not_their_sizes():
    data = read("tr_te.mat")
    assert (len(data) - data.own_test, data.own_test) == (25, 35)
    X, y = RANDOM.random((60, 3)), np.arange(60) % 3
    io.savemat("two.mat", {"values": X, "latest": X[:, :2], "y": y})
    with pytest.raises(InputError, match=r"values, latest could be the features.*data\.sheet"):
        read("two.mat")
    assert read("two.mat", sheet="latest").X.shape == (60, 2)


def arff(attributes, *rows):
    Path("rows.arff").write_text("\n".join(["@relation r", *attributes, "@data", *rows]))
    return "rows.arff"


def test_arff_is_read_as_weka_reads_it():
    values = ", ".join(f"v{n}" for n in range(30))
    attributes = [
        "@ATTRIBUTE\t'leg count'\tinteger % may be a fraction",
        f"@attribute kind {{{values}}} % thirty of them",
        "@attribute seen date yyyyMMdd",
        "@attribute class {Yes, yes, NA, 'it\\'s 5%'}",
    ]
    rows = [
        "0.9\tv0\t20200101\tYes % first",
        "",
        "?,v1,20200102,yes,{3}",
        "{0 2,3 NA}",
        "1,v1,?,'it\\'s 5%'",
    ]
    data = read(arff(attributes, *rows))
    assert data.X == pytest.approx(np.array([[0.9, 0], [np.nan, 1], [2, 0], [1, 1]]), nan_ok=True)
    assert data.classes[data.labels].tolist() == ["Yes", "yes", "NA", "it's 5%"]
    assert (data.left_out, data.weights.tolist()) == ({"seen": "a date"}, [1, 3, 1, 1])
    assert data.examples(np.arange(4)).weights.tolist() == [1, 3, 1, 1]


@pytest.mark.parametrize("row", ["1", "1,c", "x,a", "1,'a", "{7 1}", "1,a,{-1}"])
def test_a_bad_arff_row_is_named_by_its_true_line(row):
    with pytest.raises(InputError, match="line 7 is not valid ARFF"):
        read(arff(["@attribute x real", "@attribute class {a,b}"], "1,a", "% a comment", row))


def test_an_arff_file_that_ends_in_a_number_is_asked_for_its_label():
    with pytest.raises(InputError, match="likely: kind"):
        read(arff(["@attribute kind {a,b}", "@attribute zone real"], "{1 1}", "{0 b}"))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("rows.svm.gz", "1 1:1\n" * 5000, "limit of 1,000 rows"),
        ("rows.csv.gz", "a,b\n" + "1,x\n" * 5000, "limit of 1,001 rows"),
        ("line.csv.gz", "1" * 5000, "limit of 1,000 characters"),
        ("late.csv.gz", "a,b\n" + "1,x\n" * 500 + "1" * 5000, "limit of 1,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_compressed_file_past_a_limit_is_refused_unparsed(monkeypatch, name, text, cause):
    monkeypatch.setattr(table, "MOST_ROWS", 1000)
    monkeypatch.setattr(streams, "LONGEST_LINE", 1000)
    monkeypatch.setattr(streams, "_BLOCK", 512)
    Path(name).write_bytes(gzip.compress(text.encode()))
    with pytest.raises(InputError, match=cause):
        read(name)


def test_an_array_past_the_limit_is_refused_by_its_header():
    with zipfile.ZipFile("big.npz", "w") as archive, archive.open("X.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**4)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(InputError, match="10,000,000,000 cells, past the limit"):
        read("big.npz")
