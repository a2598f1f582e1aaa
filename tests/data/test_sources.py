from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.utils import Bunch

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


def test_openml_keeps_its_label_and_categories_and_caches_in_the_data_folder(monkeypatch):
    frame = (
        pd.DataFrame({"risk": ["good", "bad"] * 5, "grade": [1, 2] * 5})
        .astype("category")
        .assign(age=0.5)
    )
    asked = {}

    def fetch(name, **options):
        asked.update(options, name=name)
        return Bunch(frame=frame, target_names=["risk"])

    monkeypatch.setattr(datasets, "fetch_openml", fetch)
    data = OpenML(name="credit").load(0)
    assert (data.schema.label, data.schema.categories) == ("risk", {"grade": ("1", "2")})
    assert (asked["name"], asked["data_home"]) == ("credit", Path("data"))
