"""The estimators that DoWhy resolves from a method name."""

from typing import Any

from ..weights import BalancingWeights
from .base import PluginEstimator
from .question import Question

_WEIGHT_OPTIONS = tuple(BalancingWeights().get_params())
_EFFECT_OPTIONS = ("variance",)


class BalancingWeightsEstimator(PluginEstimator):
    """``backdoor.balancing_weights``: the options are those of `BalancingWeights`, `fit` and `effect`."""

    OPTIONS = (*_WEIGHT_OPTIONS, *_EFFECT_OPTIONS, "sample_weight", "base_weight")

    def _respond(self, question: Question) -> tuple[Any, Any]:
        model = BalancingWeights(**self._chosen(_WEIGHT_OPTIONS))
        model.target = question.target
        model.treatment_value, model.control_value = question.treatment_value, question.control_value
        sample_weight, base_weight = (
            question.column(self.options.get(k), k) for k in ("sample_weight", "base_weight")
        )
        if model.penalty == "residual":
            model.penalty = model.residual_penalty(
                question.covariates, question.treatment, question.outcome, sample_weight
            )
        # One failed refit would abort a whole refuter, so a refit settles for its closest balance.
        model._fit(question.covariates, question.treatment, sample_weight, base_weight, settle=self._is_refit)
        return model._estimate(question.outcome, **self._chosen(_EFFECT_OPTIONS)), model

    def _chosen(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name in names}
