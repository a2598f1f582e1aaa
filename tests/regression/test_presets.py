import pytest

from pipelines import kernels, published, strategies, textbook
from svmlab.config.groups import options_by_group
from tests.support import SHARED, needs_public_data


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[needs_public_data] * name.startswith("mnist"))
        for name in options_by_group()["experiment"]
    ],
)
def test_each_preset_meets_its_bounds(svmlab, store, monkeypatch, name):
    monkeypatch.setenv("SVMLAB_DATA", str(SHARED))
    result = svmlab(f"train experiment={name}")
    assert (result.status, result.err) == (0, "")
    assert store.newest().data.tags["svmlab.expect"] == "met"


def test_the_mnist_recipe_works_on_bundled_digits_too(svmlab):
    assert (
        svmlab(
            "train",
            "experiment=mnist_primal",
            *textbook.SAME_RECIPE_ON_DIGITS,
            "evaluation=minimal",
        ).status
        == 0
    )


@pytest.mark.parametrize(
    "study",
    [
        textbook.gradient_check,
        textbook.iris_shares,
        textbook.perceptron_margin,
        textbook.lifted_circle,
        textbook.strategy_regions,
        kernels.checks,
    ],
)
def test_each_study_holds(store, study):
    assert {check.quantity: check.measured for check in study() if not check.holds} == {}
    assert store.newest().info.status == "FINISHED"


def test_all_strategies_do_well_side_by_side(store):
    table = strategies.side_by_side("data=wine")
    assert len(table) == 7
    assert table["test_accuracy"].min() > 0.9


@needs_public_data
@pytest.mark.parametrize(
    "cell", published.CELLS, ids=lambda cell: f"{cell.data}-{cell.strategy}-{cell.correct}"
)
def test_each_published_cell_holds(store, monkeypatch, cell):
    monkeypatch.setenv("SVMLAB_DATA", str(SHARED))
    checks = list(published.check(cell))
    assert all(check.holds for check in checks), checks
