"""A start for a large problem, from a few of its rows."""

from dataclasses import replace

import numpy as np

from .._types import Array
from ..partitions import gathered, numbered
from .curvature import FeatureSpace
from .dispersions import Capped
from .loss import Loss
from .newton import minimise
from .penalties import Penalty

#: The rows to take for each feature, and the least thinning that pays.
_ROWS_PER_FEATURE, _LEAST_STEP = 400, 12
#: With fewer rows there is nothing to save, and with more features the copy would be large.
_LEAST_ROWS, _MOST_FEATURES = 200_000, 200


def thinned_start(loss: Loss, penalty: Penalty, cold: Array) -> Array:
    """The first steps need no precision, and on every k-th row they cost next to nothing."""
    rows, width = loss.shape
    step = rows // (_ROWS_PER_FEATURE * width)
    if step < _LEAST_STEP or rows < _LEAST_ROWS or width > _MOST_FEATURES:
        return cold
    if not loss.normalised or isinstance(loss.dispersion, Capped):
        return cold
    chosen = numbered(loss.base, step)
    matrix, base = gathered(loss.matrix[chosen], loss.base[chosen])
    few = Loss(matrix, base / base.sum(), loss.target, loss.dispersion, True)
    # These rows may lack a rare level, so every limit becomes a price.
    ridge = penalty.ridge + np.r_[0.0, np.full(width - 1, 3 / len(base))]
    solution = minimise(few, replace(penalty, ridge=ridge), FeatureSpace(few), cold, 1e-3)
    return solution.theta if solution.solved and np.abs(solution.imbalance).max() < 0.1 else cold
