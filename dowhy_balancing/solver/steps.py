"""Newton steps: the minimum of a quadratic model of the loss plus the penalty."""

import numpy as np

from .._types import Array
from .penalties import Penalty


def newton_step(hessian: Array, gradient: Array, theta: Array, penalty: Penalty, damping: float) -> Array:
    """The step d that minimises  gradient·d + ½ d'(hessian + damping)d + penalty(θ + d)."""
    system = hessian.copy()
    system.flat[:: len(theta) + 1] += penalty.ridge + damping
    slope = gradient + penalty.ridge * theta
    if penalty.smooth:
        return np.linalg.solve(system, -slope)
    return _active_set_step(system, slope, theta, penalty.tolerance)


def _active_set_step(system: Array, slope: Array, theta: Array, tolerance: Array) -> Array:
    """The step under an ℓ1 penalty, by fixing signs and solving on the variables that are not zero.

    Coordinate descent would crawl here, as the levels of a category are collinear by construction.
    """
    step = np.zeros_like(theta)
    kinked = tolerance > 0
    signs = np.sign(theta)
    pull = slope
    for visit in range(len(theta) + 20):
        entering = kinked & (signs == 0) & (np.abs(pull) > tolerance + 1e-13)
        if visit and not entering.any():
            break
        signs[entering] = -np.sign(pull[entering])
        while True:
            free = np.flatnonzero(~kinked | (signs != 0))
            move = np.linalg.solve(system[free][:, free], -(pull + tolerance * signs)[free])
            here = theta[free] + step[free]
            crossing = kinked[free] & ((here + move) * signs[free] < 0)
            # Go only as far as the first variable to reach zero, which keeps every move a descent.
            reach = -here[crossing] / move[crossing]
            fraction = reach.min(initial=1.0)
            step[free] += fraction * move
            leaving = free[crossing][reach <= fraction]
            step[leaving] = -theta[leaving]
            signs[leaving] = 0.0
            pull = slope + system @ step
            if not len(leaving):
                break
    return step
