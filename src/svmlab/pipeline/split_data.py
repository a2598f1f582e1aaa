"""The stage that sets test rows aside."""

from typing import NamedTuple

from sklearn.model_selection import TimeSeriesSplit

from svmlab.config.settings import Settings
from svmlab.data.dataset import Dataset
from svmlab.data.splits import Given, Group, Split, Stratified, Tail
from svmlab.errors import InputError
from svmlab.training.folds import Fold

_BLIND_TO_GROUPS = ("stratified", "random", "head", "tail")


class SplitRows(NamedTuple):
    name: str
    """The option of `split=` that ran, which the data may have chosen."""
    final: Fold
    """The rows that train and test the model that is kept."""
    folds: list[Fold]
    """Empty unless `split=kfold`."""


def split_data(settings: Settings, data: Dataset) -> SplitRows:
    (name, split), seed = _split_for(settings, data), settings.recipe.seed
    rows = SplitRows(name, split.hold_out(data, seed), split.folds(data, seed))
    if settings.source.group_column is not None:
        for column, count in data.shared_groups(rows.final).items():
            raise InputError(
                f"{count:,} values of {column} are among both the training and the test rows; "
                "keep each in one file, or leave data.group out"
            )
    return rows


def _split_for(settings: Settings, data: Dataset) -> tuple[str, Split]:
    """Test rows of the data's own, rows in order of time, or groups imply the split for them."""
    name, split, job = settings.job.choices["split"], settings.split, settings.job
    is_default = type(split) is Stratified and "split" not in job.chosen
    is_in_time_order = isinstance(settings.tuning and settings.tuning.cv, TimeSeriesSplit)
    if data.own_test and is_default:
        if "split.test_size" in job.typed:
            raise InputError(
                f"{data.name} has its own test rows, so split.test_size does not apply; remove it"
            )
        return "given", Given()
    if job.config["data"].get("test_path") and not isinstance(split, Given):
        raise InputError(
            f"data.test_path is the test set, so split={name} does not apply; remove one"
        )
    if is_in_time_order and is_default:
        name, split = "tail", Tail(job.config["split"]["test_size"])
    elif data.grouping.columns and is_default:
        name, split = "group", Group(job.config["split"]["test_size"])
    if is_in_time_order and split.shuffles:
        raise InputError(f"split={name} would train on rows later than it tests; use split=tail")
    if settings.source.group_column is not None and name in _BLIND_TO_GROUPS:
        raise InputError(
            f"split={name} would put a group on both sides; use split=group or kfold, "
            "or leave data.group out"
        )
    return name, split
