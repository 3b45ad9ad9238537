"""Influence values of a weighted mean, following the error decomposition of equation 7.

For one arm, with weights w, a target population with shares q, and the outcome regression m,

    error = Σ w (y − m)  +  (Σ q m − E m)  +  (Σ w m − Σ q m)
                noise         sampling of covariates     imbalance

The first two make up each row's influence. The third is a bias, and is zero under exact balance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..solver.loss import gram
from .approximation import unmodelled_bias
from .arm import Dual, WeightedArm
from .concentration import tempered
from .ridge import RidgeFit, fit_ridge
from .selection import regression_columns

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


def implied_regression(dual: Dual, response: Array) -> tuple[Array, Array]:
    """The coefficients and fitted values by which balancing adjusts `response`, to first order."""
    problem, theta = dual.problem, dual.solution.theta
    penalty, ridge = problem.penalty, problem.penalty.ridge.copy()
    for norm in penalty.norms:
        if norm.order != 2:
            raise ValueError(
                'variance="sandwich" supports only the default norms and "l2". Use variance="auto".'
            )
        length = np.linalg.norm(theta[norm.columns])
        ridge[norm.columns] = norm.ridge + (norm.tolerance / length if length else 1e12)
    binding = np.flatnonzero((penalty.tolerance == 0) | (theta != 0))
    matrix = problem.design.take(binding)
    hessian = gram(matrix, dual.curvature) + np.diag(ridge[binding] + 1e-12)
    coefficients = np.zeros(len(ridge))
    coefficients[binding] = np.linalg.solve(hessian, (dual.curvature * response) @ matrix)
    return coefficients, matrix @ coefficients[binding]


def sandwich_error(arm: WeightedArm, y: Array) -> ArmError:
    """Plain M-estimation. Weights that have no estimating equations are taken as fixed."""
    centred, population = y - arm.shares @ y, arm.population
    if arm.design is None or arm.dual is None:
        return ArmError(arm.shares * centred, np.zeros(len(population.rows)))
    coefficients, fitted = implied_regression(arm.dual, centred)
    sampling = arm.design.predict(coefficients, population.covariates, population.rows)
    return ArmError(arm.shares * (centred - fitted), population.shares * sampling)


def joint_sandwich_errors(arms: Sequence[WeightedArm], joint: Dual, y: Array) -> list[ArmError]:
    """M-estimation for weights that come from one propensity model, on all the rows."""
    contrast = np.zeros(len(y))
    for arm in arms:
        contrast[arm.rows] = arm.coefficient * (y[arm.rows] - arm.shares @ y[arm.rows])
    contrast -= implied_regression(joint, contrast)[1]
    return [ArmError(arm.shares * contrast[arm.rows] / arm.coefficient, np.zeros(len(y))) for arm in arms]


def corrected_error(arm: WeightedArm, y: Array) -> ArmError:
    """Proposition 4.1, made to hold when a few rows carry the weight or some imbalance is left.

    The sandwich fails then for three reasons. Its regression all but interpolates the heavy rows; a few
    squared residuals decide the variance; and it ignores the bias. So here the regression's weights are
    capped, the heaviest rows share their residuals, and the bias is estimated. The caps vanish as the
    effective sample grows.
    """
    design, population = arm.design, arm.population
    if design is None:
        noise, dof = pooled_noise(arm.shares, y - arm.shares @ y, arm.shares)
        return ArmError(noise, np.zeros(len(population.rows)), dof=dof)

    focus = np.abs(arm.shares) if arm.dual is None else arm.dual.curvature
    priority = np.abs(design.sums(arm.shares) if arm.dual is None else arm.dual.solution.imbalance)
    free, *groups = regression_columns(design, y, tempered(focus, min(0.7 * len(y), 1000)), priority)
    columns = np.sort(np.concatenate([free, *groups]))
    shrunk = [np.searchsorted(columns, group) for group in groups]
    matrix = design.take(columns)
    fit = fit_ridge(matrix, y, tempered(focus, min(0.7 * len(y), 200 + 5 * len(free))), shrunk)

    # The bias is linear in y, so its estimate is noisy too. Weights less that linear map give the noise
    # of both together, and the prior accounts for the imbalance that even those weights leave.
    imbalance = arm.shares @ matrix
    imbalance[0] = 0.0
    direction = fit.inverse @ imbalance
    shares = arm.shares - fit.weights * (matrix @ direction)
    noise, dof = pooled_noise(shares, y - matrix @ fit.coefficients, _leverage(fit, matrix, shares))
    unsure = sum(fit.noise * fit.ridge[group] @ direction[group] ** 2 for group in shrunk)
    unsure += unmodelled_bias(arm, columns, matrix, y, fit) ** 2

    coefficients = np.zeros(design.basis.width)
    coefficients[columns] = fit.coefficients
    expected = design.predict(coefficients, population.covariates, population.rows)
    sampling = population.shares * (expected - population.shares @ expected)
    return ArmError(noise, sampling, imbalance @ fit.coefficients, unsure, dof)


def pooled_noise(shares: Array, residuals: Array, leverage: Array | float) -> tuple[Array, float]:
    """Each row's term of Σ w ε, rescaled so that its squares estimate the variance; and their dof."""
    squares = shares * shares
    pooled = tempered(squares, min(POOLED_ROWS, 0.7 * len(shares)))
    kept = pooled * (1 - leverage)
    scale = np.sqrt(pooled * (squares.sum() / max(kept.sum(), 1e-300)))
    return np.copysign(scale, shares) * residuals, max(kept.sum() ** 2 / max(kept @ pooled, 1e-300), 1.0)


def _leverage(fit: RidgeFit, matrix: Array, shares: Array) -> Array:
    if len(shares) <= _HEAVIEST:
        return fit.leverage(matrix, np.arange(len(shares)))
    heaviest = np.argpartition(np.abs(shares), -_HEAVIEST)[-_HEAVIEST:]
    known = fit.leverage(matrix, heaviest)
    rest = fit.weights.sum() - fit.weights[heaviest].sum()
    leverage = fit.weights * (max(fit.parameters - known.sum(), 0.0) / max(rest, 1e-12))
    leverage[heaviest] = known
    return leverage.clip(0.0, 1.0)
