"""How concentrated a set of weights is, and how to make it less so."""

import numpy as np

from .._types import Array
from ..partitions import gathered, largest


def effective_size(weights: Array) -> float:
    """Kish's effective sample size: (Σw)² / Σw²."""
    return float(weights.sum() ** 2 / (weights @ weights))


def truncated(weights: Array, size: float) -> Array:
    """Non-negative `weights` under the highest cap that leaves them an effective size of `size`."""
    if effective_size(weights) >= size:
        return weights
    weights = weights + 1e-12 * weights.max()  # Lets rows of zero weight in, when the others are too few.
    # Fewer than `size` rows end up at the cap. The lighter rows enter only through their sums.
    ascending = np.sort(gathered(weights[largest(weights, int(size) + 2)])[0])
    lighter, above = np.minimum(weights, ascending[0]), np.arange(len(ascending))[::-1]
    sums = np.cumsum(ascending - ascending[0]) + (lighter.sum() - above * ascending[0])
    squares = np.cumsum(ascending**2 - ascending[0] ** 2) + (lighter @ lighter - above * ascending[0] ** 2)
    sizes = (sums + above * ascending) ** 2 / (squares + above * ascending**2)
    last = max(int(np.count_nonzero(sizes >= size)) - 1, 0)
    # The cap lies between that weight and the next, where the effective size is a quadratic in it.
    capped, total = above[last], sums[last]
    lead = capped * (size - capped)
    if lead <= 0:
        return np.minimum(weights, ascending[last])
    root = np.sqrt(max((capped * total) ** 2 + lead * (total**2 - size * squares[last]), 0.0))
    return np.minimum(weights, (capped * total + root) / lead)
