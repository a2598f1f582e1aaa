"""One model type for every kernel, backend and strategy."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from svmlab.arrays import Array, Matrix
from svmlab.features.preprocessing import Preprocessor
from svmlab.kernels.blocks import LANES
from svmlab.kernels.tiles import TILE_WIDTH
from svmlab.model.schema import Schema
from svmlab.model.scorers import Scorer
from svmlab.multiclass.calibration import Calibration
from svmlab.multiclass.decoder import Decoder
from svmlab.runtime import costs
from svmlab.runtime.threads import Context, Threads, open_context

_CHUNK_VALUES = 2**19


@dataclass(frozen=True)
class Model:
    """Its methods take a matrix of the training columns, and work through it in chunks."""

    classes: Array
    scorer: Scorer
    decoder: Decoder
    preprocessor: Preprocessor | None = None
    calibration: Calibration | None = None
    schema: Schema | None = None

    @property
    def width(self) -> int:
        return len(self.preprocessor.fill) if self.preprocessor else self.scorer.width

    def feature_names(self) -> list[str]:
        """Of the features after preprocessing, where a category is `column=value`."""
        schema, steps = self.schema or Schema(), self.preprocessor
        names = [schema.feature_name(at) for at in (steps.numeric if steps else range(self.width))]
        for column, code in steps.one_hot if steps else ():
            name = schema.feature_name(column)
            names.append(f"{name}={schema.categories[name][code]}")
        return names

    def output_names(self) -> list[str]:
        if self.decoder.rule == "best_score":
            return [str(name) for name in self.classes]
        return [
            " vs ".join("+".join(map(str, self.classes[column == sign])) for sign in (1, -1))
            for column in self.decoder.code.T
        ]

    def features(self, X: Matrix) -> Matrix:
        return self.preprocessor.transform(X) if self.preprocessor else X

    def scores(self, X: Matrix, threads: Threads = None) -> Array:
        """Rows by outputs: the raw decision values."""
        return self._by_chunk(self.scorer.scores, X, threads)

    def class_scores(self, X: Matrix, threads: Threads = None) -> Array:
        """Rows by classes: the strategy's verdict on each class."""
        return self._by_chunk(
            lambda F: self.decoder.class_scores(self.scorer.scores(F)), X, threads
        )

    def decision_values(self, X: Matrix, threads: Threads = None) -> Array:
        """For two classes, the score in favour of the second. For more, `class_scores`."""
        if len(self.classes) > 2:
            return self.class_scores(X, threads)
        scores = self.scores(X, threads)
        return scores[:, 0] if scores.shape[1] == 1 else scores[:, 1] - scores[:, 0]

    def probabilities(self, X: Matrix, threads: Threads = None) -> Array:
        return self._by_chunk(self._probabilities, X, threads)

    def decide(self, probabilities: Array) -> Array:
        """Each row's position in `classes`: the greatest probability times class weight."""
        assert self.calibration is not None
        return (probabilities * self.calibration.class_weights).argmax(axis=1)

    def class_indices(self, X: Matrix, threads: Threads = None) -> Array:
        return self._by_chunk(self._winners, X, threads)

    def predict(self, X: Matrix, threads: Threads = None) -> Array:
        return self.classes[self.class_indices(X, threads)]

    def _probabilities(self, features: Matrix) -> Array:
        assert self.calibration is not None
        return self.calibration.probabilities(self.decoder, self.scorer.scores(features))

    def _winners(self, features: Matrix) -> Array:
        """Single precision decides the clear rows and double the rest, so all agree with double."""
        if self.calibration:
            return self.decide(self._probabilities(features).T)
        is_long = features.shape[0] * self.scorer.cost > costs.WORTH_SINGLE_PRECISION
        if not (quick := is_long and self.scorer.quick_scores(features)):
            return self._exact_winners(features)
        winners = self.decoder.clear_winners(*quick)
        if (unclear := (winners < 0).nonzero()[0]).size:
            winners[unclear] = self._exact_winners(features[unclear])
        return winners

    def _exact_winners(self, features: Matrix) -> Array:
        return self.decoder.winners(self.scorer.scores(features))

    def _by_chunk(self, answer: Callable[[Matrix], Array], X: Matrix, threads: Threads) -> Array:
        count = X.shape[0]
        if count <= 1 or count * self.scorer.cost < costs.WORTH_THREADS:
            return answer(self.features(X)).T
        outputs = self.decoder.code.shape[1]
        size = min(_CHUNK_VALUES / outputs, max(TILE_WIDTH, 1e6 / self.scorer.cost))
        size = LANES * max(1, int(size / LANES))
        answers: dict[int, Array] = {}

        def work(start: int, stop: int) -> None:
            for top in range(start, stop, size):
                context.check()
                answers[top] = answer(self.features(X[top : min(top + size, stop)])).T

        with (
            nullcontext(threads)
            if isinstance(threads, Context)
            else open_context(threads) as context
        ):
            context.parallel_for(work, count, size, count * self.scorer.cost)
        return np.concatenate([answers[top] for top in sorted(answers)])
