"""Testing a search's solutions on the card, since sending them all back would outlast solving."""

from collections.abc import Iterator, Sequence

import cupy
import numpy as np

from svmlab.arrays import Array
from svmlab.problem import HeldOut, Trial
from svmlab.runtime.threads import Context
from svmlab.solvers.cuda.gpu import Gpu, batches, program
from svmlab.solvers.cuda.points import GpuPoints
from svmlab.solvers.cuda.smo import FINISHED, GpuPath, GpuSmo

_SHAPE = {"THREADS": 128, "ROWS_A_BLOCK": 384, "SETS_AT_ONCE": 12}


def run_trials(trials: Sequence[Trial], smo: GpuSmo, context: Context) -> Iterator[HeldOut | None]:
    """None for a trial in which any problem did not converge."""

    def size(trial: Trial) -> int:
        return GpuPath.bytes_for(trial.problems, trial.scales)

    for batch in batches(trials, size, smo.gpu.memory // 4):
        paths = [GpuPath(one.problems, one.scales, smo.gpu, keeps_scores=False) for one in batch]
        smo.solve(paths, context.part(len(batch) / len(trials)))
        for trial, path in zip(batch, paths, strict=True):
            context.check()
            is_solved = (path.tasks["status"] == FINISHED).all() and path.solved[..., 2].all()
            yield _test(trial, path, smo.gpu) if is_solved else None


def _test(trial: Trial, path: GpuPath, gpu: Gpu) -> HeldOut:
    points = path.problems.columns.gram.points
    every_row = GpuPoints.of(points, path.dtype, gpu)
    assert every_row is not None
    code, held_out = gpu.upload(trial.code, lambda code: code.astype(np.float32)), trial.held_out
    at_once = max(1, gpu.memory // (8 * len(every_row) + 32 * len(trial.scales) * code.shape[1]))
    classes, scores = list[Array](), list[Array]()
    for first in range(0, len(held_out), at_once):
        own = _scores(
            path, every_row, every_row.take(gpu.upload(held_out)[first : first + at_once])
        )
        matches = code @ cupy.sign(own).astype(np.float32) == cupy.abs(code).sum(axis=1)[:, None]
        is_clear = matches.any(axis=1)
        classes.append(cupy.asnumpy(cupy.where(is_clear, matches.argmax(axis=1), -1)).T)
        rows, scales = cupy.nonzero(~is_clear.T)
        scores.append(cupy.asnumpy(own[scales, :, rows]))
    return HeldOut(np.concatenate(classes), np.concatenate(scores))


def _scores(path: GpuPath, every_row: GpuPoints, held_out: GpuPoints) -> cupy.ndarray:
    """Scales by outputs by held-out rows."""
    (scales, outputs, columns), problems, width = path.B.shape, len(path.tasks), len(held_out)
    K, scores = every_row.block(held_out), cupy.empty((scales, outputs * problems, width))
    sets = scales * outputs
    grid = problems, -(-width // _SHAPE["ROWS_A_BLOCK"]), -(-sets // _SHAPE["SETS_AT_ONCE"])
    weights = path.B, np.int64(sets), np.int64(columns), path.starts, path.rows
    launch = program("held_out.cu", K.dtype, **_SHAPE).get_function("score_held_out")
    launch(grid, (_SHAPE["THREADS"],), (*weights, K, np.int64(width), scores))
    scores += path.solved[..., 0].T[..., None]
    return scores
