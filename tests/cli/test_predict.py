import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svmlab import load
from svmlab.cli import predicting
from tests.support import SAMPLE, refusal

ROWS = pd.read_csv(SAMPLE)
MODEL = Path(__file__).parents[1] / "formats" / "samples" / "version_1.npz"
EXPECTED = load(MODEL).predict(ROWS).tolist()


def predictions(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out), dtype={"id": str})


@pytest.mark.parametrize(
    ("columns", "header"),
    [
        (ROWS.columns, True),
        (ROWS.columns[::-1], True),
        (ROWS.columns[1:-1], True),
        (ROWS.columns, False),
        (ROWS.columns[:-1], False),
        (ROWS.columns[1:-1], False),
    ],
)
def test_columns_align_by_name_or_else_by_count(svmlab, columns, header):
    ROWS[columns].rename(columns=str.upper).to_csv("rows.csv", index=False, header=header)
    result = svmlab("predict", MODEL, "rows.csv")
    assert predictions(result)["prediction"].tolist() == EXPECTED
    assert ("accuracy" in result.err) == ("fruit" in columns)


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet", "rows.xlsx"])
def test_chunks_keep_one_row_out_for_each_row_in(svmlab, monkeypatch, name):
    monkeypatch.setattr(predicting, "_CHUNK_ROWS", 7)
    rows = ROWS.assign(id=[f"T{n:03}" if "xlsx" in name else f"{n:04}" for n in range(240)])
    rows.loc[5, "fruit"] = None
    getattr(rows, {"csv": "to_csv", "parquet": "to_parquet", "xlsx": "to_excel"}[name[5:]])(
        name, index=False
    )
    table = predictions(svmlab("predict", MODEL, name, "--id", "id", "--probabilities"))
    assert (table["id"].tolist(), table["prediction"].tolist()) == (rows["id"].tolist(), EXPECTED)
    assert table.filter(like="probability_").to_numpy() == pytest.approx(
        load(MODEL).predict_proba(ROWS)
    )


def test_missing_cells_and_unseen_categories_are_counted(svmlab):
    rows = ROWS.dropna().head(5).assign(colour=["teal", "teal", None, "red", "red"])
    rows.to_csv("rows.csv", index=False)
    last = svmlab("predict", MODEL, "rows.csv").err.splitlines()[-1]
    assert last == "5 rows: 1 with missing cells, 2 with unseen categories (in colour)"
    with pytest.warns(UserWarning, match="colour") as said:
        assert len(load(MODEL).predict(rows)) == 5
    assert len(said) == 1


def test_a_single_row_works_with_or_without_a_header(svmlab):
    for header in (True, False):
        ROWS.head(1).to_csv("row.csv", index=False, header=header)
        assert (
            predictions(svmlab("predict", MODEL, "row.csv"))["prediction"].tolist() == EXPECTED[:1]
        )


def test_bad_rows_are_named_and_leave_no_output_file(svmlab):
    ROWS.drop(columns="width_cm").to_csv("narrow.csv", index=False)
    assert "column width_cm is missing" in refusal(svmlab("predict", MODEL, "narrow.csv"))
    ROWS.assign(width_cm=["wide"] + [1] * 239).to_csv("wordy.csv", index=False)
    assert "data row 1 has 'wide'" in refusal(
        svmlab("predict", MODEL, "wordy.csv", "-o", "out.csv")
    )
    assert not Path("out.csv").exists()
    assert "no finished run" in refusal(svmlab("predict", "latest", SAMPLE))
    assert "not found" in refusal(svmlab("predict", "runs:/0123/model", SAMPLE))


def test_a_sparse_model_takes_narrower_and_wider_files(svmlab):
    Path("train.txt").write_text("+1 1:1 3:1\n-1 2:1\n" * 10)
    Path("new.txt").write_text("0 2:1\n0 1:1 3:1 9:5\n")
    svmlab("train data.path=train.txt kernel=linear")
    assert svmlab("predict latest new.txt").out.split() == ["prediction", "-1", "+1"]
    assert np.array_equal(load("latest").predict(np.array([[0, 1, 0]])), ["-1"])


@pytest.mark.parametrize(
    "words", [["--help"], ["train", "--help"], ["predict", str(MODEL), str(SAMPLE)]]
)
def test_light_commands_import_no_heavy_library(words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "svmlab", *words],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert not imported & {"mlflow", "cvxpy", "matplotlib", "sklearn"}
