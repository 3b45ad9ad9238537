"""Cross-fitted weights: each row's weight comes from a fit that did not see it."""

from dataclasses import replace

import numpy as np

from .._types import Array
from ..errors import BalanceError
from ..solver import solve
from .kinds import Dual, Weights
from .weighting import Weighting


def cross_fitted(weighting: Weighting, folds: Array) -> tuple[Weighting, int]:
    """The weights, and how many of them were capped at the largest that their fit had given."""
    weighting.check_can_predict()
    found = [_held_out(arm, folds[arm.rows]) for arm in weighting.arms]
    return replace(weighting, arms=[arm for arm, _ in found]), sum(count for _, count in found)


def _held_out(arm: Weights, folds: Array) -> tuple[Weights, int]:
    if arm.dual is None:
        return arm, 0
    problem, weights, capped = arm.dual.problem, np.zeros(len(folds)), 0
    for fold in np.unique(folds):
        train = folds != fold
        part = arm.dual.on(train, replace(arm.design, rows=arm.rows[train])).problem
        part = replace(part, base=part.base / part.base.sum())
        solution = solve(part, arm.dual.solution.theta)
        if not solution.solved:
            raise BalanceError(
                "The whole sample can be balanced, but a training fold cannot. Give a tolerance or a "
                "penalty, or do not cross-fit the weights."
            )
        fitted = replace(arm, dual=Dual(part, solution))
        weights[~train], count = fitted.predict(arm.design.covariates, arm.rows[~train])
        capped += count
    shares = problem.base * weights
    return replace(arm, values=shares / shares.sum() if problem.normalised else shares), capped
