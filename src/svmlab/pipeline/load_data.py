"""The stage that loads the data, once for all the runs of a sweep that share it."""

from collections.abc import Callable

from svmlab.config.settings import Settings
from svmlab.data.dataset import Dataset

Load = Callable[[Settings], tuple[Dataset, str]]


def load_data(settings: Settings) -> tuple[Dataset, str]:
    """The data, and its fingerprint."""
    data = settings.source.load(settings.recipe.seed)
    return data, data.fingerprint()


class SharedLoad:
    """`load_data` for a sweep. It keeps only the latest data, so that memory does not grow."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[Dataset, str]] = {}

    def __call__(self, settings: Settings) -> tuple[Dataset, str]:
        key = repr((settings.job.config["data"], settings.recipe.seed))
        if key not in self._latest:
            self._latest.clear()
            self._latest[key] = load_data(settings)
        return self._latest[key]
