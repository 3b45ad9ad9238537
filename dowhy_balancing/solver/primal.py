"""The primal problem, stated in cvxpy."""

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
    constraints = [cvxpy.abs(imbalance - cvxpy.multiply(np.sqrt(penalty.ridge), excess)) <= penalty.tolerance]
    lower, upper = problem.dispersion.bounds
    if np.isfinite(lower):
        constraints.append(weights >= lower)
    if np.isfinite(upper):
        constraints.append(weights <= upper)

    cvxpy.Problem(cvxpy.Minimize(cost), constraints).solve(
        solver=cvxpy.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11
    )
    return weights.value
