"""Influence values of a weighted mean, following the error decomposition of equation 7.

For one arm, with weights w, a target population with shares q, and the outcome regression m,

    error = Σ w (y − m)  +  (Σ q m − E m)  +  (Σ w m − Σ q m)
                noise         sampling of covariates     imbalance

The first two make up each row's influence. The third is a bias, and is zero under exact balance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._types import Array
from ..solver.loss import gram
from .approximation import Misfit, goes_beyond_means
from .arm import Dual, WeightedArm
from .concentration import tempered
from .noise import corrected_noise, jackknife_noise
from .ridge import fit_ridge, fit_ridges
from .selection import regression_columns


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
    matrix = problem.design.view(binding)
    hessian = gram(matrix, dual.curvature) + np.diag(ridge[binding] + 1e-12)
    coefficients = np.zeros(len(ridge))
    coefficients[binding] = np.linalg.solve(hessian, (dual.curvature * response) @ matrix)
    return coefficients, matrix @ coefficients[binding]


def sandwich_error(arm: WeightedArm, y: Array) -> ArmError:
    """Plain M-estimation. Weights that have no estimating equations are taken as fixed."""
    population = arm.population
    centred = y if arm.arm is None else y - arm.shares @ y
    if arm.design is None or arm.dual is None:
        return ArmError(arm.shares * centred, np.zeros_like(population.shares))
    coefficients, fitted = implied_regression(arm.dual, centred)
    expected = population.apply(partial(arm.design.predict, coefficients))
    # What the regression leaves has a weighted mean of its own under a logistic link. It is the target's.
    left = (arm.shares @ (centred - fitted)) * population.shares
    return ArmError(arm.shares * (centred - fitted), population.influence(expected) - left)


def joint_sandwich_errors(arms: Sequence[WeightedArm], joint: Dual, y: Array) -> list[ArmError]:
    """M-estimation for weights that come from one propensity model, on all the rows."""
    contrast = np.zeros(len(y))
    for arm in arms:
        contrast[arm.rows] = arm.coefficient * (y[arm.rows] - arm.shares @ y[arm.rows])
    contrast -= implied_regression(joint, contrast)[1]
    return [ArmError(arm.shares * contrast[arm.rows] / arm.coefficient, np.zeros(len(y))) for arm in arms]


def corrected_error(
    arm: WeightedArm, y: Array, explained: Array | None, correction: float, clusters: Array | None
) -> ArmError:
    """Proposition 4.1, made to hold when a few rows carry the weight or some imbalance is left.

    The sandwich fails then for three reasons. Its regression all but interpolates the heavy rows; a few
    squared residuals decide the variance; and it ignores the bias. So here the regression's weights are
    capped, the heaviest rows share their residuals, and the bias is estimated. The caps vanish as the
    effective sample grows. `explained` is what an outcome model has already taken from `y`, and
    `correction` how far it has moved the mean.
    """
    design, population = arm.design, arm.population
    clusters = None if clusters is None else clusters[arm.rows]
    if design is None:
        matrix = np.ones_like(y)[:, None]
        noise, dof = corrected_noise(
            arm.shares, y - arm.shares @ y, fit_ridge(matrix, y, arm.shares, []), matrix, clusters
        )
        return ArmError(noise, np.zeros_like(population.shares), dof=dof)

    focus = np.abs(arm.shares) if arm.dual is None else arm.dual.curvature
    priority = np.abs(design.sums(arm.shares) if arm.dual is None else arm.dual.solution.imbalance)
    free, *groups = regression_columns(design, y, tempered(focus, min(0.7 * len(y), 1000)), priority)
    columns = np.sort(np.concatenate([free, *groups]))
    shrunk = [np.searchsorted(columns, group) for group in groups]
    matrix = design.view(columns)
    responses = [y, y + explained] if explained is not None and goes_beyond_means(arm) else [y]
    fit, *plain = fit_ridges(
        matrix, responses, tempered(focus, min(0.7 * len(y), 200 + 5 * len(free))), shrunk
    )

    # The bias is linear in y, so its estimate is noisy too. Weights less that linear map give the noise
    # of both together, and the prior accounts for the imbalance that even those weights leave.
    imbalance = arm.shares @ matrix - (0.0 if arm.dual is None else arm.dual.problem.target[columns])
    imbalance[0] = 0.0
    direction = fit.inverse @ imbalance
    shares = arm.shares - fit.weights * (matrix @ direction)
    residuals = y - matrix @ fit.coefficients
    noise, dof = corrected_noise(shares, residuals, fit, matrix, clusters)
    if arm.arm is None and arm.dual is not None and arm.dual.problem.normalised and clusters is None:
        # A slope's response and its features both grow with the dose, so the noise is far from even.
        noise = jackknife_noise(shares, residuals, fit, matrix)
    unsure = sum(fit.noise * fit.ridge[group] @ direction[group] ** 2 for group in shrunk)
    if arm.dual is not None and goes_beyond_means(arm):
        misfit = Misfit(design, arm.dual, arm.shares, columns, matrix)
        unsure += misfit.bias(responses[-1], residuals, fit) ** 2
        unsure += sum(misfit.unlearnt(responses[-1], each, correction) ** 2 for each in plain)

    coefficients = np.zeros(design.basis.width)
    coefficients[columns] = fit.coefficients
    sampling = population.influence(population.apply(partial(design.predict, coefficients)))
    return ArmError(noise, sampling, float(imbalance @ fit.coefficients), unsure, dof)
