"""How close any weights can come to a target: the linear programs behind a `BalanceError`."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from .._types import Array


def smallest_bound(gaps: Array, lower: Array, upper: Array, guess: Array) -> float:
    """The least δ for which some shares p within their bounds have |p·gaps_j| ≤ δ for every j.

    `gaps` holds each row's features less the target, the shares sum to one, and `guess` ranks the
    rows by how likely they are to be needed.
    """
    width = gaps.shape[1]
    slack = sparse.csr_array(np.ones((width, 1)))
    return float(_closest(gaps, np.zeros(width), slack, lower, upper, guess)[0])


def shortfalls(gaps: Array, tolerance: Array, lower: Array, upper: Array, guess: Array) -> Array:
    """By how much each feature exceeds its tolerance when the total excess is least.

    Few come out positive, and with those set free the others can all be met.
    """
    return _closest(gaps, tolerance, sparse.eye_array(gaps.shape[1], format="csr"), lower, upper, guess)


def _closest(
    gaps: Array, tolerance: Array, slack: sparse.csr_array, lower: Array, upper: Array, guess: Array
) -> Array:
    """Minimise Σ e subject to |p·gaps| ≤ tolerance + slack e, bringing rows in as their prices ask."""
    width = gaps.shape[1]
    # A row that is not yet in use sits at its lower bound, or at zero if its share may be negative.
    signed = bool(np.isinf(lower).any())
    resting = np.zeros(len(gaps)) if signed else lower
    spare, room, settled = 1 - resting.sum(), upper - resting, resting @ gaps
    order = np.argsort(-guess)
    batch = 200 + 2 * width
    used = np.zeros(len(gaps), dtype=bool)
    used[order[: batch + np.searchsorted(np.cumsum(room[order]), spare)]] = True
    while True:
        rows = np.flatnonzero(used)
        block = sparse.csr_array(gaps[rows].T)
        is_share = np.arange(len(rows) + slack.shape[1]) < len(rows)
        result = linprog(
            ~is_share,
            A_ub=sparse.block_array([[block, -slack], [-block, -slack]]),
            b_ub=np.concatenate([tolerance - settled, tolerance + settled]),
            A_eq=is_share[None, :],
            b_eq=[spare],
            bounds=np.c_[
                np.where(is_share & signed, -np.inf, 0.0), np.r_[room[rows], np.full(slack.shape[1], np.inf)]
            ],
        )
        if not result.success:
            raise RuntimeError(f"The search for the closest balance failed: {result.message}")
        prices = result.ineqlin.marginals
        gain = gaps @ (prices[:width] - prices[width:]) + result.eqlin.marginals[0]
        gain = np.abs(gain) if signed else gain
        gain[used] = 0.0
        best = np.argsort(-gain)[:batch]
        if gain[best[0]] <= 1e-8:
            return result.x[len(rows) :]
        used[best[gain[best] > 0]] = True
