"""Adds up the arms' errors into the uncertainty of an estimate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._types import Array
from .arm import WeightedArm
from .influence import ArmError


@dataclass(frozen=True)
class Uncertainty:
    #: Each row's contribution to the error. The variance is the sum of their squares.
    influence: Array
    variance: float
    dof: float = np.inf
    bias: float = 0.0


def combine(arms: Sequence[WeightedArm], errors: Sequence[ArmError], y: Array) -> Uncertainty:
    influence = np.zeros(len(y))
    bias = bias_variance = instability = 0.0
    for arm, error in zip(arms, errors, strict=True):
        influence[arm.rows] += arm.coefficient * error.noise
        influence[arm.population.rows] += arm.coefficient * error.sampling
        bias += arm.coefficient * error.bias
        bias_variance += arm.coefficient**2 * error.bias_variance

    for arm, error in zip(arms, errors, strict=True):
        instability += float(influence[arm.rows] @ influence[arm.rows]) ** 2 / error.dof
    variance = float(influence @ influence) + bias_variance
    variance += (1e-15 * np.abs(y).max()) ** 2  # Rounding alone must never look like an effect.
    # Welch and Satterthwaite's degrees of freedom, over the arms.
    dof = variance**2 / instability if instability > 0 else np.inf
    return Uncertainty(influence, variance, dof, bias)
