"""The primal problem, stated in cvxpy."""

import warnings

import numpy as np

from .._types import Array
from .problem import Problem


def solve_primal(problem: Problem) -> Array | None:
    """The weights that cvxpy finds for `problem`, or None if it is infeasible."""
    import cvxpy

    weights = cvxpy.Variable(len(problem.base))
    matrix = problem.design.take(np.arange(len(problem.target)))
    imbalance = (matrix * problem.base[:, None]).T @ weights - problem.target
    cost = problem.base @ problem.dispersion.primal(weights)

    penalty = problem.penalty
    excess = cvxpy.Variable(len(problem.target))
    cost += cvxpy.sum_squares(excess) / 2
    left = imbalance - cvxpy.multiply(np.sqrt(penalty.ridge), excess)
    alone = np.ones(len(problem.target), dtype=bool)
    constraints = []
    for norm in penalty.norms:
        alone[norm.columns] = False
        beyond = cvxpy.Variable()
        cost += cvxpy.square(beyond) / 2
        constraints.append(
            cvxpy.norm(imbalance[norm.columns], norm.order) <= norm.tolerance + np.sqrt(norm.ridge) * beyond
        )
    constraints.append(cvxpy.abs(left[alone]) <= penalty.tolerance[alone])
    lower, upper = problem.dispersion.bounds
    if np.isfinite(lower):
        constraints.append(weights >= lower)
    if np.isfinite(upper).all():
        constraints.append(weights <= upper)

    # Aim as high as rounding allows, and accept Clarabel's usual accuracy where it stops short of that.
    goals = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-11)
    goals.update({f"reduced_{name}": 1e-7 for name in goals})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        cvxpy.Problem(cvxpy.Minimize(len(problem.base) * cost), constraints).solve(
            solver=cvxpy.CLARABEL, max_step_fraction=0.9, **goals
        )
    return weights.value
