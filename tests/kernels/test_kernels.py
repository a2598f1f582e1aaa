import numpy as np
import pytest
from scipy import sparse
from sklearn import svm

from svmlab import SVC
from svmlab.arrays import as_matrix
from svmlab.errors import InputError
from svmlab.kernels import Gaussian, Kernel, Linear, Polynomial, Sigmoid, Triangular
from svmlab.kernels.matrix import KernelCache, KernelMatrix
from svmlab.kernels.points import Points
from svmlab.runtime.threads import Context
from tests.support import kernel_matrix

KERNELS = [
    Linear(),
    Gaussian(0.05),
    Polynomial(0.1, 3, 1.0),
    Polynomial(0.02, 9, 0.5),
    Sigmoid(0.05, -0.3),
    Triangular(),
    Triangular(1.5),
]


def points_of(kernel, X, dtype=np.float64, free=False):
    return Points.of(kernel, X, "free" if free else "none").at(
        np.arange(X.shape[0]), np.dtype(dtype)
    )


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("layout", ["dense", "mostly zero", "sparse"])
def test_values_match_the_definition(kernel, layout):
    random = np.random.default_rng(0)
    X = random.standard_normal((600, 40)) * (layout == "dense" or random.random((600, 40)) < 0.1)
    expected = kernel_matrix(X, X, kernel.name, **vars(kernel))
    rows = as_matrix(sparse.csr_array(X)) if layout == "sparse" else X
    assert kernel(rows, rows) == pytest.approx(expected, abs=1e-12 * np.abs(expected).max())
    for dtype, error in [(np.float64, 1e-12), (np.float32, 2e-6)][
        : 1 if kernel.name == "triangular" else 2
    ]:
        points = points_of(kernel, rows, dtype)
        assert (
            np.abs(points.block(points, Context.serial()) - expected).max()
            <= error * np.abs(expected).max()
        )


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_scaled_indicator_columns_are_compressed_and_give_the_same_model(layout):
    random = np.random.default_rng(0)
    X = np.where(random.random((500, 60)) < 0.08, 1.0, -1.0) * random.uniform(0.5, 3, 60) + 1e3
    y = X[:, :20].sum(axis=1) > np.median(X[:, :20].sum(axis=1))
    assert not isinstance(Points.of(Gaussian(0.01), X, "free").source, np.ndarray)
    ours, theirs = (make(gamma=0.01, tol=1e-6).fit(X[:400], y[:400]) for make in (SVC, svm.SVC))
    expected = theirs.decision_function(X[400:])
    assert ours.decision_function(layout(X[400:])) == pytest.approx(expected, abs=1e-4)
    assert ours.predict(layout(X[400:])).tolist() == (expected > 0).tolist()


def test_a_tiny_gamma_keeps_its_digits_in_single_precision():
    X = np.random.default_rng(0).standard_normal((50, 5))
    points = points_of(Gaussian(1e-9), X, np.float32, free=True)
    expected = np.expm1(-1e-9 * kernel_matrix(X, X, "triangular") ** 2)
    assert points.block(points, Context.serial()) == pytest.approx(
        expected, abs=1e-6 * np.abs(expected).max()
    )


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_near_rows_far_from_the_centre_do_not_cancel(layout):
    X = np.random.default_rng(0).standard_normal((40, 3)) + 1e8 * (np.arange(40) % 2)[:, None]
    points = points_of(Gaussian(0.5), as_matrix(layout(X)))
    assert points.block(points, Context.serial()) == pytest.approx(
        kernel_matrix(X, X, gamma=0.5), abs=1e-6
    )


def test_the_row_cache_stays_right_as_it_wraps():
    random, context = np.random.default_rng(0), Context.serial()
    X = random.standard_normal((700, 100))
    points, expected = points_of(Gaussian(0.01), X), kernel_matrix(X, X, gamma=0.01)
    np.testing.assert_allclose(
        KernelMatrix(points, []).stored(context).values[:, :700], expected, rtol=1e-6
    )
    matrix = KernelCache(KernelMatrix(points, []), memory=700 * 8 * 150)
    for _ in range(12):
        rows, weights = random.choice(130, 40, replace=False), random.standard_normal((2, 40))
        matrix.add_rows(rows, weights, sums := np.ones((2, 700)), context)
        assert sums == pytest.approx(1 + weights @ expected[rows])
        assert matrix.take(np.arange(60), context).values[:, :60] == pytest.approx(
            expected[:60, :60]
        )
    assert sum(matrix.evaluations) < 12 * (40 * 700 + 60 * 60)


def test_a_kernel_with_state_outside_its_fields_is_refused():
    with pytest.raises(InputError, match="frozen dataclass"):

        class Plain(Kernel):
            def __init__(self, width=1.0):
                self.width = width


def test_a_kernel_takes_single_vectors():
    assert Linear()([1.0, 2.0], [3.0, 4.0]) == [[11.0]]
