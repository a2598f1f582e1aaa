"""`svmlab.load`: a model from wherever it is kept."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from svmlab.formats import read_model
from svmlab.formats.native import MODEL_FILE
from svmlab.model import Model
from svmlab.predictor import Predictor
from svmlab.tracking import using_mlflow


def load(source: Path | str, tracking_uri: str | None = None) -> Predictor:
    """Load a model from a file or a run store. No code from it is run.

    Parameters
    ----------
    source : path or str
        An svmlab or LIBSVM model file, `runs:/ID/model`, `models:/NAME/VERSION`, or `latest`. The
        run that `latest` stands for is named in a logged warning, by default on standard error.
    tracking_uri : str, optional
        The run store. None takes `MLFLOW_TRACKING_URI`, or else the working folder's store.

    Returns
    -------
    Predictor

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from svmlab import SVC
    >>> with TemporaryDirectory() as folder:
    ...     _ = SVC().fit([[0.0], [1.0]], ["no", "yes"]).save(f"{folder}/model.npz")
    ...     model = load(f"{folder}/model.npz")
    >>> model.predict([[0.9]]).tolist()
    ['yes']
    """
    model, remark = _find(source, tracking_uri)
    if remark:
        logging.getLogger("svmlab").warning(remark)
    return Predictor(model)


@contextmanager
def loaded(source: Path | str, tracking_uri: str | None = None) -> Iterator[Predictor]:
    """`load` for a command. `latest`'s run is named after the block, or in its line of error."""
    model, remark = _find(source, tracking_uri)
    try:
        yield Predictor(model)
    except Exception as error:
        if remark:
            error.add_note(f"({remark})")
        raise
    if remark:
        print(remark, file=sys.stderr)


def model_file(source: Path | str) -> Path:
    """The file that a model's name stands for, if it is on disk."""
    path = Path(source).expanduser()
    return path / MODEL_FILE if (path / MODEL_FILE).exists() else path


def _find(source: Path | str, tracking_uri: str | None) -> tuple[Model, str]:
    """The model, and for `latest` a line that says which run it is from."""
    text, path = str(source), model_file(source)
    if path.is_file() or not (text == "latest" or text.startswith(("runs:/", "models:/"))):
        return read_model(path), ""
    with using_mlflow():
        from svmlab.tracking.latest import find_latest
        from svmlab.tracking.models import fetch_model
        from svmlab.tracking.store import Store

    if text != "latest":
        return fetch_model(text, tracking_uri), ""
    run, reason = find_latest(Store.open(tracking_uri, create=False))
    uri = f"runs:/{run.info.run_id}/model"
    return fetch_model(uri, tracking_uri), f"latest is {run.info.run_name}, {uri}: {reason}"
