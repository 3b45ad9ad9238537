"""Applies weights to an outcome. The estimate is cheap, and its uncertainty waits until it is asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._types import Array
from ..errors import unknown_name
from ..inference import Effect
from ..inference.influence import corrected_error, joint_sandwich_errors, sandwich_error
from ..inference.variance import combine
from .joint import SignedDesign
from .report import details, title
from .weighting import Weighting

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
        if (
            self.variance == "sandwich"
            and weighting.joint
            and isinstance(weighting.joint.problem.design, SignedDesign)
        ):
            errors = joint_sandwich_errors(weighting.arms, weighting.joint, self.outcome)
        else:
            errors = [VARIANCES[self.variance](arm, self.outcome[arm.rows]) for arm in weighting.arms]
        uncertainty = combine(weighting.arms, errors, self.outcome)
        return Effect(self.value, uncertainty, title(weighting), details(weighting))
