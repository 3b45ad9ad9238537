"""The error of a weighted sum, corrected for a small effective sample and for remaining imbalance."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._types import Array
from ..solver.concentration import truncated
from ..solver.ridge import fit_ridge, fit_ridges
from ..weighting.kinds import Linearisation, Weights
from .approximation import Misfit, goes_beyond_means
from .moments import Score
from .noise import corrected_noise, jackknife_noise
from .selection import regression_columns

#: The regressions' weights are truncated to an effective size of at most this share of the rows.
_MOST_OF_ROWS = 0.7
#: Within that, selecting columns gets this size. The fit gets a floor, and so many rows for each free column.
_SELECTION_SIZE, _FIT_SIZE, _ROWS_PER_COLUMN = 1000, 200, 5


def corrected_linearisation(
    arm: Weights, score: Score, clusters: Array | None, regress: bool
) -> Linearisation:
    """Ben-Michael et al.'s (2021) Proposition 4.1, made to hold under heavy weights or some imbalance.

    The sandwich fails then for three reasons. Its regression all but interpolates the heavy rows; a few
    squared residuals decide the variance; and it ignores the bias. So here the regression's weights are
    truncated, the heaviest rows share their residuals, and the bias is estimated. Both vanish as the
    effective sample grows. Without `regress`, the regression is on a constant alone.
    """
    design, population, y, explained = arm.design, arm.population, score.values, score.explained
    clusters = None if clusters is None else clusters[arm.rows]
    if not regress:
        matrix = np.ones_like(y)[:, None]
        noise, dof = corrected_noise(
            arm.values, y - arm.values @ y, fit_ridge(matrix, y, arm.values, []), matrix, clusters
        )
        return Linearisation(noise, np.zeros_like(population.shares), dof=dof)

    focus = arm.regression_weights
    priority = np.abs(design.sums(arm.values) if arm.dual is None else arm.dual.solution.imbalance)
    free, *groups = regression_columns(
        design, y, truncated(focus, min(_MOST_OF_ROWS * len(y), _SELECTION_SIZE)), priority
    )
    columns = np.sort(np.concatenate([free, *groups]))
    shrunk = [np.searchsorted(columns, group) for group in groups]
    matrix = design.view(columns)
    responses = [y, y + explained] if explained is not None and goes_beyond_means(arm) else [y]
    fit, *plain = fit_ridges(
        matrix,
        responses,
        truncated(focus, min(_MOST_OF_ROWS * len(y), _FIT_SIZE + _ROWS_PER_COLUMN * len(free))),
        shrunk,
    )

    # The bias is linear in y, so its estimate is noisy too. Weights less that linear map give the noise
    # of both together, and the prior accounts for the imbalance that even those weights leave.
    imbalance = arm.values @ matrix - (0.0 if arm.dual is None else arm.dual.problem.target[columns])
    imbalance[0] = 0.0
    direction = fit.inverse @ imbalance
    shares = arm.values - fit.weights * (matrix @ direction)
    residuals = y - matrix @ fit.coefficients
    noise, dof = corrected_noise(shares, residuals, fit, matrix, clusters)
    if arm.arm is None and arm.is_normalised and clusters is None:
        # A slope's response and its features both grow with the dose, so the noise is far from even.
        noise = jackknife_noise(shares, residuals, fit, matrix)
    bias_variance = sum(fit.noise * fit.ridge[group] @ direction[group] ** 2 for group in shrunk)
    if arm.dual is not None and goes_beyond_means(arm):
        misfit = Misfit(design, arm.dual, arm.values, columns, matrix)
        bias_variance += misfit.bias(responses[-1], residuals, fit) ** 2
        correction = 0.0 if explained is None else replace(score, values=-explained).total(arm)
        bias_variance += sum(misfit.unlearnt(responses[-1], each, correction) ** 2 for each in plain)

    coefficients = np.zeros(design.basis.width)
    coefficients[columns] = fit.coefficients
    sampling = population.influence(population.apply(partial(design.predict, coefficients)))
    return Linearisation(noise, sampling, float(imbalance @ fit.coefficients), bias_variance, dof)
