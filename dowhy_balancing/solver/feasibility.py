"""How close any weights can come to a target: the linear programs behind a `BalanceError`."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from .._types import Array
from ..partitions import assigned, gathered, largest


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
    signed = bool(np.count_nonzero(np.isinf(lower)))
    resting = np.zeros_like(lower) if signed else lower
    spare, room, settled = 1 - resting.sum(), upper - resting, resting @ gaps
    batch = count = 200 + 2 * width
    while room[largest(guess, count)].sum() < spare and count < len(guess):
        count *= 2
    used = assigned(np.zeros_like(guess, dtype=bool), (largest(guess, count), True))
    while True:
        rows, ceilings = gathered(gaps[used], room[used])
        block = sparse.csr_array(rows.T)
        is_share = np.arange(len(rows) + slack.shape[1]) < len(rows)
        result = linprog(
            ~is_share,
            A_ub=sparse.block_array([[block, -slack], [-block, -slack]]),
            b_ub=np.concatenate([tolerance - settled, tolerance + settled]),
            A_eq=is_share[None, :],
            b_eq=[spare],
            bounds=np.c_[
                np.where(is_share & signed, -np.inf, 0.0), np.r_[ceilings, np.full(slack.shape[1], np.inf)]
            ],
        )
        if not result.success:
            raise RuntimeError(f"The search for the closest balance failed: {result.message}")
        prices = result.ineqlin.marginals
        gain = gaps @ (prices[:width] - prices[width:]) + result.eqlin.marginals[0]
        gain = np.where(used, 0.0, np.abs(gain) if signed else gain)
        if gain.max() <= 1e-8:
            return result.x[len(rows) :]
        best = largest(gain, batch)
        used = assigned(used, (best, used[best] | (gain[best] > 0)))
