"""``backdoor.deconfounding_score``."""

from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from ..scores import DeconfoundingScore
from ..scores.estimators import NO_INTERVAL, PointEstimate
from .answer import Answer
from .base import PluginEstimator
from .question import Question

_OPTIONS = tuple(DeconfoundingScore().get_params())


class _Found(NamedTuple):
    value: float
    unadjusted: float
    null: float = 0.0


class DeconfoundingScoreEstimator(PluginEstimator):
    """The options are those of `DeconfoundingScore` and its `effect`."""

    OPTIONS = (*_OPTIONS, "estimator", "adjust", "cluster")

    def _respond(self, question: Question) -> Answer:
        score = DeconfoundingScore(**self._settings(_OPTIONS, question))
        score.fit(question.covariates, question.treatment, question.outcome)
        options = self._settings(("estimator", "adjust"))
        effect = partial(score.effect, cluster=question.per_row.get("cluster"), **options)
        arms, y = score._indices.arms, score._indices.y
        found = _Found(score._value(**options), y[arms == 1].mean() - y[arms == 0].mean())
        return Answer(question, score, found, effect)

    def _generate_bootstrap_estimates(self, data: pd.DataFrame, *arguments: Any) -> Any:
        # The error of such a score is mostly bias, which resampling does not show.
        if self._answer and isinstance(self._answer.effect, PointEstimate):
            raise ValueError(NO_INTERVAL)
        return super()._generate_bootstrap_estimates(data, *arguments)
