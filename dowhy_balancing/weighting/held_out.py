"""Cross-fitted weights: each row's weight comes from a fit that did not see it."""

from dataclasses import replace

import numpy as np

from .._types import Array
from ..errors import BalanceError
from ..inference.arm import Dual, WeightedArm
from ..solver import Capped, solve
from .predict import arm_weights, check_can_predict
from .weighting import Weighting


def cross_fitted(weighting: Weighting, folds: Array) -> tuple[Weighting, int]:
    """The weights, and how many of them were capped at the largest that their fit had given."""
    check_can_predict(weighting)
    found = [_held_out(arm, folds[arm.rows]) for arm in weighting.arms]
    return replace(weighting, arms=[arm for arm, _ in found]), sum(count for _, count in found)


def _held_out(arm: WeightedArm, folds: Array) -> tuple[WeightedArm, int]:
    if arm.design is None or arm.dual is None:
        return arm, 0
    problem, weights, capped = arm.dual.problem, np.zeros(len(folds)), 0
    for fold in np.unique(folds):
        train, dispersion = folds != fold, problem.dispersion
        if isinstance(dispersion, Capped):
            dispersion = Capped(dispersion.inner, dispersion.cap[train])
        design, base = (
            replace(arm.design, rows=arm.rows[train]),
            problem.base[train] / problem.base[train].sum(),
        )
        part = replace(problem, design=design, base=base, dispersion=dispersion)
        solution = solve(part, arm.dual.solution.theta)
        if not solution.solved:
            raise BalanceError(
                "The whole sample can be balanced, but a training fold cannot. Give a tolerance or a "
                "penalty, or do not cross-fit the weights."
            )
        fitted = replace(arm, dual=Dual(part, solution))
        weights[~train], count = arm_weights(fitted, design.covariates, arm.rows[~train])
        capped += count
    shares = problem.base * weights
    return replace(arm, shares=shares / shares.sum() if problem.normalised else shares), capped
