"""Newton steps: the minimum of a quadratic model of the loss plus the penalty."""

import numpy as np

from .._types import Array
from .penalties import Penalty

#: Damping below this share of a diagonal entry would be lost in its rounding.
_ROUNDING = 1e-14


def newton_step(hessian: Array, gradient: Array, theta: Array, penalty: Penalty, damping: float) -> Array:
    """The step d that minimises  gradient·d + ½ d'(hessian + damping)d + penalty(θ + d)."""
    system = hessian.copy()
    system.flat[:: len(theta) + 1] += penalty.ridge + damping + _ROUNDING * hessian.diagonal()
    slope = gradient + penalty.ridge * theta
    if penalty.smooth:
        return np.linalg.solve(system, -slope)
    if penalty.norms:
        return _splitting_step(system, slope, theta, penalty, gradient)
    return _active_set_step(system, slope, theta, penalty.tolerance)


def _splitting_step(system: Array, slope: Array, theta: Array, penalty: Penalty, gradient: Array) -> Array:
    """The step under any penalty that has a proximal map, by ADMM."""
    values, vectors = np.linalg.eigh(system)
    goal = max(1e-3 * penalty.violation(theta, gradient).max(), 1e-13)
    rate = float(np.exp(np.log(values.clip(1e-4 * values[-1])).mean()))
    step, price = np.zeros_like(theta), -slope
    for iteration in range(1, 5001):
        smooth = vectors @ ((rate * step - price - slope) @ vectors / (values + rate))
        relaxed = 1.6 * smooth - 0.6 * step
        point = theta + relaxed + price / rate
        shrunk = point - point.clip(-penalty.tolerance / rate, penalty.tolerance / rate)
        for norm in penalty.norms:
            shrunk[norm.columns] = norm.prox(point[norm.columns], 1 / rate)
        previous, step = step, shrunk - theta
        price = price + rate * (relaxed - step)
        # `price` is a subgradient of the penalty at the new step, so this is the step's own violation.
        if np.abs(slope + system @ step + price).max() <= goal:
            break
        if iteration % 25 == 0:
            apart, moving = np.linalg.norm(smooth - step), np.linalg.norm(step - previous)
            rate *= float(np.clip(np.sqrt((apart + 1e-300) / (moving + 1e-300)), 0.5, 2.0))
    return step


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
