"""Any scikit-learn scorer, applied to a fitted model."""

import re
import warnings
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

from sklearn.metrics import get_scorer, get_scorer_names

from svmlab.errors import InputError, check_choice
from svmlab.estimators.svc import SVC
from svmlab.kernels.tiles import CODES
from svmlab.runtime.threads import Context
from svmlab.training import Examples, Fit
from svmlab.training.cross_validation import Scoring, accuracy


def scorer_for(scoring: Any) -> Scoring:
    if scoring is None or scoring == "accuracy":
        return accuracy
    if not callable(scoring):
        check_choice("scoring", scoring, get_scorer_names())
    return _Adapter(scoring)


@dataclass(frozen=True)
class _Adapter:
    scoring: Any

    def __call__(self, fit: Fit, training: Examples, data: Examples, context: Context) -> float:
        model, recipe = fit.model, fit.recipe
        kernel, options = (
            recipe.kernel,
            {key: getattr(recipe.kernel, key) for key in recipe.kernel.parameters},
        )
        face = SVC(
            C=recipe.C, kernel=kernel.name if kernel.name in CODES else kernel, **options,
            strategy=recipe.strategy, backend=recipe.backend, intercept=recipe.intercept,
            class_weight=recipe.class_weight, probability=recipe.probability, n_jobs=1,
        )  # fmt: skip
        face.n_features_in_, face.classes_ = model.scorer.width, data.classes
        if callable(self.scoring):  # it may look at more than the predictions
            face._set_attributes(fit, training)
        face.model_ = replace(model, preprocessor=None)
        X, y = model.features(data.X), data.classes[data.labels]
        weights = {} if (data.weights == 1).all() else {"sample_weight": data.weights}
        scorer = get_scorer(self.scoring)
        if weights and not _takes_weights(scorer):
            message = "the scorer takes no sample_weight, so held-out rows are scored unweighted"
            warnings.warn(message, stacklevel=1)
            weights = {}
        try:
            return float(scorer(face, X, y, **weights))
        except (AttributeError, ValueError) as error:
            remedy = "turn probability on" if "predict_proba" in str(error) else "choose another"
            cause = re.sub(r"np\.\w+\((.*?)\)", r"\1", str(error).splitlines()[0])
            raise InputError(
                f"scoring={self.scoring} does not apply ({cause}); {remedy}"
            ) from error


def _takes_weights(scorer: Any) -> bool:
    """`make_scorer` accepts them whatever its metric does, so there the metric is asked."""
    parameters = signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    return any(one.name == "sample_weight" or one.kind is one.VAR_KEYWORD for one in parameters)
