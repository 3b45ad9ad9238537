"""What an estimator found, and the estimate that DoWhy hands to the user."""

import warnings
from dataclasses import dataclass
from typing import Any

import pandas as pd
from dowhy.causal_estimator import CausalEstimate
from dowhy.utils.api import parse_state

from ..errors import BalanceWarning
from ..estimands import ATE, resolve_target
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
    #: An `Analysis`, or anything with its `value`, `unadjusted`, `null` and `effect`.
    analysis: Any
    scale: str = "difference"
    #: A `Survival` or a `Mediation` that the analysis is a part of.
    study: Any = None
    #: Holds the subgroup effects, or None, once they have been asked for.
    subgroups: tuple[Effects | None] | None = None
    bootstrap: Any = None
    bootstrap_null: Any = None

    @property
    def is_ratio(self) -> bool:
        return self.scale != "difference"

    @property
    def effect(self) -> Effect:
        return self.analysis.effect

    def null(self) -> float:
        return self.analysis.null

    def __getstate__(self) -> dict[str, Any]:
        """Saved effects would have lost their rows, so they are made again."""
        return {**vars(self), "subgroups": None}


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
    def study(self) -> Any:
        """The `Survival` or the `Mediation` that this estimate is one result of, if any."""
        return self.estimator._answer.study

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
        return None if effects is None else _values(effects)

    @conditional_estimates.setter
    def conditional_estimates(self, _: Any) -> None:
        """DoWhy's constructor sets this to None."""

    def __str__(self) -> str:
        """DoWhy's text would read the effects by subgroup and by row, which take more fits."""
        plain, found = CausalEstimate.__new__(CausalEstimate), self.estimator._answer.subgroups
        vars(plain).update(vars(self), conditional_estimates=self.conditional_estimates if found else None)
        is_waiting = (
            found is None
            and self.estimator.need_conditional_estimates
            and self.estimator._effect_modifier_names
        )
        return str(plain) + "For the effect in each subgroup, read `subgroup_effects`.\n" * bool(is_waiting)

    def estimate_conditional_effects(self, effect_modifiers: Any = None, num_quantiles: int = 5) -> pd.Series:
        names = [effect_modifiers] if isinstance(effect_modifiers, str) else effect_modifiers
        if not (names := names or self.estimator._effect_modifier_names):
            raise ValueError("Name at least one effect modifier.")
        effects = self.estimator._by_modifiers(names, num_quantiles)
        if effects is None:
            raise ValueError("This estimator or target has no effects by subgroup.")
        return _values(effects)

    def interpret(self, method_name: Any = None, **options: Any) -> None:
        """DoWhy's sentence calls every estimate an increase in the mean outcome, which only some are."""
        answer = self.estimator._answer
        target = resolve_target(answer.question.target)
        is_plain = (
            _is_mean(answer)
            and target == ATE()
            and not answer.is_ratio
            and "complete rows" not in answer.effect.title
        )
        for name in parse_state(method_name or self.estimator.interpret_method):
            if name != "textual_effect_interpreter" or (
                is_plain and self.target_estimand.identifier_method != "iv"
            ):
                super().interpret(name, **options)
            else:
                print(_sentence(answer, target.compares))


def _is_mean(answer: Answer) -> bool:
    return answer.study is None and "exposure" not in answer.question.per_row


def _sentence(answer: Answer, is_contrast: bool) -> str:
    effect, question = answer.effect, answer.question
    if not _is_mean(answer):
        return f"{effect.title}: {effect.value:.4g}, where no effect is {answer.null():.4g}."
    outcome, change = question.outcome.name, f"Changing the treatment [{question.treatment.name}]"
    if answer.is_ratio:
        risk = "odds" if answer.scale == "odds_ratio" else "expected value"
        direction = "an increase" if effect.value > 1 else "a decrease"
        return (
            f"{effect.title}. {change} multiplies the {risk} of the outcome [{outcome}] by "
            f"{effect.value:.4g}: {direction} of {abs(effect.value - 1):.1%}, where no effect is 1."
        )
    if is_contrast:
        return f"{effect.title}. {change} changes the outcome [{outcome}] by {effect.value}."
    return f"{effect.title}, for the outcome [{outcome}]: {effect.value}."


def _values(effects: Effects) -> pd.Series:
    if effects.failures:
        (label, reason), *_ = effects.failures.items()
        message = (
            f"{len(effects.failures)} of {len(effects.index)} subgroups have no estimate, and are blank. For "
            f"{label}: {reason} `subgroup_effects.failures` has every reason."
        )
        warnings.warn(message, BalanceWarning, stacklevel=3)
    return effects.to_frame()["estimate"]


def ours(estimate: Any, who: str) -> BalancingEstimate:
    if not isinstance(estimate, BalancingEstimate):
        raise ValueError(
            f"{who} needs an estimate from one of dowhy_balancing's methods. For other weights, see "
            "dowhy_balancing.balance_table."
        )
    return estimate
