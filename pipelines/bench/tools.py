"""How each tool does each kind of work. The peers' environment imports this too, without svmlab."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

Options = dict[str, Any]
_CACHE_MB = 1000


class Tool(NamedTuple):
    """Conversions to a tool's own layout are done beforehand, and are not timed."""

    fit: Callable[[], Any]
    predictor: Callable[[Any, Any], Callable[[], Any]]
    """From a model and rows to a call that labels them."""


def _estimator(make: Callable[[], Any], X: Any, y: Any, method: str = "predict") -> Tool:
    def predictor(model: Any, rows: Any) -> Callable[[], Any]:
        rows = rows.toarray() if issparse(rows) and not issparse(X) else rows
        return partial(getattr(model, method), rows.astype(X.dtype))

    return Tool(lambda: make().fit(X, y), predictor)


def _svc(tool: str, X: Any, options: Options) -> tuple[Callable[..., Any], Any]:
    from importlib import import_module

    module = {"svmlab": "svmlab", "sklearn": "sklearn.svm"}.get(tool, "sklearnex.svm")
    make = partial(import_module(module).SVC, cache_size=_CACHE_MB, **options)
    X = X.toarray() if tool == "intel32_dense" else X
    return make, X.astype(np.float32) if tool.startswith("intel32") else X


def kernel(tool: str, X: Any, y: Any, options: Options) -> Tool:
    if tool != "libsvm":
        return _estimator(*_svc(tool, X, options), y)
    from libsvm import svm, svmutil
    from scipy.sparse import csr_matrix

    kind = ["linear", "poly", "rbf", "sigmoid"].index(options.get("kernel", "rbf"))
    flags = f"-q -m {_CACHE_MB} -t {kind} -c {options.get('C', 1)}"
    flags += f" -g {options['gamma']} -r {options.get('coef0', 0)}"
    problem = svm.svm_problem(y, csr_matrix(X))

    def predictor(model: Any, rows: Any) -> Callable[[], Any]:
        if rows.shape[0] == 1 and isinstance(rows, np.ndarray):  # from an array, like the others
            return lambda: svm.libsvm.svm_predict(model, svm.gen_svm_nodearray(rows[0])[0])
        nodes = svm.svm_problem(np.zeros(rows.shape[0]), csr_matrix(rows))
        return lambda: [svm.libsvm.svm_predict(model, nodes.x[at]) for at in range(nodes.l)]

    return Tool(lambda: svmutil.svm_train(problem, flags), predictor)


def ovr(tool: str, X: Any, y: Any, options: Options) -> Tool:
    from sklearn.multiclass import OneVsRestClassifier

    make, X = _svc(tool, X, options)
    if tool == "svmlab":
        return _estimator(partial(make, strategy="ovr"), X, y)
    return _estimator(
        lambda: OneVsRestClassifier(make(), n_jobs=-1 if tool == "sklearn" else 1), X, y
    )


def joint(tool: str, X: Any, y: Any, options: Options) -> Tool:
    """No peer has a joint method with a kernel."""
    return _estimator(*_svc("svmlab", X, {**options, "strategy": "crammer_singer"}), y)


def probability(tool: str, X: Any, y: Any, options: Options) -> Tool:
    make, X = _svc(tool, X, options)
    return _estimator(partial(make, probability=True, random_state=0), X, y, "predict_proba")


def grid(tool: str, X: Any, y: Any, options: Options) -> Tool:
    if tool == "svmlab":
        from svmlab import SVCCV

        return _estimator(partial(SVCCV, **options), X, y)
    from sklearn.model_selection import GridSearchCV

    points = {"C": options["Cs"], "gamma": options["gammas"]}
    return _estimator(lambda: GridSearchCV(_svc(tool, X, {})[0](), points, n_jobs=-1), X, y)


def search(tool: str, X: Any, y: Any, options: Options) -> Tool:
    """The default search, beside svmlab's own full grid."""
    from svmlab import SVCCV

    return _estimator(partial(SVCCV, search="grid" if tool == "full_grid" else "auto"), X, y)


def linear(tool: str, X: Any, y: Any, options: Options) -> Tool:
    """The hinge loss with a penalised intercept, which is LIBLINEAR's problem."""
    is_joint, C, tol = options["strategy"] == "crammer_singer", options["C"], options["tol"]
    if tool == "svmlab":
        make, _ = _svc(tool, X, {**options, "kernel": "linear", "intercept": "penalized"})
        return _estimator(make, X, y)
    if tool == "sklearn":
        from sklearn.svm import LinearSVC

        make = partial(LinearSVC, loss="hinge", multi_class=options["strategy"], max_iter=10**6)
        return _estimator(partial(make, C=C, tol=tol, random_state=0), X, y)
    if tool == "rehline":
        from rehline import plqERM_Ridge

        make = partial(plqERM_Ridge, loss={"name": "svm"}, C=C, tol=tol, max_iter=10**5)
        return _estimator(make, np.c_[X, np.ones(len(y))], np.where(y == y.max(), 1.0, -1.0))
    from os import cpu_count

    from liblinear import liblinear, liblinearutil
    from scipy.sparse import csr_matrix

    flags = f"-q -B 1 -c {C} -e {tol} " + ("-s 4" if is_joint else f"-s 3 -m {cpu_count()}")
    problem = liblinear.problem(y, csr_matrix(X), bias=1)
    return Tool(lambda: liblinearutil.train(problem, flags), lambda model, rows: list)


def primal(tool: str, X: Any, y: Any, options: Options) -> Tool:
    """Gradient descent on the same problem, one-vs-rest."""
    C, epochs = options["C"], options["epochs"]
    if tool == "svmlab":
        from svmlab import SVC
        from svmlab.backends import Primal

        problem: Options = {"kernel": "linear", "strategy": "ovr", "intercept": "penalized"}
        return _estimator(partial(SVC, C=C, backend=Primal(epochs=epochs), **problem), X, y)
    from sklearn.linear_model import SGDClassifier

    make = partial(SGDClassifier, alpha=1 / (C * len(y)), tol=None, n_jobs=-1, random_state=0)
    return _estimator(partial(make, max_iter=epochs), X, y)


def lowrank(tool: str, X: Any, y: Any, options: Options) -> Tool:
    gamma = 1 / X.shape[1]
    if tool == "svmlab":
        from svmlab import SVC
        from svmlab.backends import LowRank

        backend, n_jobs = LowRank(landmarks=options["landmarks"]), options.get("n_jobs")
        return _estimator(partial(SVC, gamma=gamma, backend=backend, n_jobs=n_jobs), X, y)
    from sklearn.kernel_approximation import Nystroem
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    # The dual solver is scikit-learn's faster one at this size.
    steps = (
        Nystroem(gamma=gamma, n_components=options["landmarks"], random_state=0),
        LinearSVC(dual=True, tol=0.1),
    )
    return _estimator(lambda: make_pipeline(*steps), X, y)


WORK = {
    work.__name__: work
    for work in (kernel, ovr, joint, probability, grid, search, linear, primal, lowrank)
}
