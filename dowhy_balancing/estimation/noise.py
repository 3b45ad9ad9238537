"""Rescales residuals so that their weighted squares estimate a variance without bias in small samples."""

import numpy as np
from scipy import sparse

from .._types import Array
from ..partitions import assigned, largest, looked_up, summed, totals
from ..solver.concentration import truncated
from ..solver.ridge import RidgeFit

#: Squared residuals are pooled over at least this many rows' worth of weight.
POOLED_ROWS = 30
#: In a small arm, they are pooled over no more than this share of its rows.
_MOST_OF_ROWS = 0.7
#: A residual is inflated for no more leverage than this, as one with more is all rounding.
MAX_LEVERAGE = 0.9
#: Leverage is computed for this many of the heaviest rows or clusters. The rest have it in proportion.
_HEAVIEST = 1000


def corrected_noise(
    shares: Array, residuals: Array, fit: RidgeFit, matrix: Array, clusters: Array | None
) -> tuple[Array, float]:
    """Each row's term of Σ w ε, and the degrees of freedom of the sum of their squares."""
    if clusters is not None:
        return _by_cluster(shares, residuals, fit, matrix, clusters)
    squares = shares * shares
    pooled = truncated(squares, min(POOLED_ROWS, _MOST_OF_ROWS * len(shares)))
    kept = pooled * (1 - _leverage(fit, matrix, shares))
    scale = np.sqrt(pooled * (squares.sum() / max(kept.sum(), 1e-300)))
    return np.copysign(scale, shares) * residuals, max(kept.sum() ** 2 / max(kept @ pooled, 1e-300), 1.0)


def jackknife_noise(shares: Array, residuals: Array, fit: RidgeFit, matrix: Array) -> Array:
    """The same from leave-one-out residuals, for a response that varies most where leverage is highest."""
    return shares * residuals / (1 - _leverage(fit, matrix, shares).clip(max=MAX_LEVERAGE))


def _leverage(fit: RidgeFit, matrix: Array, shares: Array) -> Array:
    if matrix.shape[1] == 1:
        return (fit.weights * fit.inverse[0, 0]).clip(0.0, 1.0)
    heaviest = largest(np.abs(shares), _HEAVIEST)
    known = fit.leverage(matrix, heaviest)
    rest = fit.weights.sum() - fit.weights[heaviest].sum()
    leverage = fit.weights * (max(fit.parameters - known.sum(), 0.0) / max(rest, 1e-12))
    return assigned(leverage, (heaviest, known)).clip(0.0, 1.0)


def _by_cluster(
    shares: Array, residuals: Array, fit: RidgeFit, matrix: Array, codes: Array
) -> tuple[Array, float]:
    """As Bell and McCaffrey's (2002) correction, for the shock that a cluster's rows share."""
    mass = totals(codes, np.abs(shares))
    heaviest, places = largest(mass, _HEAVIEST), np.full(len(mass), -1)
    places[heaviest] = np.arange(len(heaviest))
    # A shock to one cluster moves the fit, which hides this share of the shock from its own residuals.
    estimate_sums, fit_sums = _by_place(
        matrix, looked_up(places, codes), len(heaviest), np.abs(shares), fit.weights
    )
    exact = np.einsum("ij,ij->i", estimate_sums @ fit.inverse, fit_sums) / np.maximum(mass[heaviest], 1e-300)
    leverage = mass * (exact.sum() / mass[heaviest].sum())
    leverage[heaviest] = exact
    leverage = leverage.clip(0.0, MAX_LEVERAGE)
    spread = totals(codes, shares) ** 2 + totals(codes, shares**2)
    dof = (spread @ (1 - leverage)) ** 2 / max(spread**2 @ (1 - leverage), 1e-300)
    return shares * residuals / looked_up(np.sqrt(1 - leverage), codes), max(dof, 1.0)


@summed
def _by_place(matrix: Array, places: Array, count: int, *weightings: Array) -> Array:
    """Under each set of weights, the sum of the rows of `matrix` that have each place."""
    sums, rows = np.zeros((len(weightings), count, matrix.shape[1])), np.flatnonzero(places >= 0)
    for some in np.array_split(rows, len(rows) // 8192 + 1):
        block, cells = matrix[some], (places[some], np.arange(len(some)))
        for total, weights in zip(sums, weightings, strict=True):
            total += sparse.csr_array((weights[some], cells), (count, len(some))) @ block
    return sums
