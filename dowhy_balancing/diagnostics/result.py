"""From an estimate to the `Effect` that a user sees."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ..estimation.estimate import Estimate
from ..inference.arithmetic import Ratio
from ..inference.effect import Effect
from ..inference.effects import Effects
from ..inference.estimates import Estimates
from ..weighting.kinds import Weights
from .report import details, findings, title
from .robustness import Robustness


def effect_of(estimate: Estimate) -> Effect:
    options, relaxed = estimate.options, estimate.by_arm[1]
    lines, heading = details(estimate.weighting), heading_of(estimate)
    if options.cluster is not None:
        lines["Clusters"] = f"{options.cluster.count:,}"
    if options.variance == "bootstrap":
        lines["Bootstrap"] = f"{options.draws:,} draws" + f", of which {relaxed:,} had to be relaxed" * bool(
            relaxed
        )
    if options.scope == "sample":
        lines["Scope"] = "the rows at hand, and not the population that they come from"
    effect = (Effect if options.scale == "difference" else Ratio)(
        estimate.estimates, heading, lines, EffectSource(estimate)
    )
    effect.relaxed_draws = relaxed
    if options.scale == "difference":
        effect.bounds = _bounds(estimate, [arm.coefficient for arm in estimate.weighting.used])
    return effect


def _bounds(estimate: Estimate, coefficients: list[float]) -> tuple[float, float]:
    """Of a combination of the arms' means, where those are risks. The sandwich knows nothing of them."""
    if not (estimate.is_risk and estimate.weighting.by_arm) or estimate.options.variance == "sandwich":
        return Effect.bounds
    return float(np.minimum(coefficients, 0).sum()), float(np.maximum(coefficients, 0).sum())


def heading_of(estimate: Estimate) -> str:
    scale = {"difference": "", "risk_ratio": ", as a risk ratio", "odds_ratio": ", as an odds ratio"}
    return title(estimate.weighting, estimate.model is not None) + scale[estimate.options.scale]


@dataclass(frozen=True)
class EffectSource(Robustness):
    @property
    def has_arms(self) -> bool:
        return self.estimate.weighting.by_arm

    def findings(self) -> dict[str, str]:
        return findings(self.estimate.weighting)

    def arms(self) -> Effects:
        estimate, weighting, sample = self.estimate, self.estimate.weighting, self.estimate.weighting.sample
        if not self.has_arms:
            raise ValueError(
                f"The {weighting.estimand.name} here has one set of weights for all the rows, and no arms."
            )
        labels, responded = sample.treatment.labels, sample.responded
        others = [arm for arm in weighting.arms if not arm.coefficient]
        others = [arm for arm in others if responded is None or not np.count_nonzero(~responded[arm.rows])]
        results: dict[Hashable, Effect | str] = {}
        if weighting.compares:
            results = dict.fromkeys(
                labels, "This arm cannot be balanced to the target, or has gaps in its outcome."
            )
        for arms, found in [
            (weighting.used, estimate.by_arm[0]),
            *([(others, estimate.solved(others)[0])] if others else []),
        ]:
            results.update({labels[arm.arm or 0]: self._arm(arm, found[at]) for at, arm in enumerate(arms)})
        return Effects(f"{title(weighting, estimate.model is not None)}, by arm", ["arm"], results)

    def _arm(self, arm: Weights, found: Estimates) -> Effect:
        weighting, y = self.estimate.weighting, self.estimate.outcome
        is_risk = self.estimate.is_risk
        name = "Risk" if is_risk else f"{weighting.statistic.capitalize()} outcome"
        whom = "" if arm.coefficient_influence is None else ", for those assigned to it"
        effect = Effect(found, f"{name} under {weighting.sample.treatment.labels[arm.arm or 0]!r}{whom}")
        effect.is_level, effect.bounds = True, _bounds(self.estimate, [1.0])
        if is_risk:
            effect.events = int(np.count_nonzero(y[arm.rows]))
            effect.details["Events"] = f"{effect.events:,} in {len(arm.rows):,} rows"
        return effect
