"""The hyperbola of deconfounding scores (Theorem 4.4)."""

import numpy as np

from .._types import Array
from ..errors import DataError


def direction_weights(correlation: float, position: float) -> Array:
    """The weights on a, b and v of the score at `position`, from −1 (prognostic) to 1 (balancing).

    a and b are the unit outcome and treatment indices, whose `correlation` is not negative, and v is a unit
    index uncorrelated with both. The result g has (a·g)(b·g) = a·b, and so leaves no confounding bias.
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
