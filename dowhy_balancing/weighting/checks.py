"""Decides whether weights are acceptable, from the balance that they achieve."""

from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..diagnostics.balance import arm_means, standardised_differences
from ..features.means import Identity
from ..inference.arm import Dual, WeightedArm
from ..inference.concentration import effective_size
from ..solver.working_set import ACCEPTABLE
from .arms import Weighting

#: The largest SMD that a guarded method accepts, unless the user's tolerance is larger.
MAX_SMD = 0.1
#: A guarded method refuses an arm whose effective size is below this, and below a quarter of its rows.
MIN_EFFECTIVE_SIZE = 4.0


@dataclass(frozen=True)
class Fault:
    """Why weights were refused: one of the three fields is set."""

    unsolved: list[WeightedArm] | None = None
    #: For each column of the covariates, its SMD where that is too large, and zero elsewhere.
    unbalanced: Array | None = None
    collapsed: list[WeightedArm] | None = None


def find_fault(weighting: Weighting) -> Fault | None:
    reweighted = weighting.reweighted
    if unsolved := [arm for arm, dual in reweighted if not dual.solution.violation <= ACCEPTABLE]:
        return Fault(unsolved=unsolved)
    if not weighting.recipe.guarded:
        return None

    sample = weighting.sample
    gaps = np.abs(standardised_differences(sample, arm_means(sample, weighting.weights), weighting.focal))
    gaps[gaps <= _allowed_smd(weighting) + 2 * ACCEPTABLE] = 0.0
    if gaps.any():
        return Fault(unbalanced=gaps)
    if collapsed := [arm for arm, dual in reweighted if _has_collapsed(arm, dual)]:
        return Fault(collapsed=collapsed)
    return None


def _allowed_smd(weighting: Weighting) -> Array | float:
    for part in weighting.basis.parts:
        if isinstance(part.expansion, Identity) and part.block.tolerance is not None:
            return np.inf  # The solver has already held each covariate to the user's tolerance.
    return MAX_SMD


def _has_collapsed(arm: WeightedArm, dual: Dual) -> bool:
    return effective_size(arm.shares) < min(MIN_EFFECTIVE_SIZE, effective_size(dual.problem.base) / 4)
