"""Rescales residuals so that their weighted squares estimate a variance without bias in small samples."""

import numpy as np
from scipy import sparse

from .._types import Array
from .concentration import tempered
from .ridge import RidgeFit

#: Squared residuals are pooled over at least this many rows' worth of weight.
POOLED_ROWS = 30
#: Leverage is computed for this many of the heaviest rows. The rest take the average.
_HEAVIEST = 1000


def corrected_noise(
    shares: Array, residuals: Array, fit: RidgeFit, matrix: Array, clusters: Array | None
) -> tuple[Array, float]:
    """Each row's term of Σ w ε, and the degrees of freedom of the sum of their squares."""
    if clusters is not None:
        return _by_cluster(shares, residuals, fit, matrix, np.unique(clusters, return_inverse=True)[1])
    squares = shares * shares
    pooled = tempered(squares, min(POOLED_ROWS, 0.7 * len(shares)))
    kept = pooled * (1 - _leverage(fit, matrix, shares))
    scale = np.sqrt(pooled * (squares.sum() / max(kept.sum(), 1e-300)))
    return np.copysign(scale, shares) * residuals, max(kept.sum() ** 2 / max(kept @ pooled, 1e-300), 1.0)


def jackknife_noise(shares: Array, residuals: Array, fit: RidgeFit, matrix: Array) -> Array:
    """The same from leave-one-out residuals, for a response that varies most where leverage is highest."""
    return shares * residuals / (1 - _leverage(fit, matrix, shares).clip(max=0.9))


def _leverage(fit: RidgeFit, matrix: Array, shares: Array) -> Array:
    if len(shares) <= _HEAVIEST or matrix.shape[1] == 1:
        return fit.leverage(matrix, np.arange(len(shares)))
    heaviest = np.argpartition(np.abs(shares), -_HEAVIEST)[-_HEAVIEST:]
    known = fit.leverage(matrix, heaviest)
    rest = fit.weights.sum() - fit.weights[heaviest].sum()
    leverage = fit.weights * (max(fit.parameters - known.sum(), 0.0) / max(rest, 1e-12))
    leverage[heaviest] = known
    return leverage.clip(0.0, 1.0)


def _by_cluster(
    shares: Array, residuals: Array, fit: RidgeFit, matrix: Array, codes: Array
) -> tuple[Array, float]:
    """As Bell and McCaffrey's correction, for the shock that a cluster's rows share."""
    rows = np.arange(len(codes))

    def totals(values: Array) -> Array:
        return sparse.csr_array((values, (codes, rows))) @ matrix

    # A shock to one cluster moves the fit, which hides this share of the shock from its own residuals.
    mass = np.bincount(codes, np.abs(shares))
    hidden = np.einsum("ij,ij->i", totals(np.abs(shares)) @ fit.inverse, totals(fit.weights))
    leverage = (hidden / np.maximum(mass, 1e-300)).clip(0.0, 0.9)
    spread = np.bincount(codes, shares) ** 2 + np.bincount(codes, shares**2)
    dof = (spread @ (1 - leverage)) ** 2 / max(spread**2 @ (1 - leverage), 1e-300)
    return shares * residuals / np.sqrt(1 - leverage)[codes], max(dof, 1.0)
