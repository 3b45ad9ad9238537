"""The fitted Riesz representer as a function, on rows that it was not fitted on."""

from dataclasses import replace

import numpy as np

from .._types import Array
from ..data import Covariates
from ..inference.arm import WeightedArm
from ..solver import Capped
from .weighting import Weighting


def can_predict(weighting: Weighting) -> bool:
    return all(arm.dual for arm in weighting.reweighted) and weighting.sample.base_weights is None


def check_can_predict(weighting: Weighting) -> None:
    if not can_predict(weighting):
        raise ValueError(
            f"method={weighting.recipe.name!r} for the {weighting.estimand.name}, and any fit with base "
            "weights, gives weights only for its own rows, and none for new or held-out ones."
        )


def predict_representer(weighting: Weighting, covariates: Covariates, treatment: Array) -> tuple[Array, int]:
    """α at each row, and how many rows were capped. `treatment` holds doses or the codes of arms.

    An exponential link explodes beyond the rows that it was fitted on, so no row gets more than the
    largest weight in the fit.
    """
    sample = weighting.sample
    check_can_predict(weighting)
    covariates = replace(covariates, doses=treatment)
    values, capped = np.zeros(len(covariates)), 0
    for arm in (arm for arm in weighting.arms if arm.coefficient):
        rows = np.arange(len(values)) if arm.arm is None else np.flatnonzero(treatment == arm.arm)
        weights, count = arm_weights(arm, covariates, rows)
        values[rows] = arm.coefficient * weights * sample.weights.sum() / sample.weights[arm.rows].sum()
        capped += count
    if weighting.is_slope:
        values *= weighting.slope_factors_at(treatment)
    return values, capped


def arm_weights(arm: WeightedArm, covariates: Covariates, rows: Array) -> tuple[Array, int]:
    """The weights, on the scale where they average one, that these rows would have in the arm."""
    if arm.design is None or arm.dual is None:
        return np.ones(len(rows)), 0
    solution, dispersion = arm.dual.solution, arm.dual.problem.dispersion
    link = dispersion.inner if isinstance(dispersion, Capped) else dispersion
    with np.errstate(over="ignore"):
        weights = link.evaluate(arm.design.predict(solution.theta, covariates, rows))[1]
    if link.bounds[0] < 0 and link is dispersion:
        return weights, 0  # A linear link does not explode.
    largest = solution.weights.max()
    return np.minimum(weights, largest), int(np.count_nonzero(weights > largest * (1 + 1e-9)))
