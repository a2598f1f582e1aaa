"""Many problems, each at many values of C, in the same launches. The steps are in `smo.cu`.

Problems under one kernel on the same data share one K, whatever their classes and folds. If that
is past the memory budget, they are halved until it is not, and a problem that is too large even
alone has the rows of each working set computed anew.

All are first solved in single precision. Those that its rounding could affect go on in double.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cupy
import numpy as np

from svmlab.arrays import Array
from svmlab.kernels.points import DOUBLE, SINGLE
from svmlab.problem import Problems, Solutions, Status
from svmlab.runtime.threads import Context
from svmlab.solvers.cuda.gpu import Gpu, batches, program
from svmlab.solvers.cuda.points import GpuPoints
from svmlab.solvers.precision import rounding_noise

_FIELDS = """
    K K_width is_stored rows magnitudes targets lower upper scales B gradient
    solved_B solved_scores solved count outputs pitch scale_count is_tied max_iter most_work
    tol roundoff status at_scale steps work round replayed target level violation
"""
_REALS = ("tol", "roundoff", "target", "level", "violation")
TASK = np.dtype([(name, np.float64 if name in _REALS else np.int64) for name in _FIELDS.split()])
RUNNING, FINISHED, NEEDS_DOUBLE, SLOW = range(4)
SCRATCH_WORDS, _LANES, _WORKING_SET = 1344, 32, 96

_THREADS = 256
_ROUNDS_BETWEEN_CHECKS = 8
_MOST_WORK, _MOST_WORK_A_ROW = 500_000, 100  # steps; a slower problem needs Newton steps


class GpuPath:
    """`Problems` on the card, with room for their solutions at each scale of C."""

    def __init__(
        self, problems: Problems, scales: Sequence[float], gpu: Gpu, keeps_scores: bool
    ) -> None:
        every, count = problems.columns, len(problems)
        self.problems, self.scales, self.dtype = problems, scales, SINGLE
        self.rows = gpu.upload(problems.rows, lambda rows: rows.astype(np.int32))
        self.starts = gpu.upload(problems.starts)
        self.B = cupy.zeros((len(scales), *every.targets.shape))
        self.scores = cupy.zeros_like(self.B) if keeps_scores else None
        self.solved = cupy.zeros((count, len(scales), 3))
        """The intercept, the steps, and whether it converged."""
        self.violations: list[float] = []
        self._state, self._scales = (
            cupy.zeros((2, *every.targets.shape)),
            cupy.asarray(scales, float),
        )

        self.tasks = tasks = np.zeros(count, TASK)
        arrays = {name: gpu.upload(getattr(every, name)) for name in ("targets", "lower", "upper")}
        arrays |= {"B": self._state[0], "gradient": self._state[1], "solved_B": self.B}
        if self.scores is not None:
            arrays["solved_scores"] = self.scores
        for name, array in arrays.items():
            tasks[name] = array.data.ptr + 8 * problems.starts[:-1]
        tasks["solved"] = self.solved.data.ptr + self.solved.strides[0] * np.arange(count)
        tasks["scales"], tasks["scale_count"] = self._scales.data.ptr, len(scales)
        tasks["count"], (tasks["outputs"], tasks["pitch"]) = problems.sizes, every.targets.shape
        tasks["is_tied"] = every.constraint.value or 0

    @staticmethod
    def bytes_for(problems: Problems, scales: Sequence[float]) -> int:
        scratch = 4 * SCRATCH_WORDS * len(problems)
        return (2 + len(scales)) * problems.columns.targets.nbytes + scratch

    def download(self) -> tuple[list[Solutions], Array]:
        """The solutions at each scale, and at how many of the scales each problem is solved."""
        B, scores, solved = map(cupy.asnumpy, (self.B, self.scores, self.solved))
        counts, path = self.tasks["at_scale"].copy(), []
        for at, scale in enumerate(self.scales):
            b, steps, converged = solved[:, at].T
            b = b[:, None].repeat(B.shape[1], axis=1)
            path.append(Solutions(self.problems, scale, B[at], scores[at], b, steps.astype(int)))
            stopped = np.flatnonzero((converged == 0) & (at < counts)).tolist()
            path[-1].failures = dict.fromkeys(stopped, Status.LIMIT_REACHED)
        path[-1].histories.append({"optimality_gap": self.violations})
        return path, counts


class _Chosen(NamedTuple):
    """Some of a path's problems, in rising order."""

    path: GpuPath
    indices: Array

    @property
    def span(self) -> slice:
        starts = self.path.problems.starts
        return slice(starts[self.indices[0]], starts[self.indices[-1] + 1])

    def rows(self) -> Any:
        """The rows of the data that their columns stand for."""
        rows, (path, indices) = self.path.rows[self.span], self
        if indices[-1] - indices[0] == len(indices) - 1:
            return rows
        columns = cupy.arange(self.span.start, self.span.stop)
        is_chosen = cupy.asarray(np.bincount(indices) > 0)
        return rows[is_chosen[cupy.searchsorted(path.starts, columns, side="right") - 1]]


@dataclass
class _SharedMatrix:
    """One K on some rows of `points`, and the problems that use it."""

    users: list[_Chosen]
    points: GpuPoints
    rows: Any
    is_stored: bool
    values: Any = None
    _positions: list[Any] = field(default_factory=list)

    @property
    def nbytes(self) -> int:
        height = len(self.rows) if self.is_stored else _WORKING_SET
        return int(
            len(self.rows) * (height + self.points.points.terms) * self.points.dtype.itemsize
        )

    def prepare(self) -> Array:
        """Compute K, or make room for its rows. Returns the users' tasks, pointed at it."""
        position = cupy.zeros(len(self.points), np.int32)
        position[self.rows] = cupy.arange(len(self.rows), dtype=np.int32)
        self.points = points = self.points.take(self.rows)
        if self.is_stored:
            self.values = points.block(points)
            self.count_evaluations()
        else:
            self.values = cupy.empty((_WORKING_SET, len(points)), points.dtype)
        tables = []
        for user in self.users:
            self._positions.append(position[user.path.rows[user.span]])
            firsts = user.path.problems.starts[user.indices] - user.span.start
            tables.append(user.path.tasks[user.indices])
            tables[-1]["rows"] = self._positions[-1].data.ptr + 4 * firsts
        tasks = np.concatenate(tables)
        tasks["K"], tasks["K_width"] = self.values.data.ptr, len(points)
        tasks["is_stored"], tasks["magnitudes"] = self.is_stored, points.magnitudes.data.ptr
        return tasks

    def compute_rows(self, rows: Any) -> None:
        self.points.take(rows).block(self.points, self.values)
        self.count_evaluations()

    def count_evaluations(self) -> None:
        self.users[0].path.problems.columns.gram.evaluations.append(self.values.size)


@dataclass(frozen=True)
class GpuSmo:
    gpu: Gpu
    tol: float
    max_iter: int | None

    def solve_path(
        self, problems: Problems, scales: Sequence[float], context: Context
    ) -> tuple[list[Solutions], Array]:
        self.solve([path := GpuPath(problems, scales, self.gpu, keeps_scores=True)], context)
        return path.download()

    def solve(self, paths: list[GpuPath], context: Context) -> None:
        """Take every problem as far along its path as SMO steps can."""
        for dtype in (SINGLE, DOUBLE):
            for batch in batches(self._matrices(paths, dtype), lambda K: K.nbytes, self.gpu.memory):
                self._solve_together(batch, paths, context)
                for K in batch:
                    K.values = None

    def _matrices(self, paths: list[GpuPath], dtype: np.dtype[Any]) -> Iterator[_SharedMatrix]:
        by_kernel: dict[tuple, list[_Chosen]] = {}
        for path in paths:
            points, status = path.problems.columns.gram.points, path.tasks["status"]
            if (pending := np.flatnonzero((status == RUNNING) | (status == NEEDS_DOUBLE))).size:
                key = id(points.source), id(points.centre), points.kernel, points.offset
                by_kernel.setdefault(key, []).append(_Chosen(path, pending))
                path.dtype = dtype
        for users in by_kernel.values():
            if own := GpuPoints.of(users[0].path.problems.columns.gram.points, dtype, self.gpu):
                yield from self._halved(users, own)

    def _halved(self, users: list[_Chosen], points: GpuPoints) -> Iterator[_SharedMatrix]:
        """One K for all of these problems, unless it is too large or mostly of no use to them."""
        K = _SharedMatrix(users, points, _in_order_of_use(users, len(points)), is_stored=True)
        sizes = np.concatenate([path.tasks["count"][indices] for path, indices in users])
        fits = K.nbytes <= self.gpu.memory
        if len(sizes) == 1 or (fits and len(K.rows) ** 2 <= max(2 * sizes @ sizes, 2**24)):
            K.is_stored = fits
            yield K
            return
        if len(users) == 1:
            users = [_Chosen(users[0].path, half) for half in np.array_split(users[0].indices, 2)]
        yield from self._halved(users[: len(users) // 2], points)
        yield from self._halved(users[len(users) // 2 :], points)

    def _solve_together(
        self, matrices: list[_SharedMatrix], paths: list[GpuPath], context: Context
    ) -> None:
        dtype, tables = matrices[0].points.dtype, [K.prepare() for K in matrices]
        firsts, tasks = np.cumsum([0, *map(len, tables)]), np.concatenate(tables)
        self._start(tasks, dtype)
        table = cupy.asarray(tasks.view(np.int64))
        scratch = cupy.zeros((len(tasks), SCRATCH_WORDS), np.int32)
        steps = program(
            "smo.cu", dtype, TASK_FIELDS=TASK.itemsize // 8, SCRATCH_WORDS=SCRATCH_WORDS
        )
        names = "select_working_set", "solve_working_set", "update_gradient"
        select, solve, update = map(steps.get_function, names)
        # Progress is the solutions found, so those of earlier launches count too.
        wanted = sum(len(path.tasks) * len(path.scales) for path in paths)
        earlier = sum(path.tasks["at_scale"].sum() for path in paths) - tasks["at_scale"].sum()
        violations = []

        while (running := np.flatnonzero(tasks["status"] == RUNNING)).size:
            arguments = table, scratch, cupy.asarray(running.astype(np.int32))
            tiles = -(-int(tasks["count"][running].max()) // _THREADS)
            computed = [
                (K, scratch[at, :_WORKING_SET])
                for K, at in zip(matrices, firsts.tolist(), strict=False)
                if not K.is_stored and tasks["status"][at] == RUNNING
            ]
            for _ in range(_ROUNDS_BETWEEN_CHECKS):
                select((len(running),), (_LANES,), arguments)
                for K, rows in computed:
                    K.compute_rows(rows)
                solve((len(running),), (_LANES,), arguments)
                update((len(running), tiles), (_THREADS,), arguments)
            tasks = cupy.asnumpy(table).view(TASK)
            violations.append(max(0.0, float(tasks["violation"].max())))
            context.check()
            context.report((earlier + tasks["at_scale"].sum()) / wanted)

        for path, indices in (user for K in matrices for user in K.users):
            path.tasks[indices], tasks = tasks[: len(indices)], tasks[len(indices) :]
            path.violations += violations

    def _start(self, tasks: Array, dtype: np.dtype[Any]) -> None:
        """Each goes on from its coefficients, with a gradient that it builds anew from this K."""
        tasks["status"], tasks["round"], tasks["replayed"] = RUNNING, 0, 0
        tasks["tol"], tasks["target"] = self.tol, 0.9 * self.tol
        tasks["roundoff"] = rounding_noise(np.ones((1, 1)), np.ones(1), dtype.itemsize)
        tasks["max_iter"] = 2**62 if self.max_iter is None else min(self.max_iter, 2**62)
        tasks["most_work"] = _MOST_WORK + _MOST_WORK_A_ROW * tasks["count"] * tasks["outputs"]


def _in_order_of_use(users: list[_Chosen], count: int) -> Any:
    """Their rows of the data. A class's rows become neighbours in K, so reads of it coalesce."""
    rows = cupy.concatenate([user.rows() for user in users])
    first_use = cupy.full(count, len(rows), np.int32)
    cupy.minimum.at(first_use, rows, cupy.arange(len(rows), dtype=np.int32))
    return cupy.argsort(first_use)[: int((first_use < len(rows)).sum())]
