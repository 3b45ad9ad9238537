"""Minimax weights for Lipschitz outcomes, whose imbalance is a transport distance. Solved by cvxpy."""

import numpy as np
from scipy import sparse

from .._types import Array


def transport_weights(distances: Array, base: Array, target: Array, penalty: float) -> Array:
    """The shares p, summing to one, that minimise W₁(p, target)² + penalty Σ base² × Σ p²/base.

    `distances` runs from the rows to the target's points. Nearly all of the best plan lies on short
    routes, so it starts with those and adds the others only as their prices ask.
    """
    import cvxpy

    rows, points = distances.shape
    open_routes = distances <= np.sort(distances, axis=0)[min(4, rows - 1)]
    open_routes |= distances <= np.sort(distances, axis=1)[:, [min(1, points - 1)]]
    spread = penalty * (base @ base) / base
    while True:
        origin, end = np.nonzero(open_routes)
        routes, ones = np.arange(len(origin)), np.ones(len(origin))
        # Flows are scaled by the number of points, to keep the solver's tolerances meaningful.
        flow, shares, length = (
            cvxpy.Variable(len(routes), nonneg=True),
            cvxpy.Variable(rows),
            cvxpy.Variable(),
        )
        arrive = sparse.csr_array((ones, (end, routes)), (points, len(routes))) @ flow == points * target
        leave = sparse.csr_array((ones, (origin, routes)), (rows, len(routes))) @ flow == shares
        travel = distances[origin, end] @ flow == length
        cost = (cvxpy.square(length) + spread @ cvxpy.square(shares)) / points
        cvxpy.Problem(cvxpy.Minimize(cost), [arrive, leave, travel]).solve(solver=cvxpy.CLARABEL)
        if shares.value is None or length.value is None:
            raise RuntimeError("cvxpy could not solve the transport problem.")

        price = length.value * distances + (spread * shares.value)[:, None]
        paid = np.where(open_routes, price, np.inf).min(axis=0)
        cheaper = price < paid - 1e-7 * np.abs(paid).mean()
        if not cheaper.any():
            found = np.maximum(shares.value, 0.0)
            return found / found.sum()
        open_routes |= cheaper & (price <= np.sort(price, axis=0)[min(4, rows - 1)])
