"""How concentrated a set of weights is, and how to make it less so."""

import numpy as np

from .._types import Array


def effective_size(weights: Array) -> float:
    """Kish's effective sample size: (Σw)² / Σw²."""
    return float(weights.sum() ** 2 / (weights @ weights))


def tempered(weights: Array, size: float) -> Array:
    """Non-negative `weights` under the highest cap that leaves them an effective size of `size`."""
    if effective_size(weights) >= size:
        return weights
    weights = weights + 1e-12 * weights.max()  # Lets rows of zero weight in, when the others are too few.
    ascending = np.sort(weights)
    above = np.arange(len(weights))[::-1]
    sizes = (np.cumsum(ascending) + above * ascending) ** 2 / (np.cumsum(ascending**2) + above * ascending**2)
    return np.minimum(weights, np.interp(size, sizes[::-1], ascending[::-1]))
