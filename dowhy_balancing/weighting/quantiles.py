"""Quantile effects: each arm's quantile solves a weighted moment condition."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._types import Array
from ..estimands import QuantileEffect
from ..inference.influence import ArmError
from ..inference.variance import combine
from .estimate import Analysis, ArmEstimate, Estimate
from .weighting import Weighting


def estimate_for(weighting: Weighting, y: Array, analysis: Analysis) -> Estimate:
    """The kind of estimate that the estimand calls for."""
    if not isinstance(weighting.estimand, QuantileEffect):
        return Estimate(weighting, y, analysis, analysis.outcome_model(weighting, y))
    if analysis.scale != "difference":
        raise ValueError(f"A quantile effect is a difference, so scale={analysis.scale!r} does not apply.")
    return QuantileEstimate(weighting, y, analysis, augmented=analysis.cross_fitting is not None)


@dataclass(frozen=True)
class QuantileEstimate(Estimate):
    augmented: bool = False

    @property
    def _level(self) -> float:
        assert isinstance(self.weighting.estimand, QuantileEffect)
        return self.weighting.estimand.quantile

    @cached_property
    def _shares_below(self) -> list[Estimate]:
        """For each arm, the estimate of the share of outcomes at or below its weighted quantile."""
        found = []
        for arm in (arm for arm in self.weighting.arms if arm.coefficient):
            below = (self.outcome <= _quantile(self.outcome[arm.rows], arm.shares, self._level)).astype(float)
            alone = replace(self.weighting, arms=[replace(arm, coefficient=1.0)], joint=None)
            model = self.analysis.outcome_model(alone, below) if self.augmented else None
            found.append(Estimate(alone, below, self.analysis, model))
        return found

    @cached_property
    def _levels(self) -> list[float]:
        """The level to read off each arm's weighted distribution, after any correction by the model."""
        plain = [replace(each, model=None).value for each in self._shares_below]
        return [
            self._level + before - each.value for before, each in zip(plain, self._shares_below, strict=True)
        ]

    @cached_property
    def arms(self) -> list[ArmEstimate]:
        arms = [arm for arm in self.weighting.arms if arm.coefficient]
        return [
            ArmEstimate(
                arm, np.zeros(len(arm.rows)), offset=_quantile(self.outcome[arm.rows], arm.shares, level)
            )
            for arm, level in zip(arms, self._levels, strict=True)
        ]

    @property
    def unadjusted(self) -> float:
        return Estimate.unadjusted.fget(replace(self, augmented=False))  # type: ignore[attr-defined]

    @cached_property
    def errors(self) -> list[ArmError]:
        """The share's error, times the slope of the quantile function across the share's own interval."""
        found = []
        for each, level in zip(self._shares_below, self._levels, strict=True):
            arm, error = each.weighting.arms[0], each.errors[0]
            spread = np.sqrt(combine([arm], [error], [1.0], each.outcome, self.analysis.clusters).variance)
            ends = np.clip(level + np.array([-2.0, 2.0]) * max(spread, 1 / len(arm.rows)), 0.0, 1.0)
            low, high = (_quantile(self.outcome[arm.rows], arm.shares, end) for end in ends)
            slope = -(high - low) / max(ends[1] - ends[0], 1e-12)
            found.append(
                ArmError(
                    slope * error.noise,
                    slope * error.sampling,
                    slope * error.bias,
                    slope**2 * error.bias_variance,
                    error.dof,
                )
            )
        return found


def _quantile(y: Array, shares: Array, level: float) -> float:
    """The least outcome at which the weighted share reaches `level`. The weights may be negative."""
    order = np.argsort(y)
    reached = np.maximum.accumulate(np.cumsum(shares[order]))
    return float(y[order[min(int(np.searchsorted(reached, level - 1e-12)), len(y) - 1)]])
