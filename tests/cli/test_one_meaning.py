"""A cell means the same in training, `predict`, `load`, the server and MLflow's `pyfunc`."""

import io
import json
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
import uvicorn
from hypothesis import given
from hypothesis import strategies as st

from svmlab import load
from svmlab.data.cells import readings
from svmlab.errors import InputError
from svmlab.pipeline import train
from svmlab.tracking.scoring import scoring_app
from tests.support import free_port, refusal, wait_for

FILES = Path(__file__).parents[1] / "data" / "files"
TREES = ["oak", "elm", "ash"]
QUICK = "evaluation.plots=[]", "C=100"


@contextmanager
def served(model="latest"):
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(scoring_app(load(model)), port=port, log_level="error"))
    (thread := Thread(target=server.run)).start()
    try:
        wait_for(lambda: server.started)
        yield lambda body, kind="text/csv": requests.post(
            f"http://127.0.0.1:{port}/invocations", body, headers={"Content-Type": kind}, timeout=60
        )
    finally:
        server.should_exit = True
        thread.join()


def predicted(svmlab, text, *options):
    Path("new.csv").write_text(text)
    result = svmlab("predict", "latest", "new.csv", *options)
    assert result.status == 0, result.err
    return result.out.split()[1:]


def written(**columns):
    pd.DataFrame(columns).to_csv("rows.csv", index=False, sep=";")
    return "data.path=rows.csv"


def test_the_decimal_mark_holds_unless_a_file_proves_another(svmlab):
    train(f"data.path={FILES / 'semicolon_mixed.csv'}", *QUICK)
    text = (FILES / "semicolon_mixed_new.csv").read_text()
    with served() as post:
        for body in (
            text,
            text.replace(";", ","),
            text.replace(".", ","),
            text.replace(".", ",") + "5,1;9",
        ):
            assert predicted(svmlab, body)[:3] == post(body).json()["predictions"][:3] == TREES
    assert (
        load("latest").predict(pd.read_csv(io.StringIO(text), sep=";", dtype=str)).tolist() == TREES
    )
    with pytest.raises(InputError, match="decimal mark or a thousands separator"):
        load("latest").predict([{"ph": "5,125", "age": 30}])


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("written_with", ".,")
def test_a_given_mark_is_remembered(svmlab, mark, written_with):
    cells = [f"{2 + 3 * (n % 3)}{written_with}{100 + n}" for n in range(30)]
    train(written(a=cells, label=TREES * 10), f"data.decimal={mark}", *QUICK)
    assert predicted(svmlab, Path("rows.csv").read_text()) == TREES * 10
    assert [load("latest").predict({"a": cell})[0] for cell in cells[:3]] == TREES


@pytest.mark.parametrize(
    "codes", [("01", "02", "03"), ("None", "1.50", "TRUE"), ("1", "01", "1.0"), ("NA", "EU", "eu")]
)
def test_codes_keep_their_spelling_everywhere(svmlab, store, codes):
    words = written(branch=codes * 10, a=0.5, label=TREES * 10), "data.categorical=[branch]"
    outcome = train(*words, *QUICK)
    rows = "".join(f"{code},0.5\n" for code in codes)
    with served() as post:
        for body in ("branch,a\n" + rows, rows):
            assert predicted(svmlab, body) == post(body).json()["predictions"] == TREES
        assert [post(f"BRANCH,a\n{code},1").json()["predictions"][0] for code in codes] == TREES
        records = json.dumps({"dataframe_records": [{"a": 1, "branch": code} for code in codes]})
        assert post(records, "application/json").json()["predictions"] == TREES
    if codes[0] != "1":  # pandas has made numbers and NaN of them, and that can be undone
        frames = (pd.read_csv(io.StringIO(f"branch,a\n{code},1")) for code in codes)
        assert [load(outcome.model_uri).predict(frame)[0] for frame in frames] == TREES


def test_pyfunc_and_the_server_take_what_predict_takes(svmlab, store, monkeypatch):
    outcome = train(written(area=[10.5, 50.5, 90.5] * 10, b=0.5, label=TREES * 10), *QUICK)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    pyfunc = mlflow.pyfunc.load_model(f"runs:/{outcome.run_id}/model")
    with served() as post:
        for row in ({"area": 50, "b": 1}, {"area": "?", "b": 0.5}, {"Area": 90.0, "B": "$1"}):
            frame = pd.DataFrame([row])
            expected = predicted(svmlab, frame.to_csv(index=False))
            assert pyfunc.predict(frame).tolist() == expected == ["ash" if "B" in row else "elm"]
            split = {"columns": list(row), "data": [list(row.values())]}
            for request in (
                {"dataframe_split": split},
                {"instances": [row]},
                {"inputs": split["data"]},
            ):
                assert (
                    post(json.dumps(request), "application/json").json()["predictions"] == expected
                )


def test_a_bad_request_is_a_400_that_names_the_cause(store):
    train(written(a=[1.5, 5.5, 9.5] * 10, b=0.5, label=TREES * 10), *QUICK)
    ragged = {"dataframe_split": {"columns": ["a", "b"], "data": [[1, 2], [3]]}}
    with served() as post:
        for body, kind, cause in [
            ("a,b\n1,2\n3\n", "text/csv", "line 3 has 1 cells"),
            ("a,b\n1,5,2\n", "text/csv", "line 2 has 3 cells"),
            ("", "text/csv", "empty"),
            (b"a,b\n\xff,2\n", "text/csv", "not utf-8"),
            ("[" * 100_000, "application/json", "nested too deeply"),
            ('{"inputs": [[[[1]], 2]]}', "application/json", "holds lists"),
            (json.dumps(ragged), "application/json", "differ in length"),
            ('{"inputs": [[1, 2]], "params": {"proba": true}}', "application/json", "params"),
            (
                '{"inputs": [[1, 2]], "params": {"probabilities": true}}',
                "application/json",
                "no prob",
            ),
            ('{"inputs": [[1, 1e999]]}', "application/json", "'inf'"),
        ]:
            reply = post(body, kind)
            assert (reply.status_code, cause in reply.json()["message"]) == (400, True), reply.text
        assert post("a,b\n1,2", "text/html").status_code == 415


def test_a_header_of_numbers_is_known_by_the_names_in_training(svmlab):
    train(f"data.path={FILES / 'spectra_down_Polymer.csv'}", *QUICK)
    rows = pd.read_csv(FILES / "spectra_down_Polymer.csv").head(3)
    assert predicted(svmlab, rows.iloc[:, -2::-1].to_csv(index=False)) == TREES


def test_percentages_and_totals_are_not_taken_for_rows_like_the_training_ones(svmlab):
    train(
        written(
            name=[f"tree {n}" for n in range(30)], share=[0.1, 0.5, 0.9] * 10, label=TREES * 10
        ),
        *QUICK,
    )
    Path("new.csv").write_text("name,share\na,10%\n")
    assert "has '10%'" in refusal(svmlab("predict latest new.csv"))
    Path("new.csv").write_text("name,share\na,0.1\nb,0.2\nc,0.4\nTotal,0.7\n")
    assert "holds totals" in refusal(svmlab("predict latest new.csv"))


def test_a_label_is_not_taken_for_a_missing_identifier(svmlab):
    train(written(id=range(30), a=[1.5, 5.5, 9.5] * 10, label=[0, 1, 2] * 10), *QUICK)
    assert predicted(svmlab, "31,1.5\n32,9.5\n") == ["0", "2"]
    Path("new.csv").write_text("1.5,0\n9.5,2\n")
    assert "could be the label" in refusal(svmlab("predict latest new.csv"))


def test_sparse_rows_that_would_lose_a_feature_are_refused(svmlab):
    train(written(a=[1.5, 5.5, 9.5] * 10, b=0.5, label=TREES * 10), *QUICK)
    for text, cause in (("1 0:1.5 1:0.5\n", "from 0"), ("1 1:1.5 3:0.5\n", "have 3 features")):
        Path("new.svm").write_text(text)
        assert cause in refusal(svmlab("predict latest new.svm"))


@given(st.integers(-(10**9), 10**9), st.integers(1, 5), st.sampled_from(["", ",", " ", "'"]))
def test_a_number_reads_back_under_either_mark(digits, places, thousands):
    value = digits / 10**places
    text = f"{value:_.{places}f}".replace("_", thousands)
    swapped = text.translate(str.maketrans(".,", ",."))
    assert np.allclose([readings(text)["."], readings(swapped)[","]], value, rtol=1e-15)


def test_a_file_of_one_column_is_not_split_at_its_decimal_comma(svmlab):
    train(written(a=["5,5", "7,5", "9,5"] * 10, label=TREES * 10), *QUICK)
    assert predicted(svmlab, "a\n5,5\n7,5\n9,5\n") == predicted(svmlab, "5,5\n7,5\n9,5\n") == TREES
    Path("new.csv").write_text("a\n5,5\n7.5\n9,5\n")
    assert "decimal mark is not the file's" in refusal(svmlab("predict latest new.csv"))


def test_each_record_is_read_as_if_it_were_alone(store):
    train(written(branch=["n", "s", "w"] * 10, size=[1, 2] * 15, label=TREES * 10), *QUICK)
    records = [{"branch": "n", "size": 1}, {"size": 1, "Branch": "s"}, {"BRANCH": "w", "size": 1}]
    assert load("latest").predict(records).tolist() == TREES
    with served() as post:

        def answer(rows):
            return post(json.dumps({"dataframe_records": rows}), "application/json").json()

        assert answer(records)["predictions"] == TREES
        assert "branch is missing" in answer([*records, {"size": 1}])["message"]
        assert "401 digits is too large" in answer([{"branch": "n", "size": 10**400}])["message"]


def test_unseen_categories_are_no_header_to_a_model_that_had_none(svmlab):
    Path("rows.csv").write_text("red,up,oak\ngreen,down,elm\nblue,up,ash\n" * 10)
    train("data.path=rows.csv", "data.label=2", *QUICK)
    assert len(predicted(svmlab, "pink,left\nred,up\nred,up\n")) == 3


def test_a_date_is_the_same_category_once_it_is_parsed(store):
    days = ["2020-01-01", "2020-01-02", "2020-01-03"]
    train(written(day=days * 10, label=TREES * 10), "data.features=[day]", *QUICK)
    assert load("latest").predict(pd.DataFrame({"day": pd.to_datetime(days)})).tolist() == TREES


def test_another_currency_is_refused(svmlab):
    train(written(price=["$10", "$50", "$90"] * 10, label=TREES * 10), *QUICK)
    assert predicted(svmlab, "price\n$10\n50\n90$\n") == TREES
    Path("new.csv").write_text("price\n€10\n", encoding="utf-8")
    assert "trained on $" in refusal(svmlab("predict latest new.csv"))


def test_features_that_training_never_had_are_counted(svmlab):
    Path("rows.svm").write_text("0 1:1 2:2\n1 1:2 2:1\n" * 10)
    train("data.path=rows.svm", *QUICK)
    Path("new.svm").write_text("0 0:1 1:2\n1 0:2 1:1\n")
    assert "ignored 2 values" in svmlab("predict latest new.svm").err


def test_predictions_are_not_written_under_the_name_of_another_format(svmlab):
    train(written(a=[5, 7, 9] * 10, label=TREES * 10), *QUICK)
    for name in ("p.parquet", "p.XLSX", "p.csv.gz"):
        assert "plain CSV" in refusal(svmlab("predict", "latest", "rows.csv", "--output", name))
        assert not Path(name).exists()
