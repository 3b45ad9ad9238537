"""Weighted least squares with a ridge for each block of columns, tuned by marginal likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..partitions import rowwise, summed
from .concentration import effective_size
from .loss import gram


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
        return (self.weights[rows] * _quadratic_form(matrix[rows], self.inverse)).clip(0.0, 1.0)


@rowwise(keep=True)
def _quadratic_form(block: Array, inverse: Array) -> Array:
    return np.einsum("ij,ij->i", block @ inverse, block)


@summed
def _normal_equations(matrix: Array, y: Array, weights: Array) -> tuple[Array, Array, float]:
    return gram(matrix, weights), (weights * y) @ matrix, weights @ y**2


def fit_ridge(
    matrix: Array, y: Array, weights: Array, shrunk: Sequence[Array], faint: Sequence[int] | Array = ()
) -> RidgeFit:
    """Regress `y` on `matrix`, shrinking each group of columns in `shrunk` as far as the data say.

    The penalties follow MacKay's fixed point, which needs only the Gram matrix. Column 0 is constant.
    The columns `faint` keep a prior that is worth one row, which matters only where they are all but
    collinear.
    """
    size = effective_size(weights)
    weights = weights * (size / weights.sum())
    level = weights @ y / size
    products, moments, total = _normal_equations(matrix, y - level, weights)
    # The floor only settles collinear columns.
    floor = 1e-9 * size
    ridge = np.full(len(moments), floor)
    for columns in (np.array(faint, dtype=int), *shrunk):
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
