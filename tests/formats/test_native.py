import json
import pickle
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from svmlab import SVC, load
from svmlab.errors import InputError
from svmlab.formats.native import VERSION
from svmlab.kernels import KERNELS, Kernel
from svmlab.pipeline import train
from tests.support import SAMPLE, blobs, kernel_matrix

SAMPLES = Path(__file__).with_name("samples")
X, y = blobs()


def rewritten(change, source=SAMPLES / "version_1.npz"):
    with np.load(source) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    np.savez(
        "model.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    )
    return "model.npz"


@pytest.mark.parametrize("version", [*range(1, VERSION + 1), "1_categories"])
@pytest.mark.filterwarnings("ignore:.*training never saw")
def test_every_released_version_still_opens_and_agrees(version):
    """Each sample was written, and its rows answered, by the release of that version."""
    model, rows = (
        load(SAMPLES / f"version_{version}.npz"),
        pd.read_csv(SAMPLES / f"version_{version}.csv", keep_default_na=False),
    )
    assert model.predict(rows).tolist() == rows["prediction"].tolist()
    assert model.predict_proba(rows) == pytest.approx(rows.filter(like="probability").to_numpy())


@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}, {"backend": "lowrank"}], ids=str)
def test_sparse_models_and_text_labels_survive(options):
    rows, labels = sparse.csr_array(X), np.array(["a", "b", "猫"], object)[y]
    model = SVC(**options).fit(rows, labels)
    model.save("model.npz")
    assert load("model.npz").predict(rows).tolist() == model.predict(rows).tolist()


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_foreign_truncated_and_newer_files_are_refused_and_nothing_runs():
    Path("pickled.npz").write_bytes(pickle.dumps(Trap()))
    Path("cut.npz").write_bytes((SAMPLES / "version_1.npz").read_bytes()[:-200])
    np.savez("foreign.npz", X=X)
    trapped = rewritten(lambda _, arrays: arrays.update(classes=np.array([Trap()])))
    for name in ("pickled.npz", "cut.npz", "foreign.npz", trapped):
        with pytest.raises(InputError, match="not a whole"):
            load(name)
    assert not Path("sprung").exists()
    with pytest.raises(InputError, match="upgrade svmlab"):
        load(rewritten(lambda header, _: header.update(version=VERSION + 1)))


@settings(max_examples=6 * settings.default.max_examples)
@given(
    st.integers(0, 30),
    st.integers(0, 10**6),
    st.sampled_from(["cut", "huge", "negative", "drop", "float", "flat"]),
)
def test_a_tampered_array_is_refused_or_harmless(which, where, how):
    def tamper(_, arrays):
        names = sorted(set(arrays) - {"header", "classes"})
        array = arrays.pop(name := names[which % len(names)])
        if how in ("huge", "negative"):
            array.flat[where % array.size] = 120 if how == "huge" else -3
        if how != "drop":
            arrays[name] = {
                "cut": array[:-1],
                "float": array.astype(np.float32),
                "flat": array.ravel(),
            }.get(how, array)

    with suppress(InputError):
        model = load(rewritten(tamper))
        assert set(model.predict(pd.read_csv(SAMPLES / "version_1.csv"))) <= set(model.classes_)


def test_a_failed_save_leaves_the_old_file(monkeypatch):
    model = SVC().fit(X, y)
    model.save("model.npz")

    def disk_full(file, **_):
        file.write(b"PK")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", disk_full)
    with pytest.raises(OSError, match="No space"):
        model.save("model.npz")
    assert [path.name for path in Path().iterdir()] == ["model.npz"]
    assert np.array_equal(load("model.npz").predict(X), model.predict(X))


def test_a_users_kernel_is_stored_by_name_and_loads_only_where_it_is_known():
    @dataclass(frozen=True)
    class Laplace(Kernel):
        name = "laplace"
        width: float = 2.0

        def __call__(self, A, B):
            return np.exp(kernel_matrix(A, B, "triangular") / self.width)

    model = SVC(kernel=Laplace(3.0)).fit(X, y)
    model.save("model.npz")
    assert np.array_equal(load("model.npz").decision_function(X), model.decision_function(X))
    del KERNELS["laplace"]
    with pytest.raises(InputError, match="kernel 'laplace'"):
        load("model.npz")
    with pytest.raises(InputError, match="cannot be saved"):
        SVC(kernel=kernel_matrix).fit(X, y).save("model.npz")


def test_todays_files_have_the_keys_of_the_sample(store):
    def keys(path):
        def nested(value, prefix):
            if isinstance(value, list):
                return {key for item in value for key in nested(item, prefix)}
            items = value.items() if isinstance(value, dict) else ()
            return {prefix, *(key for name, v in items for key in nested(v, f"{prefix}.{name}"))}

        with np.load(path) as archive:
            return {*archive, *nested(json.loads(archive["header"].tobytes()), "")}

    train(f"data.path={SAMPLE}", "probability=true", "evaluation.plots=[]")
    assert keys(load("latest").save("today.npz")[0]) == keys(SAMPLES / f"version_{VERSION}.npz")
