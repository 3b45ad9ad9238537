"""``backdoor.deconfounding_score``."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from ..inference.effect import Effect
from ..scores import DeconfoundingScore
from ..scores.estimators import NO_INTERVAL, PointEstimate
from .base import PluginEstimator
from .question import Question

_OPTIONS = tuple(DeconfoundingScore().get_params())


@dataclass
class _Found:
    value: float
    unadjusted: float
    #: A refuter never asks for the interval, which costs more than the estimate.
    with_interval: Callable[[], Effect]

    @cached_property
    def effect(self) -> Effect:
        return self.with_interval()


class DeconfoundingScoreEstimator(PluginEstimator):
    """The options are those of `DeconfoundingScore` and its `effect`."""

    OPTIONS = (*_OPTIONS, "estimator", "adjust", "cluster")

    def _respond(self, question: Question) -> tuple[Any, Any]:
        settings = {name: value for name, value in self.options.items() if name in _OPTIONS}
        settings.update(
            target=question.target,
            treatment_value=question.treatment_value,
            control_value=question.control_value,
        )
        score = DeconfoundingScore(**settings).fit(question.covariates, question.treatment, question.outcome)
        options = {name: self.options[name] for name in ("estimator", "adjust") if name in self.options}
        effect = partial(
            score.effect, cluster=question.column(self.options.get("cluster"), "cluster"), **options
        )
        arms, y = score._indices.arms, score._indices.y
        return _Found(score._value(**options), y[arms == 1].mean() - y[arms == 0].mean(), effect), score

    def _generate_bootstrap_estimates(self, data: pd.DataFrame, *arguments: Any) -> Any:
        # The error of such a score is mostly bias, which resampling does not show.
        if self._answer and isinstance(self._answer.estimate.effect, PointEstimate):
            raise ValueError(NO_INTERVAL)
        return super()._generate_bootstrap_estimates(data, *arguments)
