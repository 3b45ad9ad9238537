"""The whole trade-off between balance and precision, as a table."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from .._types import Array
from ..data import TreatedSample
from ..estimands import Estimand
from ..methods import Recipe
from ..progress import progress
from ..solver.concentration import effective_size
from .arms import weigh
from .checks import Fault
from .failure import explain
from .plan import Plan
from .tuning import grid, solutions


def trace_path(
    sample: TreatedSample, estimand: Estimand, recipe: Recipe, wanted: Sequence[float] | Array | int
) -> pd.DataFrame:
    """`wanted` is the values of the recipe's "auto" setting, or how many of them to take."""
    terms = estimand.terms(sample)
    if terms is None or not estimand.compares:
        raise ValueError(f"A path compares two arms, which the {estimand.name} of this treatment does not.")
    plan = Plan(sample, estimand, recipe, [term for term in terms if term.coefficient])
    values = (
        grid(plan, int(wanted))
        if isinstance(wanted, int | np.integer)
        else -np.sort(-np.asarray(wanted, dtype=float))
    )
    if not (len(values) and np.isfinite(values).all() and values[-1] >= 0):
        raise ValueError(f"A path needs at least one {plan.recipe.to_tune}, each finite and zero or more.")
    on_their_own = not (plan.coupling or plan.recipe.method.transport or len(sample.gaps))
    table = _table(plan, values, (_warm_started if on_their_own else _one_by_one)(plan, values))
    if table.empty:
        loosest = weigh(plan.sample, plan.estimand, plan.with_value(values[0]))
        raise explain(loosest, Fault(unsolved=loosest.unsolved))
    return table


def _one_by_one(plan: Plan, values: Array) -> Iterator[dict[int, Array]]:
    for value in values:
        weighting = weigh(plan.sample, plan.estimand, plan.with_value(value))
        if weighting.unsolved:
            return
        yield {arm.arm or 0: arm.values for arm in weighting.reweighted}


def _warm_started(plan: Plan, values: Array) -> Iterator[dict[int, Array]]:
    """The weights of each reweighted arm at each value."""
    arms = [term.arm for term in plan.moving]
    bases = [plan.sample.base(plan.sample.treatment.arms[arm]) for arm in arms]
    for found in zip(*(solutions(plan, term, values) for term in plan.moving), strict=False):
        yield {arm: base * each.weights for arm, base, each in zip(arms, bases, found, strict=True)}


def _table(plan: Plan, values: Array, along: Iterator[dict[int, Array]]) -> pd.DataFrame:
    """Imbalance and effective sizes, for as many of `values` as `along` has weights for."""
    sample, treatment = plan.sample, plan.sample.treatment
    table: dict[str, list[float]] = {
        name: [] for name in ("max_smd", "rms_smd", "ess_treated", "ess_control")
    }
    along = iter(progress(along, "Path", len(values)))
    while batch := list(islice(along, 20)):
        gaps = np.zeros((len(batch), sample.covariates.width))
        for name, arm, sign in (
            ("ess_treated", treatment.treated, 1),
            ("ess_control", treatment.control, -1),
        ):
            rows = treatment.arms[arm]
            if arm in batch[0]:
                shares = np.array([each[arm] / each[arm].sum() for each in batch])
                gaps += sign * sample.gaps.means(sample.covariates.sums(rows, shares))
                table[name] += map(effective_size, shares)
            else:
                gaps += sign * sample.gaps.means(sample.moments.mean[arm])
                table[name] += [effective_size(sample.weights[rows])] * len(batch)
        gaps = np.nan_to_num(np.abs(gaps)) / sample.unit(plan.focal)
        table["max_smd"].extend(gaps.max(axis=1, initial=0.0))
        table["rms_smd"].extend(np.sqrt((gaps**2).sum(axis=1) / max(gaps.shape[1], 1)))
    return pd.DataFrame({str(plan.recipe.to_tune): values[: len(table["max_smd"])], **table})
