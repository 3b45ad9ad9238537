"""Explains refused weights: which covariates are at fault, and what would work instead."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from .._types import Array
from ..data import Sample
from ..errors import BalanceError, listing
from ..estimands.average import ATO, NAMED
from ..features.basis import Basis
from ..inference.concentration import effective_size
from .arms import weigh
from .checks import MAX_SMD, Fault, find_fault
from .reach import design_of, reach_on_means
from .reach import reach as reach_of
from .weighting import Weighting


def explain(weighting: Weighting, fault: Fault) -> BalanceError:
    sample = weighting.sample
    if weighting.arms[0].arm is None:
        return _explain_pooled(weighting, fault)
    has_limits = not weighting.basis.limits.for_solver(1.0, 1.0).soft[1:].all()
    reach = (
        reach_of(weighting, weighting.basis) if fault.unsolved and has_limits else reach_on_means(weighting)
    )
    names = [name for name, _ in reach.basis.labels]
    blame = reach.shortfall
    if fault.unsolved:
        arms = " and ".join(sample.treatment.describe(arm.arm or 0) for arm in fault.unsolved)
        cause = f"no weights on the {arms} rows balance the covariates as asked"
    elif fault.unbalanced is not None:
        blame = np.r_[0.0, fault.unbalanced]
        cause = f"the best weights leave covariates more than {MAX_SMD} SMD out of balance"
    else:
        assert fault.collapsed
        arm = min(fault.collapsed, key=lambda each: effective_size(each.shares))
        cause = (
            f"balance puts nearly all the weight on a few of the {len(arm.rows):,} "
            f"{sample.treatment.describe(arm.arm or 0)} rows (effective size "
            f"{effective_size(arm.shares):.1f})"
        )
    if blame.max(initial=0.0) > 1e-7:
        worst = _worst_first(blame, 1e-7)
        at_fault = listing(f"{names[j]} (SMD {blame[j]:.2g})" for j in worst)
    else:
        # Balance is possible, if only just. The covariates that start furthest out are the cause.
        blame = _starting_gaps(weighting, reach.basis)
        worst = _worst_first(blame, blame.max(initial=0.0) / 2)
        at_fault = listing(f"{names[j]} (SMD {blame[j]:.2g} before weighting)" for j in worst)

    tolerance = _rounded_up(reach.tolerance)
    lines = [
        f"The {weighting.estimand.name} cannot be estimated from these data: {cause}.",
        f"At fault: {at_fault}.",
        *_one_sided_levels(sample, {names[j] for j in worst}),
        _other_targets(weighting),
    ]
    if not reach.exact:
        lines.append(f"A tolerance of {tolerance:g} can be met.")
    elif reach.tolerance > 1e-7:
        lines.append(f"The smallest tolerance that any weights meet is {tolerance:g}.")
    elif fault.unsolved:
        lines.append("The target lies on the very edge of what weights can reach: allow a small tolerance.")
    sources = [source for j in worst for source in reach.basis.labels[j][1]]
    return BalanceError("\n".join(lines), list(dict.fromkeys(sources)), tolerance)


def _explain_pooled(weighting: Weighting, fault: Fault) -> BalanceError:
    """For weights over all the rows, where the trouble is covariates that all but fix the treatment."""
    covariates, tolerance = weighting.sample.covariates, np.inf
    blame = np.abs(weighting.basis.reference.contrast) / 2
    worst = _worst_first(blame, blame.max(initial=0.0) / 2)
    lines = [
        f"The {weighting.estimand.name} cannot be estimated from these data: "
        + (
            "the weight falls on a handful of rows."
            if fault.collapsed
            else "no weights balance the covariates."
        ),
        f"Most tied to the treatment: {listing(f'{covariates.names[j]} ({blame[j]:.2g})' for j in worst)}.",
    ]
    if weighting.is_slope:
        lines.append(
            "AverageDerivative() or a small DoseShift() needs less overlap, and may work as the target."
        )
        if fault.unsolved:
            tolerance = _rounded_up(float(blame.max(initial=0.0)))
            for trial in tolerance * 0.8 ** np.arange(1, 30):
                if weigh(
                    weighting.sample, weighting.estimand, replace(weighting.recipe, tolerance=trial)
                ).unsolved:
                    break
                tolerance = _rounded_up(trial)
            lines.append(f"A tolerance of {tolerance:g} on the correlations can be met.")
    return BalanceError(
        "\n".join(lines), list(dict.fromkeys(covariates.sources[j] for j in worst)), tolerance
    )


def _starting_gaps(weighting: Weighting, basis: Basis) -> Array:
    gaps = np.zeros(basis.width)
    for arm in weighting.reweighted:
        gaps += np.abs(design_of(weighting, basis, arm).sums(weighting.sample.base(arm.rows)))
    gaps[0] = 0.0
    return gaps


def _worst_first(blame: Array, threshold: float) -> Array:
    return np.argsort(-blame, kind="stable")[: np.count_nonzero(blame > threshold)]


def _rounded_up(tolerance: float) -> float:
    """Three digits, and a little inside the boundary, where entropy weights would have to be zero."""
    tolerance = max(1.001 * tolerance, 1e-6)
    digits = 2 - math.floor(math.log10(tolerance))
    return round(math.ceil(tolerance * 10**digits) / 10**digits, digits)


def _one_sided_levels(sample: Sample, names: set[Hashable]) -> list[str]:
    """Sentences on the levels at fault that some arm never has."""
    moments, lines = sample.moments, []
    for arm in range(len(moments.mean)):
        absent = moments.binary & (moments.variance[arm] == 0) & (moments.overall_variance > 0)
        levels = [name for name, flag in zip(sample.covariates.names, absent, strict=True) if flag]
        if levels := [name for name in levels if name in names]:
            lines.append(
                f"There is no overlap on {listing(levels)}: it never varies among the "
                f"{sample.treatment.describe(arm)} rows. Merge that level with another, or drop its rows."
            )
    return lines


def _other_targets(weighting: Weighting) -> str:
    if not weighting.compares_arms:
        return "Restrict the data, or the target, to where the arms overlap."
    working = [
        (name, estimand)
        for name, estimand in NAMED.items()
        if estimand != weighting.estimand
        and not isinstance(estimand, ATO)
        and not (
            name == "ate" and weighting.recipe.method.coupling and len(weighting.sample.treatment.arms) > 2
        )
        and find_fault(weigh(weighting.sample, estimand, weighting.recipe)) is None
    ]
    if not working:
        return "No other target can be estimated this way. Restrict the data to where the arms overlap."
    return " ".join(
        f'The {estimand.name} can be estimated: use target="{name}" (target_units="{name}" in DoWhy).'
        for name, estimand in working
    )
