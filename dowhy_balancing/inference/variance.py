"""Adds up the arms' errors into the uncertainty of an estimate, by row or by cluster."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..partitions import assigned, totals
from .arm import WeightedArm
from .influence import ArmError


@dataclass(frozen=True)
class Uncertainty:
    #: Each row's contribution to the error. The variance is the sum of their squares, by cluster if any.
    influence: Array
    variance: float
    dof: float = np.inf
    bias: float = 0.0
    clusters: Array | None = None

    def covariance(self, other: "Uncertainty") -> float:
        return sum_of_products(self.influence, other.influence, self.clusters)


def sum_of_products(one: Array, other: Array, clusters: Array | None) -> float:
    if clusters is None:
        return float(one @ other)
    return float(totals(clusters, one) @ totals(clusters, other))


def count_clusters(clusters: Array) -> int:
    return int(np.count_nonzero(totals(clusters)))


def combine(
    arms: Sequence[WeightedArm],
    errors: Sequence[ArmError],
    slopes: Sequence[float],
    y: Array,
    clusters: Array | None,
) -> Uncertainty:
    """The uncertainty of Σ slope × (the arm's mean), where a slope is the estimate's derivative in that
    mean."""
    nothing = np.zeros_like(y, dtype=float)
    influence, outside = nothing, np.zeros(1)
    bias = bias_variance = instability = 0.0
    for arm, error, slope in zip(arms, errors, slopes, strict=True):
        influence = influence + assigned(nothing, (arm.rows, slope * error.noise))
        own, other = arm.population.by_sample(slope * error.sampling)
        if own is not None:
            influence = influence + assigned(nothing, (arm.population.rows, own))
        if other is not None:
            outside = outside + other
        bias += slope * error.bias
        bias_variance += slope**2 * error.bias_variance

    variance = sum_of_products(influence, influence, clusters)
    by_arm = [
        sum_of_products(
            influence[arm.rows], influence[arm.rows], None if clusters is None else clusters[arm.rows]
        )
        for arm in arms
    ]
    for part, error in zip(by_arm, errors, strict=True):
        instability += (part * variance / (sum(by_arm) or 1.0)) ** 2 / error.dof
    variance += float(outside @ outside) + bias_variance
    variance += (
        1e-15 * np.abs(y).max() * max(map(abs, slopes))
    ) ** 2  # Rounding must never look like an effect.
    # Welch and Satterthwaite's degrees of freedom, over the arms.
    dof = variance**2 / instability if instability > 0 else np.inf
    if clusters is not None:
        dof = min(dof, count_clusters(clusters) - 1)
    return Uncertainty(influence, variance, dof, bias, clusters)
