"""Penalties on the dual variables, which say how much imbalance each feature may keep."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._types import Array


@dataclass(frozen=True)
class Penalty:
    """Σ tolerance_j |θ_j| + ½ Σ ridge_j θ_j².

    In the primal, feature j may be out by `tolerance[j]` for free, and any further imbalance e costs
    e² / (2 ridge_j). Where both are zero it is balanced exactly.
    """

    tolerance: Array
    ridge: Array

    @cached_property
    def smooth(self) -> bool:
        return not self.tolerance.any()

    def value(self, theta: Array) -> float:
        ridge = 0.5 * (self.ridge * theta) @ theta
        return ridge if self.smooth else ridge + self.tolerance @ np.abs(theta)

    def violation(self, theta: Array, imbalance: Array) -> Array:
        """How far each feature's imbalance is from what optimality requires of it."""
        slope = imbalance + self.ridge * theta
        if self.smooth:
            return np.abs(slope)
        binding = np.abs(slope + self.tolerance * np.sign(theta))
        return np.where(theta == 0, np.maximum(binding - self.tolerance, 0.0), binding)

    def take(self, columns: Array) -> "Penalty":
        return Penalty(self.tolerance[columns], self.ridge[columns])
