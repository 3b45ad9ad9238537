"""Influence values of a weighted mean, following the error decomposition of equation 7.

For one arm, with weights w, a target population with shares q, and the outcome regression m,

    error = Σ w (y − m)  +  (Σ q m − E m)  +  (Σ w m − Σ q m)
                noise         sampling of covariates     imbalance

The first two make up each row's influence. The third is a bias, and is zero under exact balance.
"""

from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..data import Population
from ..features.basis import CentredDesign
from ..solver import Problem, Solution
from ..solver.loss import gram
from .concentration import tempered
from .ridge import RidgeFit, fit_ridge

#: Squared residuals are pooled over at least this many rows' worth of weight.
POOLED_ROWS = 30
#: Leverage is computed for this many of the heaviest rows. The rest take the average.
_HEAVIEST = 1000


@dataclass(frozen=True)
class WeightedArm:
    """Rows whose weighted mean outcome, times `coefficient`, is a term of the estimate."""

    arm: int
    coefficient: float
    population: Population
    rows: Array
    #: The weights, summing to one.
    shares: Array
    #: How the weights were found, or None for an arm that is its own target.
    design: CentredDesign | None = None
    problem: Problem | None = None
    solution: Solution | None = None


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
    if arm.design is None or arm.problem is None or arm.solution is None:
        return ArmError(arm.shares * (y - mean), np.zeros(len(arm.population.rows)))
    penalty = arm.problem.penalty
    binding = np.flatnonzero((penalty.tolerance == 0) | (arm.solution.theta != 0))
    matrix = arm.design.take(binding)
    mass = arm.problem.base * arm.solution.curvature
    hessian = gram(matrix, mass) + np.diag(penalty.ridge[binding])
    coefficients = np.zeros(len(penalty.ridge))
    coefficients[binding] = np.linalg.lstsq(hessian, (mass * (y - mean)) @ matrix, rcond=1e-12)[0]
    noise = arm.shares * (y - mean - matrix @ coefficients[binding])
    return ArmError(noise, arm.population.shares * arm.design.predict(coefficients, arm.population))


def corrected_error(arm: WeightedArm, y: Array) -> ArmError:
    """Proposition 4.1, made to hold when a few rows carry the weight or some imbalance is left.

    The sandwich fails then for three reasons. Its regression all but interpolates the heavy rows; a few
    squared residuals decide the variance; and it ignores the bias. So here the regression's weights are
    capped, the heaviest rows share their residuals, and the bias is estimated. The caps vanish as the
    effective sample grows.
    """
    if arm.design is None or arm.problem is None or arm.solution is None:
        noise, dof = pooled_noise(arm.shares, y - arm.shares @ y, arm.shares)
        return ArmError(noise, np.zeros(len(arm.population.rows)), dof=dof)

    basis = arm.design.basis
    matrix = arm.design.take(np.arange(basis.width))
    shrunk = _shrunk_blocks(arm)
    free = basis.width - sum(map(len, shrunk))
    size = min(0.7 * len(y), 200 + 5 * free)
    fit = fit_ridge(matrix, y, tempered(arm.problem.base * arm.solution.curvature, size), shrunk)
    noise, dof = pooled_noise(arm.shares, y - matrix @ fit.coefficients, _leverage(fit, matrix, arm.shares))

    imbalance = arm.shares @ matrix
    imbalance[0] = 0.0
    unsure = np.zeros(basis.width)
    for columns in shrunk:
        unsure[columns] = imbalance[columns]
    sampling = arm.design.predict(fit.coefficients, arm.population) - fit.coefficients[0]
    return ArmError(
        noise,
        arm.population.shares * sampling,
        imbalance @ fit.coefficients,
        fit.noise * max(unsure @ fit.inverse @ unsure, 0.0),
        dof,
    )


def pooled_noise(shares: Array, residuals: Array, leverage: Array | float) -> tuple[Array, float]:
    """Each row's term of Σ w ε, rescaled so that its squares estimate the variance; and their dof."""
    squares = shares * shares
    pooled = tempered(squares, min(POOLED_ROWS, 0.7 * len(shares)))
    kept = pooled * (1 - leverage)
    scale = np.sqrt(pooled * (squares.sum() / max(kept.sum(), 1e-300)))
    return np.copysign(scale, shares) * residuals, max(kept.sum() ** 2 / max(kept @ pooled, 1e-300), 1.0)


def _shrunk_blocks(arm: WeightedArm) -> list[Array]:
    """The columns whose coefficients need a prior: nonlinear terms, and any block too wide for the rows."""
    assert arm.design is not None
    basis, room = arm.design.basis, len(arm.rows) // 2
    shrunk = []
    for part in basis.parts:
        columns = np.flatnonzero(basis.factor[part.span]) + part.span.start
        exact = not (basis.tolerance[columns].any() or basis.penalty[columns].any())
        if len(columns) <= (room if exact else room // 2 * part.expansion.standardised):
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
