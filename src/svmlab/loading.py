"""`svmlab.load`: a model from wherever it is kept."""

from pathlib import Path

from svmlab.formats import read_model
from svmlab.formats.native import MODEL_FILE
from svmlab.predictor import Predictor


def load(source: Path | str, tracking_uri: str | None = None) -> Predictor:
    """Load an svmlab or LIBSVM model file, an MLflow model URI, or `latest`. No code is run."""
    text = str(source)
    if not Path(text).is_file() and (text == "latest" or text.startswith(("runs:/", "models:/"))):
        from svmlab.tracking.models import fetch_model

        return Predictor(fetch_model(text, tracking_uri))
    path = Path(text).expanduser()
    return Predictor(read_model(path / MODEL_FILE if (path / MODEL_FILE).exists() else path))
