from dataclasses import replace

import numpy as np
import pytest

from svmlab.data import splits
from svmlab.data.groups import Grouping
from svmlab.data.sources import Bundled

IRIS = Bundled(name="iris").load(0)


@pytest.mark.parametrize(
    "split", [splits.Stratified(), splits.Random(), splits.Head(), splits.Tail()]
)
def test_a_split_parts_the_rows_the_same_way_each_time(split):
    train, test = split.hold_out(IRIS, 3)
    assert (len(test), sorted([*train, *test])) == (30, list(range(150)))
    assert np.array_equal(split.hold_out(IRIS, 3).test, test)


def test_stratified_keeps_shares_and_trains_on_every_rare_class():
    assert np.bincount(IRIS.labels[splits.Stratified().hold_out(IRIS, 0).test]).tolist() == [
        10,
        10,
        10,
    ]
    rare = replace(IRIS, labels=np.r_[3, 4, 4, IRIS.labels[3:]])
    for seed in range(20):
        assert set(rare.labels[splits.Stratified(0.5).hold_out(rare, seed).train]) == {
            0,
            1,
            2,
            3,
            4,
        }


def test_groups_stay_on_one_side():
    grouped = replace(IRIS, grouping=Grouping(groups := np.arange(150) // 5, ("plant",)))
    for train, test in [splits.Group().hold_out(grouped, 0), *splits.KFold().folds(grouped, 0)]:
        assert len(test)
        assert not set(groups[train]) & set(groups[test])


def test_kfold_tests_every_row_once():
    assert sorted(np.concatenate([fold.test for fold in splits.KFold().folds(IRIS, 0)])) == list(
        range(150)
    )
