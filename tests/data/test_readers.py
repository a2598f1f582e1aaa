import bz2
import gzip
import lzma
import re
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file, load_iris

from svmlab.arrays import dense
from svmlab.data.sources import File
from svmlab.errors import InputError
from tests.support import SAMPLE, SHARED, needs_public_data

CLEAN = SAMPLE.read_text()
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
X, y = load_iris(return_X_y=True)

SPELLINGS = {
    "semicolons and decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": f"\n{HEADER}\n\n,,,,,,\n" + BODY.replace("\n", "\n\n", 3) + ",,,,,,\n \n",
    "a title": f"Harvest, 2026\nExported by the office\n\n{CLEAN}",
    "a title padded by a spreadsheet": f"Harvest,,,,,,\n,,,,,,\n{CLEAN}",
    "Excel's separator line": f"sep=;\n{EUROPEAN}",
    "padded cells": CLEAN.replace(",", " , "),
    "every cell quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "NA": CLEAN.replace(",,", ",NA,"),
    "question marks": CLEAN.replace(",,", ",?,"),
    "a trailing separator": CLEAN.replace("\n", ",\n"),
    "categories in another case": CLEAN.replace("green", "GREEN", 5),
    "no header": BODY,
}


def read(path, **options):
    return File(path=str(path), **options).load(0)


def written(text, name="rows.csv"):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_as_people_save_it_reads_like_the_clean_file(spelling):
    assert read(written(SPELLINGS[spelling])).fingerprint() == read(SAMPLE).fingerprint()


@pytest.mark.parametrize("ending", ["csv.gz", "csv.bz2", "csv.xz", "zip", "xlsx", "parquet"])
def test_containers_read_like_the_clean_file(ending):
    path, frame = f"rows.{ending}", pd.read_csv(SAMPLE)
    if packer := {"csv.gz": gzip, "csv.bz2": bz2, "csv.xz": lzma}.get(ending):
        written(packer.compress(CLEAN.encode()), path)
    elif ending == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("rows.csv", CLEAN)
    elif ending == "parquet":
        frame.to_parquet(path)
    else:
        with pd.ExcelWriter(path) as book:
            pd.DataFrame([["Read me first"]]).to_excel(
                book, sheet_name="Notes", header=False, index=False
            )
            frame.to_excel(book, sheet_name="Rows", index=False, startrow=2, startcol=1)
            book.sheets["Rows"]["A1"] = "Harvest"
    assert read(path).fingerprint() == read(SAMPLE).fingerprint()


def arff(rows):
    attributes = "".join(f"@attribute x{at} numeric\n" for at in range(4))
    return (
        f"% flowers\n@relation iris\n{attributes}@attribute class {{0,1,2}}\n@data\n"
        + "\n".join(rows)
    )


WRITERS = {
    "rows.npy": lambda path: np.save(path, np.c_[X, y]),
    "rows.npz": lambda path: np.savez(path, X=X, y=y),
    "rows.mat": lambda path: io.savemat(path, {"data": X, "labels": y, "about": {"by": "Fisher"}}),
    "transposed.mat": lambda path: io.savemat(path, {"X": sparse.csc_array(X.T), "y": y}),
    "spaces.dat": lambda path: np.savetxt(path, np.c_[X, y], "%8.2f"),
    "from_one": lambda path: dump_svmlight_file(X, y, path, zero_based=False, comment="iris"),
    "from_zero.txt": lambda path: dump_svmlight_file(X, y, path, zero_based=True),
    "dense.arff": lambda path: written(
        arff(",".join([*map(str, row), str(k)]) for row, k in zip(X, y, strict=True)), path
    ),
    "sparse.arff": lambda path: written(
        arff(
            "{" + ",".join(f"{at} {v}" for at, v in enumerate([*row, k]) if v) + "}"
            for row, k in zip(X, y, strict=True)
        ),
        path,
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_numeric_formats(name):
    WRITERS[name](name)
    data = read(name)
    assert dense(data.X) == pytest.approx(X)
    assert np.array_equal(data.labels, y)
    assert sparse.issparse(data.X) == name.startswith(("from", "sparse", "transposed"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("\n", "\n1,2,3\n", 1), "line 2 has 3 cells where the others have 7"),
        (CLEAN + "T9,1,2,3,green,smooth,apple,extra\n", "line 242 has 8 cells"),
        (CLEAN + 'T9,1,2,3,"green,smooth,apple\n', "line 242"),
        (
            CLEAN + "T9,heavy,2,3,green,smooth,apple\n",
            "weight_g holds numbers, but data row 241 has 'heavy'",
        ),
        (CLEAN + "T9,inf,2,3,green,smooth,apple\n", "data row 241 has 'inf'"),
        ("1.5,oops,2.5,a\n" + "1.1,2.2,3.3,a\n2.1,3.2,4.3,b\n" * 5, "'oops' among numbers"),
        ('x,label\n"1,234",a\n"5,678",b\n', "data.decimal"),
        ("a,a,label\n1,2,x\n3,4,y\n", "two columns are named a"),
        (CLEAN.replace("pear", "poiré").encode("cp1252"), "data.encoding"),
        ("", "empty"),
        ("a,b,label\n", "no data rows"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_a_bad_file_names_its_fault(text, cause):
    with pytest.raises(InputError, match=cause):
        read(written(text))


def test_an_unknown_encoding_is_named():
    with pytest.raises(InputError, match="the encoding latin99 is not known"):
        read(written(CLEAN), encoding="latin99")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding_is_used(encoding):
    text = CLEAN.replace("pear", "poiré").encode(encoding)
    assert "poiré" in read(written(text), encoding=encoding).classes


@pytest.mark.parametrize(
    "name",
    [
        "a.xlsx",
        "a.parquet",
        "a.mat",
        "a.npy",
        "a.npz",
        "a.arff",
        "a.svm",
        "a.csv.gz",
        "a.zip",
        "a.xz",
    ],
)
def test_a_file_that_is_not_its_format_is_refused(name):
    with pytest.raises(InputError, match=name):
        read(written(b"not what the name says, at all\n" * 9, name))


def test_a_pickle_inside_an_array_file_is_never_opened():
    np.savez("rows.npz", X=X, y=y.astype(object))
    with pytest.raises(InputError, match="cannot be read"):
        read("rows.npz")


def test_input_past_a_limit_is_refused():
    with pytest.raises(InputError, match="100,001 columns, past the limit"):
        read(written((",".join("1" * 100_001) + "\n") * 3))
    with pytest.raises(InputError, match="past the limit of 20,000,000"):
        read(written("1 1:1 2000000000:1\n2 2:1\n", "wide.svm"))
    with pytest.raises(InputError, match="2,500 categories"):
        read(written("town,label\n" + "".join(f"t{n // 4},{'ab'[n % 2]}\n" for n in range(10_000))))


@settings(max_examples=8 * settings.default.max_examples)
@given(
    st.lists(
        st.sampled_from(
            [
                *",,,;;\t \n\n\n\"'#:.-?",
                "1",
                "2",
                "3.5",
                "1,5",
                "a",
                "b",
                "label",
                "1:2",
                "é",
                "\r",
                "\x00",
                "1e999",
                "@relation",
            ]
        ),
        max_size=60,
    ).map("".join)
)
def test_any_text_is_read_or_refused_in_one_line(text):
    with suppress(InputError):
        data = read(written(text), label="-1")
        assert data.X.shape[0] == len(data.labels) > 0


@needs_public_data
@pytest.mark.parametrize(
    ("name", "rows", "features", "classes"),
    [
        ("iris.data", 150, 4, 3),
        ("wine.data", 178, 13, 3),
        ("breast-cancer-wisconsin.data", 699, 9, 2),
        ("glass.data", 214, 9, 6),
        ("ecoli.data", 336, 7, 8),
        ("german.csv", 1000, 20, 2),
        ("breast_cancer_kaggle.csv", 569, 30, 2),
        ("winequality-red.csv", 1599, 11, 6),
        ("Raisin_Dataset.xlsx", 900, 7, 2),
        ("iris.arff", 150, 4, 3),
        ("australian_sparse.arff", 85, 14, 2),
        ("heart_scale", 270, 13, 2),
        ("glass_libsvm.txt", 214, 9, 6),
        ("svmlight_classification.txt", 6, 21, 4),
        ("ex6data2.mat", 863, 2, 2),
        ("ex6data3.mat", 211, 2, 2),
        ("fisheriris.mat", 150, 4, 3),
    ],
)
def test_public_files_read_train_and_predict(svmlab, name, rows, features, classes):
    path, label = SHARED / "files" / name, {"label": "0"} if name == "wine.data" else {}
    data = read(path, **label)
    assert (len(data) - data.own_test, data.X.shape[1], len(data.classes)) == (
        rows,
        features,
        classes,
    )
    assert (
        svmlab(
            "train", "data=file", f"data.path={path}", *(["data.label=0"] if label else [])
        ).status
        == 0
    )
    result = svmlab("predict", "latest", path)
    assert len(result.out.splitlines()) == 1 + rows
    assert float(result.err.split()[1]) > 0.45
