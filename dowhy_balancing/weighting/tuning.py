"""Chooses the trade-off between balance and precision (section 7.3)."""

from collections.abc import Iterator

import numpy as np

from .._types import Array
from ..data import TreatedSample
from ..estimands import ArmMean
from ..features import Means
from ..features.basis import Basis
from ..features.design import CentredDesign
from ..features.reference import Reference
from ..solver import Solution, solve_path
from ..solver.ridge import fit_ridge
from .plan import Plan

_FOLDS = 5
#: A path is read to a few digits, so it is solved less finely than a fit.
_PRECISION = 1e-6


def grid(plan: Plan, steps: int) -> Array:
    """Values of the "auto" setting, falling evenly in logarithm from where the weights start to move."""
    if plan.recipe.to_tune == "penalty":
        return np.geomspace(10.0 * plan.shape.rows, 0.01, steps)
    varying = plan.limits_at(2.0).tolerance > plan.basis.limits.tolerance
    top = 1e-3
    for term in plan.moving:
        problem = plan.problem(term, plan.basis.limits)
        gaps = problem.design.sums(problem.base)
        top = max(top, (np.abs(gaps[varying]) / problem.penalty.tolerance[varying]).max(initial=0.0))
        for norm in problem.penalty.norms:
            top = max(top, np.linalg.norm(gaps[norm.columns], norm.order) / (norm.tolerance or np.inf))
    return np.geomspace(top, top / 100, steps)


def solutions(plan: Plan, term: ArmMean, values: Array, rows: Array | None = None) -> Iterator[Solution]:
    """One arm's solution at each value, for as long as there is one."""
    problem = plan.problem(term, plan.basis.limits, rows)
    penalties = [plan.penalty(plan.limits_at(value), problem.base) for value in values]
    return (each for each in solve_path(problem, penalties, precision=_PRECISION) if each.solved)


def tuned_value(plan: Plan) -> float:
    """The value whose weights balance best when each row's weight comes from a fit that did not see it."""
    values = grid(plan, 25)
    order = np.inf if plan.recipe.to_tune == "tolerance" else 2
    position = np.argsort(plan.basis.reference.order)
    loss = np.zeros(len(values))
    for term in plan.moving:
        design = plan.design(term)
        folds = np.argsort(np.argsort(position[design.rows])) % _FOLDS
        shares = np.full((len(values), len(folds)), np.nan)
        for fold in np.unique(folds):
            held = folds == fold
            if not (found := list(solutions(plan, term, values, design.rows[~held]))):
                continue
            indices = design.predict(
                np.array([each.theta for each in found]).T, design.covariates, design.rows[held]
            )
            with np.errstate(over="ignore"):
                weights = plan.link(term).evaluate(indices.T.ravel())[1].reshape(len(found), -1)
            # An exponential link explodes on a held-out row that lies beyond those it was fitted on.
            shares[: len(found), held] = np.minimum(weights, [[each.weights.max()] for each in found])
        shares *= plan.sample.base(design.rows)
        gaps = design.sums(np.nan_to_num(shares / shares.sum(axis=1, keepdims=True)))[:, 1:]
        loss += np.where(
            np.isnan(shares).any(axis=1), np.inf, np.linalg.norm(gaps, order, axis=1) if gaps.size else 0
        )
    return float(values[loss.argmin()])


def residual_ratio(sample: TreatedSample, y: Array) -> float:
    """The residual variance of a linear outcome model, over the squared length of its slopes."""
    basis = Basis([Means(penalty=1.0)], Reference(sample), None)
    noise = signal = 0.0
    for share, rows, mean in zip(
        sample.moments.share, sample.treatment.arms, sample.moments.mean, strict=True
    ):
        design = CentredDesign(basis, sample.covariates, rows, np.r_[1.0, mean])
        columns = np.arange(basis.width)
        fit = fit_ridge(design.take(columns), y[rows], sample.weights[rows], [columns[1:]])
        noise += share * fit.noise
        signal += share * (
            fit.coefficients[1:] @ fit.coefficients[1:] + fit.noise * fit.inverse.diagonal()[1:].sum()
        )
    return float(noise / signal) if signal > 0 else 1.0
