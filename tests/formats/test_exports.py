import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import svm
from sklearn.datasets import dump_svmlight_file

from svmlab import SVC, load
from svmlab.errors import InputError
from svmlab.features.preprocessing import Standardize
from svmlab.kernels import Gaussian, Linear, Polynomial, Sigmoid, Triangular
from svmlab.multiclass import CrammerSinger, OneVsOne, OneVsRest
from svmlab.predictor import Predictor
from svmlab.runtime.threads import Context
from svmlab.training import Examples, Recipe, fit
from tests.support import SAMPLE, SHARED, blobs, needs_public_data, refusal

KERNELS = [Linear(), Gaussian(), Polynomial(coef0=1), Sigmoid(0.05)]
needs_libsvm = pytest.mark.skipif(
    not shutil.which("svm-predict"), reason="LIBSVM's programs are not on PATH"
)


def trained(kernel, classes, strategy=None, labels=(7, -1, 3, 5)):
    X, y = blobs(200, classes=classes)
    X, y = X * [1, 10, 100, 0.1] + 5, np.array(labels)[y]
    recipe = Recipe(kernel, strategy=strategy or OneVsOne(), scaling=Standardize())
    return Predictor(fit(recipe, Examples.of(X, y), Context.serial()).model), X, y


def untied(model, X):
    if (scores := model.decision_function(X)).ndim == 1:
        return np.ones(len(scores), bool)
    votes = np.sort(scores.round(), axis=1)
    return votes[:, -1] > votes[:, -2]


def libsvm_predicts(rows, model):
    subprocess.run(["svm-predict", "-q", rows, model, "said.txt"], check=True)
    return np.loadtxt("said.txt")


@pytest.mark.parametrize(
    ("kernel", "strategy"),
    [
        *((kernel, None) for kernel in [*KERNELS, Triangular()]),
        (Gaussian(), OneVsRest("margin")),
        (Gaussian(), CrammerSinger()),
    ],
    ids=str,
)
@pytest.mark.parametrize("labels", [("x", "猫"), (7, -1, 3, 5)])
def test_onnxruntime_gives_the_same_labels_and_scores(kernel, strategy, labels):
    model, X, _ = trained(kernel, len(labels), strategy, labels)
    X[0, 1] = np.nan
    model.save("model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    said, scores = onnxruntime.InferenceSession("model.onnx").run(None, {"X": X})
    assert said.tolist() == model.predict(X).tolist()
    assert scores == pytest.approx(model.model.class_scores(X), abs=1e-5)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("labels", [(1, -1), ("b", "a", "c"), (7, -1, 3, 5)])
def test_a_libsvm_export_loads_back_as_the_same_model(kernel, labels):
    model, X, _ = trained(kernel, len(labels), labels=labels)
    model.save("out.model")
    assert load("out.model").decision_function(X) == pytest.approx(
        model.decision_function(X), abs=1e-8
    )
    assert load("out.model").predict(X).tolist() == model.predict(X).tolist()


@needs_libsvm
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("classes", [2, 4])
def test_libsvm_scales_and_predicts_with_an_export(kernel, classes):
    model, X, y = trained(kernel, classes)
    model.save("out.model")
    dump_svmlight_file(X, y, "raw.txt", zero_based=False)
    Path("scaled.txt").write_bytes(
        subprocess.check_output(["svm-scale", "-r", "out.model.range", "raw.txt"])
    )
    clear = untied(model, X)
    assert np.array_equal(
        libsvm_predicts("scaled.txt", "out.model")[clear], model.predict(X)[clear]
    )


@needs_libsvm
@pytest.mark.parametrize("flags", ["-t 0", "-t 1 -r 1", "-t 2 -b 1", "-t 3 -g 0.05", "-s 1"])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_model_by_svm_train_predicts_as_svm_predict_does(svmlab, flags, classes):
    X, y = blobs(200, classes=classes)
    dump_svmlight_file(X, np.array([7, -1, 3, 5])[y], "train.txt", zero_based=False)
    dump_svmlight_file(np.c_[X, y], y, "wider.txt", zero_based=False)
    subprocess.run(["svm-train", "-q", *flags.split(), "train.txt", "their.model"], check=True)
    for rows in ("train.txt", "wider.txt"):
        ours = np.array(svmlab("predict", "their.model", rows).out.split()[1:], float)
        assert np.mean(ours == libsvm_predicts(rows, "their.model")) > 0.98  # all but tied votes


@needs_public_data
def test_the_public_libsvm_model_scores_as_published(svmlab):
    result = svmlab(
        "predict", SHARED / "files" / "heart_scale.model", SHARED / "files" / "heart_scale"
    )
    assert "234/270" in result.err


@pytest.mark.parametrize(
    ("words", "target", "cause"),
    [
        ("strategy=dag", "a.onnx", "dag"),
        ("probability=true", "a.onnx", "probabilities"),
        (f"data.path={SAMPLE}", "a.onnx", "categorical"),
        (f"data.path={SAMPLE}", "a.model", "categorical"),
        ("strategy=ovr", "a.model", "but ovo"),
        ("kernel=triangular", "a.model", "triangular"),
        ("C=1", "a.pkl", ".npz, .onnx or .model"),
    ],
)
def test_what_a_format_cannot_express_is_refused(svmlab, words, target, cause):
    svmlab("train", "data=file" if "path" in words else "data=iris", "evaluation.plots=[]", words)
    assert cause in refusal(svmlab("export", "latest", target))
    assert not Path(target).exists()


@settings(max_examples=6 * settings.default.max_examples)
@given(
    st.integers(0, 400),
    st.integers(0, 12),
    st.sampled_from(["", " ", "\n", "-1", "9", "nan", "x", ":", "99999999999"]),
)
def test_a_damaged_libsvm_model_is_refused_or_harmless(at, length, patch):
    X, y = blobs(12, features=2)
    SVC().fit(X, y).save("out.model")
    text = Path("out.model").read_text()
    Path("out.model").write_text(text[:at] + patch + text[at + length :])
    with suppress(InputError):
        assert len(load("out.model").predict(X)) == 12


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_a_libsvm_model_counts_the_features_that_its_vectors_lack(svmlab, kernel):
    X, y = blobs(classes=2)
    X[:, -1] = 0
    reference = svm.SVC(kernel=kernel, gamma=0.5, tol=1e-8).fit(X, y)  # this is LIBSVM
    SVC(kernel=kernel, gamma=0.5, tol=1e-8).fit(X, y).save("out.model")
    X[:, -1] = np.linspace(0, 3, len(X))
    for rows in (X, sparse.csr_array(X)):
        scores = load("out.model").decision_function(rows)
        assert scores == pytest.approx(reference.decision_function(X), abs=1e-3)
    dump_svmlight_file(X, y, "rows.svm", zero_based=False)
    np.savetxt("rows.csv", X, delimiter=",")
    for name in ("rows.svm", "rows.csv"):
        said = svmlab("predict", "out.model", name).out.split()[1:]
        assert said == reference.predict(X).astype(str).tolist()
