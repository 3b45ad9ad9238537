"""Influence values of a weighted mean, following the error decomposition of equation 7.

For one arm, with weights w, a target population with shares q, and the outcome regression m,

    error = Σ w (y − m)  +  (Σ q m − E m)  +  (Σ w m − Σ q m)
                noise         sampling of covariates     imbalance

The first two make up each row's influence. The third is a bias, and is zero under exact balance.
"""

from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..features.basis import Basis
from ..features.means import Identity
from ..solver.loss import gram
from .approximation import unmodelled_bias
from .arm import WeightedArm
from .concentration import tempered
from .ridge import RidgeFit, fit_ridge

#: Squared residuals are pooled over at least this many rows' worth of weight.
POOLED_ROWS = 30
#: Leverage is computed for this many of the heaviest rows. The rest take the average.
_HEAVIEST = 1000


@dataclass(frozen=True)
class ArmError:
    """The three terms for one arm."""

    #: On the arm's rows.
    noise: Array
    #: On the population's rows.
    sampling: Array
    bias: float = 0.0
    #: How unsure the regression is of `bias`, as a variance.
    bias_variance: float = 0.0
    #: Degrees of freedom of the sum of squared noise.
    dof: float = np.inf


def sandwich_error(arm: WeightedArm, y: Array) -> ArmError:
    """Plain M-estimation: linearise the conditions that the dual variables solve."""
    mean = arm.shares @ y
    if (dual := arm.dual) is None:
        return ArmError(arm.shares * (y - mean), np.zeros(len(arm.population.rows)))
    penalty = dual.problem.penalty
    binding = np.flatnonzero((penalty.tolerance == 0) | (dual.solution.theta != 0))
    matrix = dual.design.take(binding)
    mass = dual.problem.base * dual.solution.curvature
    hessian = gram(matrix, mass) + np.diag(penalty.ridge[binding])
    coefficients = np.zeros(len(penalty.ridge))
    coefficients[binding] = np.linalg.lstsq(hessian, (mass * (y - mean)) @ matrix, rcond=1e-12)[0]
    noise = arm.shares * (y - mean - matrix @ coefficients[binding])
    return ArmError(noise, arm.population.shares * dual.design.predict(coefficients, arm.population))


def corrected_error(arm: WeightedArm, y: Array) -> ArmError:
    """Proposition 4.1, made to hold when a few rows carry the weight or some imbalance is left.

    The sandwich fails then for three reasons. Its regression all but interpolates the heavy rows; a few
    squared residuals decide the variance; and it ignores the bias. So here the regression's weights are
    capped, the heaviest rows share their residuals, and the bias is estimated. The caps vanish as the
    effective sample grows.
    """
    if (dual := arm.dual) is None:
        noise, dof = pooled_noise(arm.shares, y - arm.shares @ y, arm.shares)
        return ArmError(noise, np.zeros(len(arm.population.rows)), dof=dof)

    basis = dual.design.basis
    matrix = dual.design.take(np.arange(basis.width))
    shrunk = _shrunk_blocks(basis, len(y))
    free = basis.width - sum(map(len, shrunk))
    size = min(0.7 * len(y), 200 + 5 * free)
    fit = fit_ridge(matrix, y, tempered(dual.problem.base * dual.solution.curvature, size), shrunk)

    # The bias is linear in y, so its estimate is noisy too. Weights less that linear map give the noise
    # of both together, and the prior accounts for the imbalance that even those weights leave.
    imbalance = arm.shares @ matrix
    imbalance[0] = 0.0
    direction = fit.inverse @ imbalance
    shares = arm.shares - fit.weights * (matrix @ direction)
    noise, dof = pooled_noise(shares, y - matrix @ fit.coefficients, _leverage(fit, matrix, shares))
    sampling = dual.design.predict(fit.coefficients, arm.population) - fit.coefficients[0]
    unsure = sum(fit.noise * fit.ridge[columns] @ direction[columns] ** 2 for columns in shrunk)
    unsure += unmodelled_bias(dual, arm.shares, matrix, y, fit) ** 2
    return ArmError(noise, arm.population.shares * sampling, imbalance @ fit.coefficients, unsure, dof)


def pooled_noise(shares: Array, residuals: Array, leverage: Array | float) -> tuple[Array, float]:
    """Each row's term of Σ w ε, rescaled so that its squares estimate the variance; and their dof."""
    squares = shares * shares
    pooled = tempered(squares, min(POOLED_ROWS, 0.7 * len(shares)))
    kept = pooled * (1 - leverage)
    scale = np.sqrt(pooled * (squares.sum() / max(kept.sum(), 1e-300)))
    return np.copysign(scale, shares) * residuals, max(kept.sum() ** 2 / max(kept @ pooled, 1e-300), 1.0)


def _shrunk_blocks(basis: Basis, rows: int) -> list[Array]:
    """The columns whose coefficients need a prior: nonlinear terms, and any block too wide for the rows."""
    room = rows // 2
    shrunk = []
    for part in basis.parts:
        columns = np.flatnonzero(basis.factor[part.span]) + part.span.start
        exact = not (basis.tolerance[columns].any() or basis.penalty[columns].any())
        if len(columns) <= (room if exact else room // 2 * isinstance(part.expansion, Identity)):
            room -= len(columns)
        else:
            shrunk.append(columns)
    return shrunk


def _leverage(fit: RidgeFit, matrix: Array, shares: Array) -> Array:
    if len(shares) <= _HEAVIEST:
        return fit.leverage(matrix, np.arange(len(shares)))
    heaviest = np.argpartition(np.abs(shares), -_HEAVIEST)[-_HEAVIEST:]
    known = fit.leverage(matrix, heaviest)
    rest = fit.weights.sum() - fit.weights[heaviest].sum()
    leverage = fit.weights * (max(fit.parameters - known.sum(), 0.0) / max(rest, 1e-12))
    leverage[heaviest] = known
    return leverage.clip(0.0, 1.0)
