"""The bias from confounders that are too many to balance, and each too weak to find."""

import numpy as np

from .._types import Array
from ..features.reference import Reference
from ..methods import Shape
from ..solver.concentration import effective_size
from ..weighting.kinds import Weights

#: The arms' small differences are real if their sum of squares is this many standard errors above chance.
_EVIDENT = 2.0
#: The covariates' correlations are measured on so many rows.
_ROWS = 200


def weak_bias(reference: Reference, arm: Weights, residuals: Array) -> float:
    """The most that they can add, by the Cauchy–Schwarz inequality. It is zero where the arms show no sign of
    them.

    The data cannot tell whether the outcome's small slopes line up with the arms' small differences. But the
    slopes are no larger than the residuals, and the differences' size is their excess over chance.
    """
    sample, shares = reference.sample, arm.population.arm_shares
    if shares is None or len(sample.arms) != 2 or not Shape(reference, len(arm.rows)).is_wide:
        return 0.0
    columns, chance = (
        reference.distinct(),
        sum(1 / effective_size(sample.weights[rows]) for rows in sample.arms),
    )
    squares = reference.contrast[columns] ** 2 / chance
    weak = squares < 2 * np.log(len(columns))  # The others are found, and adjusted for.
    table = reference.standardiser(columns[weak]).read(
        sample.covariates, np.sort(reference.order[:: len(sample) // _ROWS + 1])
    )
    products = table @ table.T
    spread = np.sqrt(2 * np.mean(products[np.triu_indices(len(table), 1)] ** 2))
    if (excess := squares[weak].sum() - weak.sum()) < _EVIDENT * spread:
        return 0.0
    return float((1 - shares[arm.arm or 0]) * np.sqrt(excess * chance * np.mean(residuals**2)))
