"""The best linear approximation to an effect that varies with some features."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._types import Array


@dataclass(frozen=True)
class RowScores:
    """Each row's score ψ = h(m) + α (y − m), whose mean given x is `mass` times the effect at x."""

    scores: Array
    #: How much each row counts in the target population. It averages one.
    mass: Array


def project(features: Array, rows: RowScores, weights: Array, clusters: Array | None) -> tuple[Array, Array]:
    """Solve Σ s φ (ψ − mass φ·β) = 0. Returns β, and the influence on it of each row or cluster.

    The influence is that of leaving the row or cluster out, which holds up when a few have heavy weights.
    """
    spread = np.abs(features).max(axis=0)
    scaled = features / np.where(spread > 0, spread, 1.0)
    mass = weights * rows.mass
    inverse = np.linalg.pinv(scaled.T @ (scaled * mass[:, None]), rcond=1e-12, hermitian=True)
    coefficients = inverse @ ((weights * rows.scores) @ scaled)
    directions = scaled @ inverse
    leverage = mass * np.einsum("ij,ij->i", directions, scaled)
    influence = directions * (weights * (rows.scores - rows.mass * (scaled @ coefficients)))[:, None]
    if clusters is not None:
        totals = sparse.csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))))
        shared = np.einsum(
            "ij,ij->i", totals @ (directions * mass[:, None]), totals @ (scaled * mass[:, None])
        )
        influence, leverage = totals @ influence, shared / np.maximum(totals @ mass, 1e-300)
    unit = np.where(spread > 0, spread, 1.0)
    return coefficients / unit, influence / (1 - leverage.clip(0.0, 0.9))[:, None] / unit
