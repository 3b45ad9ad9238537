"""How far an arm's true value may lie from its estimate, where little information makes that lopsided.

Each is a score interval: it uses the variance that the estimate would have at its end, and not at its centre.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._types import Array
from ..inference.estimates import QUANTILES, Errors
from ..partitions import totals
from ..solver.concentration import effective_size
from ..weighting.kinds import Weights

#: Skew counts beyond this many of the standard errors that it has for normal outcomes.
_CLEAR = 3.0


@dataclass(frozen=True)
class Reach:
    #: The distances down and up to the ends of the interval, at each of the normal `QUANTILES`.
    distances: Array
    #: A variance that the estimate has beyond what its rows show.
    unseen: float = 0.0


def widened(errors: Errors, reaches: Sequence[Reach]) -> Errors:
    """With the variance that each side needs in order to reach so far. No side gets narrower."""
    if not reaches:
        return errors
    unseen = np.array([each.unseen for each in reaches])
    variances = errors.covariance.diagonal() + unseen
    sides = (np.array([each.distances for each in reaches]) / QUANTILES) ** 2 - variances[:, None, None]
    return replace(errors, bias_variance=errors.bias_variance + np.diag(unseen), sides=sides.clip(min=0.0))


def effective_units(arm: Weights, clusters: Array | None) -> float:
    """Kish's effective number of rows or, if there are any, of clusters."""
    weights = np.abs(arm.values)
    return effective_size(weights if clusters is None else totals(clusters[arm.rows], weights))


def score_reach(variance: float, slope: float, bend: float = 0.0) -> Array:
    """For an estimate whose variance would be `variance + slope d − bend d²` at a distance d above it."""
    squares = QUANTILES**2
    lead, middle = 1 + squares * bend, squares * slope / 2
    root = np.sqrt(middle**2 + lead * squares * variance)
    return np.array([root - middle, root + middle]) / lead


def share_reach(share: float, variance: float, size: float) -> Array:
    """Wilson's (1927) interval, at the lesser of `size` and the size that `variance` implies (Korn and
    Graubard, 1998)."""
    share = float(np.clip(share, 0.0, 1.0))
    if variance * size > share * (1 - share) > 1 / size:
        size = share * (1 - share) / variance
    return score_reach(variance, (1 - 2 * share) / size, 1 / size)


def mean_reach(
    arm: Weights, y: Array, own: Array, mean: float, variance: float, noise: Array, clusters: Array | None
) -> Reach:
    """Wilson's interval for an outcome of two values. Any other's variance grows towards its long tail.

    `y` are all the outcomes, `own` are the arm's, and `noise` is the part of those whose skew counts. Where
    most outcomes are at one end, an arm is allowed one more event than it shows (Agresti and Caffo, 2000).
    """
    low, high = y.min(), y.max()
    # Rows that are all alike cannot show how much those of one cluster share.
    size = effective_units(arm, clusters if own.min() == own.max() else None)
    if low == high:
        if low not in (0, 1):
            return Reach(score_reach(variance, 0.0))
        low, high = 0.0, 1.0
    if not np.count_nonzero((y != low) & (y != high)):
        span = high - low
        return Reach(span * share_reach((mean - low) / span, variance / span**2, size), (span / size) ** 2)
    noise, squares = noise - noise.sum() / len(noise), arm.values * arm.values
    skew = (noise * noise) @ noise * np.sqrt(len(noise)) / ((noise @ noise) ** 1.5 or 1.0)
    skew *= abs(skew) > _CLEAR * np.sqrt(6 / len(noise))
    slope, event = skew * (squares @ arm.values) / squares.sum() ** 1.5 * np.sqrt(variance), _event(y) / size
    return Reach(score_reach(variance, max(slope, event, key=abs)), event**2)


def sum_reach(factors: Array, y: Array, variance: float) -> Reach:
    """For Σ factors × y, with factors of both signs. One more event could fall on either side."""
    squares = factors**2
    event = abs(_event(y)) * np.sqrt(squares @ squares / squares.sum())
    return Reach(score_reach(variance, event)[[1, 1]], event**2)


def _event(y: Array) -> float:
    """Where most outcomes are at one end, the typical step from it. Otherwise zero."""
    low, high = y.min(), y.max()
    if low == high:
        return {0: 1.0, 1: -1.0}.get(low, 0.0)
    for steps in (y - low, y - high):
        if 2 * np.count_nonzero(steps) < len(y):
            return float(steps @ steps / steps.sum())
    return 0.0
