"""Loading a run's data, once for all the runs of a sweep that share it."""

from svmlab.data.dataset import Dataset
from svmlab.pipeline.settings import Settings


class Loader:
    """Keeps only the latest data, so that memory does not grow with a sweep."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[Dataset, str]] = {}

    def load(self, settings: Settings) -> tuple[Dataset, str]:
        """The data, and its fingerprint."""
        seed = settings.recipe.seed
        if (key := repr((settings.job.config["data"], seed))) not in self._latest:
            self._latest.clear()
            data = settings.source.load(seed)
            self._latest[key] = data, data.fingerprint()
        return self._latest[key]
