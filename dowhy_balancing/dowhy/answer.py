"""What an estimator found, and the estimate that DoWhy hands to the user."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from dowhy.causal_estimator import CausalEstimate

from ..inference.effect import Effect
from ..inference.effects import Effects
from .question import Question


@dataclass
class Answer:
    """What one call of `estimate_effect` found. Every copy of the estimator from that call shares it."""

    #: Its data are a snapshot, where subgroup effects may be asked for later.
    question: Question
    #: The fitted model, such as a `BalancingWeights`.
    model: Any
    #: Has `value` and `unadjusted`.
    estimate: Any
    #: A refuter never asks for the interval, which costs more than the estimate.
    infer: Callable[[], Effect]
    #: Holds the subgroup effects, or None, once they have been asked for.
    subgroups: tuple[Effects | None] | None = None
    bootstrap: Any = None
    bootstrap_null: Any = None

    @cached_property
    def effect(self) -> Effect:
        return self.infer()


class BalancingEstimate(CausalEstimate):
    """DoWhy's estimate, with our own results attached."""

    @property
    def balancing(self) -> Any:
        """The fitted model."""
        return self.estimator._answer.model

    @property
    def effect(self) -> Effect:
        return self.estimator._answer.effect

    @property
    def subgroup_effects(self) -> Effects | None:
        """The effect in each subgroup of the effect modifiers, with intervals. Computed when first read."""
        estimator, answer = self.estimator, self.estimator._answer
        if answer.subgroups is None:
            wanted = estimator.need_conditional_estimates and estimator._effect_modifier_names
            bins = estimator.num_quantiles_to_discretize_cont_cols
            answer.subgroups = (
                estimator._by_modifiers(estimator._effect_modifier_names, bins) if wanted else None,
            )
        return answer.subgroups[0]

    @property
    def conditional_estimates(self) -> pd.Series | None:
        """The values of `subgroup_effects`. A subgroup that cannot be balanced is NaN here."""
        effects = self.subgroup_effects
        return None if effects is None else effects.to_frame()["estimate"]

    @conditional_estimates.setter
    def conditional_estimates(self, _: Any) -> None:
        """DoWhy's constructor sets this to None."""

    def estimate_conditional_effects(self, effect_modifiers: Any = None, num_quantiles: int = 5) -> pd.Series:
        names = [effect_modifiers] if isinstance(effect_modifiers, str) else effect_modifiers
        if not (names := names or self.estimator._effect_modifier_names):
            raise ValueError("Name at least one effect modifier.")
        effects = self.estimator._by_modifiers(names, num_quantiles)
        if effects is None:
            raise ValueError("This estimator or target has no effects by subgroup.")
        return effects.to_frame()["estimate"]


def ours(estimate: Any, who: str) -> BalancingEstimate:
    if not isinstance(estimate, BalancingEstimate):
        raise ValueError(
            f"{who} needs an estimate from one of dowhy_balancing's methods. For other weights, see "
            "dowhy_balancing.balance_table."
        )
    return estimate
