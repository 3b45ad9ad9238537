"""The hyperbola of deconfounding scores (Clivio and others, 2026, Theorem 4.4)."""

import numpy as np

from .._types import Array
from ..errors import DataError


def direction_weights(correlation: float, position: float) -> Array:
    """Compute the weights on a, b and v of the deconfounding score at `position`.

    a and b are the unit outcome and treatment indices, and v is a unit index uncorrelated with
    both. The score g has (a·g)(b·g) = a·b, and so leaves no confounding bias.

    Parameters
    ----------
    correlation
        a·b, from 0 to 1.
    position
        From −1 (prognostic) to 1 (balancing).

    Returns
    -------
    ndarray
        The three weights.

    References
    ----------
    Clivio, D'Amour, Franks, Bruns-Smith, Holmes and Feller (2026), Theorem 4.4.

    Examples
    --------
    >>> from dowhy_balancing.scores import direction_weights
    >>> direction_weights(0.5, 0.0).round(2).tolist()
    [0.47, 0.47, 0.58]
    """
    r, w = correlation, position
    middle = np.sqrt(r + ((1 - r) * w / 2) ** 2) / (1 + r)
    return np.array([middle - w / 2, middle + w / 2, np.sqrt(max((1 - r) * (1 - w * w) / (1 + r), 0.0))])


def blend(a: Array, b: Array, other: Array, position: float, X: Array | None) -> Array:
    """The slopes of the score. Angles are those of the indices on the centred `X`, or else of the slopes."""

    def embedded(slopes: Array) -> Array:
        return slopes if X is None else X @ slopes / np.sqrt(len(X))

    a, b = (each / np.linalg.norm(embedded(each)) for each in (a, b))
    correlation = float(embedded(a) @ embedded(b))
    b = -b if correlation < 0 else b
    weights = direction_weights(min(abs(correlation), 1.0), position)
    if weights[2] < 1e-6:
        return weights[0] * a + weights[1] * b
    pair = np.c_[a, b]
    v = other - pair @ np.linalg.lstsq(embedded(pair), embedded(other))[0]
    length = np.linalg.norm(embedded(v))
    if length <= 1e-8 * np.linalg.norm(embedded(other)):
        raise DataError(
            f"A score at position {position:g} needs a third direction, so three or more covariates that are "
            "not collinear. Use position=-1 or 1."
        )
    return np.c_[pair, v / length] @ weights
