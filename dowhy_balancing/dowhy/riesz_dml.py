"""``backdoor.riesz_dml``."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd
from sklearn.base import clone

from ..data.columns import as_numbers
from ..data.groups import read_groups
from ..econml import RieszDML
from ..estimands import TargetPopulation, resolve_target
from ..inference.effects import Effects
from ..weighting.result import effect_of
from ..weighting.subgroups import subgroup_effects
from ..weights import BalancingWeights
from .answer import Answer, BalancingEstimate
from .base import PluginEstimator
from .question import Question

_OPTIONS = tuple(RieszDML().get_params(deep=False))
_FIT_OPTIONS = ("sample_weight", "groups", "inference", "cache_values")


class RieszDmlEstimate(BalancingEstimate):
    """With the attributes that DoWhy's own EconML estimates have."""

    @property
    def _estimator_object(self) -> RieszDML:
        return self.estimator._answer.estimate.learner

    @cached_property
    def cate_estimates(self) -> Any:
        """The fitted effect at each row's modifiers."""
        found = self.estimator._answer.estimate
        return found.learner.effect(found.modifiers, T0=found.values[0], T1=found.values[1])


@dataclass
class _Found:
    learner: RieszDML
    modifiers: pd.DataFrame | None
    values: tuple[Any, Any]
    estimate: Any

    @property
    def value(self) -> float:
        return self.estimate.value

    @property
    def unadjusted(self) -> float:
        return self.estimate.unadjusted

    @property
    def null(self) -> float:
        return self.estimate.null


class RieszDmlEstimator(PluginEstimator):
    """The options are those of `RieszDML` and its `fit`. Effect modifiers are X, and other confounders W."""

    OPTIONS = (*_OPTIONS, *_FIT_OPTIONS, "cluster", "missing")
    ESTIMATE = RieszDmlEstimate

    def __init__(self, identified_estimand: Any, **keywords: Any) -> None:
        super().__init__(identified_estimand, **keywords)
        if self.options.get("groups") is not None:
            self.options["cluster"] = self.options.pop("groups")

    def _balanced(self, question: Question) -> list[Hashable]:
        return list(self._confounders(question))

    def _confounders(self, question: Question) -> pd.DataFrame:
        """A frame as the target says nothing of the modifiers that it lacks."""
        is_frame = isinstance(question.target, TargetPopulation) and question.target.data is not None
        return (
            question.covariates if is_frame else question.columns([*question.adjusted, *question.modifiers])
        )

    def _respond(self, question: Question) -> Answer:
        learner = RieszDML(**self._settings(_OPTIONS, question))
        learner._is_refit = self._is_refit
        if "missing" in self.options:
            given = learner.model_riesz
            learner.model_riesz = (
                BalancingWeights(given) if isinstance(given, str) else clone(given)
            ).set_params(missing=self.options["missing"])
        treatment = question.treatment
        found = learner._treatment(treatment, question.treatment_value, question.control_value)
        values = found.control_value, found.treatment_value
        if found.doses is None:
            # The control comes first and the treated second.
            order = [
                *found.compared[::-1],
                *(arm for arm in range(len(found.labels)) if arm not in found.compared),
            ]
            learner.categories = [found.labels[arm] for arm in order]
            values = learner.categories[0], learner.categories[1]

        table, modifiers = question.columns(question.modifiers), None
        # The overall effect needs no X, and EconML's X can have no gaps.
        if (
            table.shape[1]
            and not table.isna().any(axis=None)
            and resolve_target(question.target).varies_by_row
        ):
            modifiers = _numbers(table)
        learner.fit(
            question.outcome,
            treatment,
            X=modifiers,
            W=self._confounders(question),
            sample_weight=question.per_row.get("sample_weight"),
            groups=question.per_row.get("cluster"),
            cache_values=self.options.get("cache_values", False),
            inference=None if self._is_refit else self.options.get("inference", "auto"),
        )
        estimate = (
            learner._core.estimates[0].between(*values)
            if found.doses is not None
            else learner._core.estimates[0]
        )
        result = _Found(learner, modifiers, values, estimate)
        return Answer(question, learner.balancing_[0], result, partial(effect_of, estimate))

    def _subgroups(self, question: Question, model: Any, by: pd.DataFrame, bins: int) -> Effects:
        assert self._answer is not None
        estimate = self._answer.estimate.estimate
        groups = read_groups(estimate.weighting.sample, by, bins)
        return subgroup_effects(
            estimate.weighting,
            estimate.weighting.sample.outcome(question.outcome),
            estimate.analysis,
            *groups,
        )


def _numbers(modifiers: pd.DataFrame) -> pd.DataFrame:
    """With dates as days, and an indicator for each level but the first."""
    numbers = {
        name: as_numbers(column, f"The effect modifier {name!r}") for name, column in modifiers.items()
    }
    table = modifiers.assign(**{str(name): each for name, each in numbers.items() if each is not None})
    return pd.get_dummies(table, drop_first=True, dtype=float)
