"""The solver's entry point: Newton on a growing set of features, until the rest need no attention."""

import numpy as np

from .._types import Array
from .loss import Loss
from .newton import minimise
from .problem import Problem, Solution

#: The violation at which the solver stops. Features have unit scale, so this is in SMDs.
PRECISION = 1e-9
#: The violation that still counts as solved, where rounding keeps the solver from `PRECISION`.
ACCEPTABLE = 1e-8
#: A problem with no more features than this is solved on all of them at once.
_FEW = 64


def solve(problem: Problem, start: Array | None = None, precision: float = PRECISION) -> Solution:
    """Solve `problem`, from the dual variables `start` if given. Check `violation` on the result.

    A feature that stays inside its tolerance has θ = 0, and costs nothing beyond a check.
    """
    penalty = problem.penalty
    width = len(problem.target)
    theta = np.zeros(width) if start is None else start.copy()
    if start is None and problem.normalised:
        theta[0] = problem.dispersion.index_of(1.0)
    if width <= _FEW or penalty.smooth:
        return _solve_on(problem, np.arange(width), theta, precision)

    working = (penalty.tolerance == 0) | (theta != 0)
    iterations = 0
    while True:
        columns = np.flatnonzero(working)
        part = _solve_on(problem, columns, theta, precision)
        iterations += part.iterations
        theta[columns] = part.theta
        imbalance = problem.design.sums(problem.base * part.weights) - problem.target
        imbalance[columns] = part.imbalance
        violation = penalty.violation(theta, imbalance)
        waiting = np.flatnonzero(~working & (violation > precision))
        if not len(waiting) or not part.violation <= max(precision, ACCEPTABLE):
            return Solution(theta, part.weights, part.curvature, imbalance, violation.max(), iterations)
        worst_first = waiting[np.argsort(-violation[waiting])]
        working[worst_first[: max(_FEW, len(columns))]] = True


def _solve_on(problem: Problem, columns: Array, theta: Array, precision: float) -> Solution:
    matrix = problem.design.take(columns)
    loss = Loss(matrix, problem.base, problem.target[columns], problem.dispersion, problem.normalised)
    return minimise(loss, problem.penalty.take(columns), theta[columns], precision)
