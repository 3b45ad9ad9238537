"""Decides whether weights are acceptable, from the balance that they achieve."""

from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..features.means import Identity
from ..inference.arm import WeightedArm
from ..inference.concentration import effective_size
from .reach import reach_on_means
from .weighting import Weighting, target_gaps

#: The largest SMD that a guarded method accepts.
MAX_SMD = 0.1
#: The default refuses an arm whose effective size is below this, and below a quarter of its rows.
MIN_EFFECTIVE_SIZE = 4.0


@dataclass(frozen=True)
class Fault:
    """Why weights were refused: one of the three fields is set."""

    unsolved: list[WeightedArm] | None = None
    #: For each column of the covariates, its SMD where that is too large, and zero elsewhere.
    unbalanced: Array | None = None
    collapsed: list[WeightedArm] | None = None


def find_fault(weighting: Weighting) -> Fault | None:
    if unsolved := weighting.unsolved:
        return Fault(unsolved=unsolved)
    guard, sample = weighting.recipe.guard, weighting.sample
    if guard is None:
        return None

    if weighting.is_signed:
        return (
            Fault(collapsed=weighting.arms)
            if effective_size(np.abs(weighting.weights)) < MIN_EFFECTIVE_SIZE
            else None
        )

    gaps = np.abs(weighting.gaps())
    if weighting.compares_arms and weighting.arms[0].population.arm_shares is None and not weighting.joint:
        # Arms can agree with each other and still miss a target that lies elsewhere.
        gaps = np.max([gaps, *(np.abs(target_gaps(sample, arm, None)) for arm in weighting.arms)], axis=0)
    gaps[(gaps <= MAX_SMD) | ~_watched(weighting)] = 0.0
    if gaps.any() and (
        guard == "balance" or weighting.is_slope or reach_on_means(weighting).tolerance > MAX_SMD
    ):
        return Fault(unbalanced=gaps)
    if guard == "balance" and (
        collapsed := [
            arm for arm in weighting.reweighted if arm.coefficient and _has_collapsed(weighting, arm)
        ]
    ):
        return Fault(collapsed=collapsed)
    return None


def _watched(weighting: Weighting) -> Array:
    """The columns that the guard applies to: all but those that were given a tolerance or a scale."""
    watched = np.ones(weighting.sample.covariates.width, dtype=bool)
    for part in reversed(weighting.basis.parts):
        if isinstance(part.expansion, Identity):
            watched[part.expansion.columns] = part.block.tolerance is None and part.block.scale == 1
    return watched


def _has_collapsed(weighting: Weighting, arm: WeightedArm) -> bool:
    before = effective_size(weighting.sample.weights[arm.rows])
    return effective_size(arm.shares) < min(MIN_EFFECTIVE_SIZE, before / 4)
