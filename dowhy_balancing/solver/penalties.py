"""Penalties on the dual variables, which say how much imbalance each feature may keep."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._types import Array
from .norms import NormPenalty


@dataclass(frozen=True)
class Penalty:
    """Σ tolerance_j |θ_j| + ½ Σ ridge_j θ_j², plus any norms over whole blocks.

    In the primal, feature j may be out by `tolerance[j]` for free, and any further imbalance e costs
    e² / (2 ridge_j). Where both are zero it is balanced exactly, unless one of `norms` covers it.
    """

    tolerance: Array
    ridge: Array
    norms: tuple[NormPenalty, ...] = ()

    @cached_property
    def smooth(self) -> bool:
        return not (self.norms or self.tolerance.any())

    @cached_property
    def soft(self) -> Array:
        """Which features have a price on their imbalance, and no hard limit."""
        soft = self.ridge > 0
        for norm in self.norms:
            soft[norm.columns] = norm.ridge > 0
        return soft

    def value(self, theta: Array) -> float:
        ridge = 0.5 * (self.ridge * theta) @ theta
        if self.smooth:
            return ridge
        return ridge + self.tolerance @ np.abs(theta) + sum(norm.value(theta) for norm in self.norms)

    def violation(self, theta: Array, imbalance: Array) -> Array:
        """How far each feature's imbalance is from what optimality requires of it."""
        slope = imbalance + self.ridge * theta
        if self.smooth:
            return np.abs(slope)
        violation = np.abs(slope + self.tolerance * np.sign(theta))
        violation -= np.minimum(violation, self.tolerance) * (theta == 0)
        for norm in self.norms:
            block = theta[norm.columns]
            violation[norm.columns] = np.abs(block - norm.prox(block - slope[norm.columns], 1.0))
        return violation

    def take(self, columns: Array) -> "Penalty":
        """The penalty on these columns, which must include every column that a norm covers."""
        norms = (replace(norm, columns=np.flatnonzero(np.isin(columns, norm.columns))) for norm in self.norms)
        return Penalty(self.tolerance[columns], self.ridge[columns], tuple(norms))

    def scaled(self, factor: float) -> "Penalty":
        norms = (replace(n, tolerance=factor * n.tolerance, ridge=factor * n.ridge) for n in self.norms)
        return Penalty(factor * self.tolerance, factor * self.ridge, tuple(norms))
