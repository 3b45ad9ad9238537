"""Applies weights to an outcome. The estimate is cheap, and its uncertainty waits until it is asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._types import Array
from ..diagnostics.balance import arm_means, standardised_differences
from ..errors import unknown_name
from ..inference import Effect
from ..inference.concentration import effective_size
from ..inference.influence import corrected_error, sandwich_error
from ..inference.variance import combine
from .arms import Weighting

VARIANCES = {"auto": corrected_error, "sandwich": sandwich_error}


@dataclass(frozen=True)
class Estimate:
    weighting: Weighting
    outcome: Array
    variance: str = "auto"

    def __post_init__(self) -> None:
        if self.variance not in VARIANCES:
            raise ValueError(unknown_name("variance", self.variance, VARIANCES))

    @cached_property
    def value(self) -> float:
        return float(
            sum(arm.coefficient * (arm.shares @ self.outcome[arm.rows]) for arm in self.weighting.arms)
        )

    @property
    def unadjusted(self) -> float:
        """The same contrast with no balancing."""
        weights, arms = self.weighting.sample.weights, self.weighting.arms
        return float(
            sum(
                arm.coefficient * np.average(self.outcome[arm.rows], weights=weights[arm.rows])
                for arm in arms
            )
        )

    @cached_property
    def effect(self) -> Effect:
        weighting = self.weighting
        weighting.sample.covariates.check_unchanged()
        errors = [VARIANCES[self.variance](arm, self.outcome[arm.rows]) for arm in weighting.arms]
        uncertainty = combine(weighting.arms, errors, len(self.outcome))
        return Effect(self.value, uncertainty, title(weighting), details(weighting))


def title(weighting: Weighting) -> str:
    return f"{weighting.estimand.name} by balancing weights (method={weighting.recipe.name!r})"


def details(weighting: Weighting) -> dict[str, str]:
    """The lines of a summary that describe the weights."""
    sample = weighting.sample
    sizes = [
        f"{effective_size(arm.shares):,.1f} of {len(arm.rows):,} {sample.treatment.describe(arm.arm)}"
        for arm in weighting.arms
    ]
    lines = {"Effective sample": ", ".join(sizes)}
    if names := sample.covariates.names:
        before, after = (
            np.abs(standardised_differences(sample, means, weighting.focal))
            for means in (sample.moments.mean, arm_means(sample, weighting.weights))
        )
        now = f"{after.max():.2g} ({names[after.argmax()]})" if after.max() >= 1e-7 else "0 (exact balance)"
        lines["Worst SMD"] = f"{now}, from {before.max():.2g} ({names[before.argmax()]}) before weighting"
    return lines
