from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import numpy as np
import pytest

from svmlab.data.generators import Ball, Circle, Clusters, Halfplane
from svmlab.data.sources import Mnist012, OpenML
from svmlab.errors import InputError


@pytest.mark.parametrize(
    ("kind", "share"), [(Halfplane, 0.24), (Circle, 0.61), (Ball, 0.39), (Clusters, 1)]
)
def test_generators_are_seeded_and_have_their_class_shares(kind, share):
    source = kind(rows=6000, dimensions=2)
    assert source.load(0).labels.mean() == pytest.approx(share, abs=0.02)
    assert (
        source.load(0).fingerprint() == source.load(0).fingerprint() != source.load(1).fingerprint()
    )


def test_mnist_is_downloaded_once_and_verified():
    Path("site").mkdir()
    np.save("site/images.npy", np.c_[np.random.default_rng(0).random((9, 196)), np.arange(9) % 3])
    digest = sha256(Path("site/images.npy").read_bytes()).hexdigest()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="site")) as site:
        Thread(target=site.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{site.server_port}"
        with pytest.raises(InputError, match="checksum"):
            Mnist012(url=f"{address}/images.npy", sha256="0").load(0)
        with pytest.raises(InputError, match="SVMLAB_DATA"):
            Mnist012(url=f"{address}/absent.npy", sha256=digest).load(0)
        assert not Path("data").exists()
        Mnist012(url=f"{address}/images.npy", sha256=digest).load(0)
        site.shutdown()
    assert Mnist012(url=f"{address}/images.npy", sha256=digest).load(0).image_shape == (14, 14)


@pytest.fixture
def openml(monkeypatch):
    """Only the network is replaced, by the replies that scikit-learn recorded from openml.org."""
    from sklearn.datasets.tests.test_openml import _monkey_patch_webbased_functions

    def load(data_id, **options):
        _monkey_patch_webbased_functions(monkeypatch, data_id, gzip_response=True)
        return OpenML(**options).load(0)

    return load


@pytest.mark.parametrize(
    ("data_id", "name", "rows", "label"),
    [(61, "iris", 150, "class"), (2, "anneal", 11, "class")],
)
def test_openml_loads_and_then_needs_no_network(openml, monkeypatch, data_id, name, rows, label):
    data = openml(data_id, name=name)
    assert (len(data), data.schema.label) == (rows, label)
    monkeypatch.setattr("sklearn.datasets._openml.urlopen", lambda *_: pytest.fail("it called out"))
    assert OpenML(name=name).load(0).fingerprint() == data.fingerprint()
    assert Path("data/openml").is_dir()


@pytest.mark.filterwarnings("ignore:Version 1 of dataset")
def test_a_sparse_openml_set_stays_sparse(openml):
    assert openml(292, name="australian").X.tocsr().shape == (85, 14)


@pytest.mark.parametrize("label", [None, "sad.lonely"])
def test_openmls_other_targets_are_no_features(openml, label):
    data = openml(40589, name="emotions", version=3, label=label)
    assert (data.X.shape[1], list(data.left_out.values())) == (72, ["another target"] * 5)
