"""Which points a search tries, how a budget stops it, and what it shows meanwhile."""

import re
import time
from dataclasses import dataclass
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from svmlab import SVCCV
from svmlab.backends import Smo
from svmlab.errors import InputError
from svmlab.runtime import progress, threads
from svmlab.training.climb import climbs
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore:the best point")
LARGE, SMALL = blobs(5000, classes=2, spread=1.0), blobs(240, spread=1.5)
GRID = {"Cs": [0.1, 1, 10, 100, 1000], "gammas": [0.01, 0.1, 1], "cv": 2}
C, GAMMA = np.indices((8, 7))
ONE_SPLIT = [(np.arange(1000), np.arange(1000, 5000))]  # large data, and yet quick fits


def climbed(surface, chance=0.5):
    """The scores that a climb sees, and NaN elsewhere."""
    seen = np.full((surface.size, 1), np.nan)
    for batch in climbs([np.arange(surface.size).reshape(surface.shape)], seen, chance):
        seen[batch, 0] = surface.flat[batch]
    return seen.reshape(surface.shape)


def scores_of(model):
    results = model.cv_results_
    points = [tuple(point.values()) for point in results["params"]]
    return dict(zip(points, results["mean_test_score"], strict=True))


@pytest.mark.parametrize("peak", [(0, 0), (0, 6), (7, 0), (7, 6), (3, 3), (6, 1)])
def test_a_climb_reaches_a_peak_anywhere(peak):
    surface = 0.9 - 0.002 * ((C - peak[0]) ** 2 + (GAMMA - peak[1]) ** 2)
    assert np.nanmax(climbed(surface)) == 0.9


def test_a_climb_follows_a_narrow_ridge_across_a_dip():
    surface = np.where(C + GAMMA == 6, 0.9, 0.8)
    surface[4, 2], surface[5, 1], surface[6, 0] = 0.899, 0.905, 0.91
    assert np.nanmax(climbed(surface)) == 0.91


def test_tiny_gains_do_not_lead_into_large_c():
    assert np.isnan(climbed(0.9 + 1e-4 * C - 0.01 * abs(GAMMA - 3))[6:, 3:]).all()


@pytest.mark.parametrize(("level", "chance"), [(0.97, 0.97), (0.0, None), (np.nan, 0.5)])
def test_a_climb_finds_its_way_off_a_plateau(level, chance):
    surface = np.full((8, 7), level)
    surface[5, 5], surface[6, 5], surface[6, 6] = 0.98, 0.985, 0.99
    assert np.nanmax(climbed(surface, chance)) == 0.99


def test_large_data_is_climbed_to_the_score_of_the_whole_grid():
    one, two, whole = (
        SVCCV(cv=2, **options).fit(*LARGE)
        for options in ({"n_jobs": 1}, {"n_jobs": 2}, {"search": "grid"})
    )
    assert len(scores_of(one)) < 25 < len(scores_of(whole)) == 56
    assert scores_of(one) == scores_of(two)
    assert scores_of(one) == pytest.approx(
        {at: scores_of(whole)[at] for at in scores_of(one)}, abs=2e-3
    )
    assert one.best_score_ >= whole.best_score_ - 0.002
    assert one.cv_results_["params"][one.best_index_] == one.best_params_
    assert one.cv_results_["rank_test_score"][one.best_index_] == 1


def test_every_given_value_is_tried_on_large_data():
    Cs, gammas = [1e-3, 0.01, 0.1, 1, 10, 100], [1e-4, 1e-3, 0.01, 0.1, 1]
    assert len(scores_of(SVCCV(cv=ONE_SPLIT, Cs=Cs, gammas=gammas).fit(*LARGE))) == 30
    tried = scores_of(SVCCV(cv=ONE_SPLIT, gammas=gammas).fit(*LARGE))
    assert {gamma for _, gamma in tried} == set(gammas)
    assert len(tried) < 8 * len(gammas)


def test_a_kernel_without_gamma_is_climbed_with_any_scorer():
    model = SVCCV(cv=ONE_SPLIT, kernel="linear", scoring="f1_macro").fit(*LARGE)
    assert 3 <= len(scores_of(model)) < 8


@pytest.mark.parametrize("options", [{}, {"halving": True}])
def test_a_spent_budget_still_gives_one_point(options):
    with pytest.warns(UserWarning, match="stopped early .* 1 of 15 points"):
        model = SVCCV(**GRID, **options, budget=1e-9).fit(*blobs(2000))
    assert list(scores_of(model)) == [(1, 0.1)]
    assert model.best_index_ == 0


@pytest.mark.filterwarnings("error:the search stopped")
@pytest.mark.parametrize("options", [{}, {"halving": True}])
def test_an_ample_budget_changes_nothing(options):
    data = blobs(2000)
    timed, plain = (SVCCV(**GRID, **options, budget=b, tol=1e-6).fit(*data) for b in (1e6, None))
    assert scores_of(timed) == pytest.approx(scores_of(plain))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_running_fit_is_abandoned_when_the_budget_ends(monkeypatch, n_jobs):
    clock, finished = SimpleNamespace(time=time.time, perf_counter=time.perf_counter), []
    monkeypatch.setattr("svmlab.runtime.clock.time", clock)

    @dataclass(frozen=True)
    class SlowAtLargeC(Smo):
        def solve(self, problem, start, context):
            if is_slow := problem.upper.max() >= 100:
                clock.time = lambda: time.time() + 2e6
            solution = super().solve(problem, start, context)
            finished.append(is_slow)
            return solution

    with pytest.warns(UserWarning, match="stopped early"):
        model = SVCCV(**GRID, backend=SlowAtLargeC(), budget=1e6, n_jobs=n_jobs).fit(*SMALL)
    assert not any(finished)
    assert list(scores_of(model)) == [(1, 0.1)]


@pytest.mark.parametrize("options", [{"search": "random"}, {"budget": 0}, {"budget": "1m"}])
def test_a_bad_method_or_budget_is_refused(options):
    with pytest.raises(InputError, match=f"{next(iter(options))}="):
        SVCCV(**options).fit(*SMALL)


def test_only_a_long_search_writes_to_a_log(monkeypatch, capsys):
    monkeypatch.setattr(progress, "working_time", lambda: 0)
    SVCCV(**GRID).fit(*SMALL)
    assert "tuning" not in capsys.readouterr().err
    monkeypatch.setattr(progress, "working_time", count().__next__)
    SVCCV(**GRID).fit(*SMALL)
    assert re.fullmatch(
        r"(svmlab: tuning: \d+% after \d+ \w+, about \d+ \w+ left\n)+", capsys.readouterr().err
    )


@pytest.mark.parametrize("is_terminal", [False, True])
def test_the_time_left_follows_the_pace(monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(progress, "working_time", iter([0, 5, 25]).__next__)
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    monkeypatch.setattr("tqdm.std.time", count().__next__)
    with progress.progress_bar("tune", logged=True) as listen:
        listen(0.01)
        listen(0.24)
    shown = capsys.readouterr().err
    assert "25 s, about 60 s left" in shown
    assert ("\r" in shown) == is_terminal


def test_the_time_left_grows_when_the_job_slows(monkeypatch, capsys):
    monkeypatch.setattr(progress, "working_time", iter([0, 0, 5, 10]).__next__)
    with progress.progress_bar("tune", logged=True) as listen:
        for gain in (0.01, 0.49, 0.05):
            listen(gain)
    assert "55% after 10 s, about 45 s left" in capsys.readouterr().err


def test_progress_keeps_up_with_a_budget(monkeypatch):
    gains = []
    monkeypatch.setattr(threads, "working_time", iter([0, 5, 6]).__next__)
    with threads.open_context(1, on_progress=gains.append) as context:
        paced = context.paced(10)
        paced.report(0.1)
        paced.report(0.8)
    assert np.cumsum(gains) == pytest.approx([0.5, 0.8])
