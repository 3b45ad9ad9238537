"""Weighted least squares with a ridge for each block of columns, tuned by marginal likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..solver.loss import gram
from .concentration import effective_size


@dataclass(frozen=True)
class RidgeFit:
    coefficients: Array
    ridge: Array
    #: The inverse of the penalised Gram matrix. Times `noise`, the coefficients' posterior covariance.
    inverse: Array
    noise: float
    #: The row weights, scaled to sum to their effective size.
    weights: Array
    #: The effective number of parameters.
    parameters: float

    def leverage(self, matrix: Array, rows: Array) -> Array:
        block = matrix[rows]
        return (self.weights[rows] * np.einsum("ij,ij->i", block @ self.inverse, block)).clip(0.0, 1.0)


def fit_ridge(matrix: Array, y: Array, weights: Array, shrunk: Sequence[Array]) -> RidgeFit:
    """Regress `y` on `matrix`, shrinking each group of columns in `shrunk` as far as the data say.

    The penalties follow MacKay's fixed point, which needs only the Gram matrix. Column 0 is constant.
    """
    size = effective_size(weights)
    weights = weights * (size / weights.sum())
    level = weights @ y / size
    centred = y - level
    products, moments, total = gram(matrix, weights), (weights * centred) @ matrix, weights @ centred**2

    # The floor only settles collinear columns.
    floor = 1e-9 * size
    ridge = np.full(len(moments), floor)
    for columns in shrunk:
        ridge[columns] = 1.0
    for rounds_left in reversed(range(12)):
        inverse = np.linalg.inv(products + np.diag(ridge))
        coefficients = inverse @ moments
        coefficients += inverse @ (moments - products @ coefficients - ridge * coefficients)
        used = 1 - ridge * inverse.diagonal()
        residual = max(total - coefficients @ (2 * moments - products @ coefficients), 0.0)
        noise = residual / max(size - used.sum(), 1.0)
        change, proposed = 0.0, ridge.copy()
        for columns in shrunk:
            energy = coefficients[columns] @ coefficients[columns]
            best = np.clip(noise * used[columns].sum() / max(energy, 1e-300), 1e3 * floor, 1e4 * size)
            if used[columns].sum() > 0.05 or best < ridge[columns[0]]:
                change = max(change, abs(np.log(best / ridge[columns[0]])))
            proposed[columns] = best
        if change < 0.3 or not rounds_left:
            break
        ridge = proposed
    coefficients[0] += level
    return RidgeFit(coefficients, ridge, inverse, noise, weights, used.sum())
