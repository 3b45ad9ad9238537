"""Explains refused weights: which covariates are at fault, and what would work instead."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..data import Sample
from ..errors import BalanceError, listing
from ..estimands.average import NAMED
from ..features import Means
from ..features.basis import Basis, CentredDesign
from ..inference.arm import WeightedArm
from ..inference.concentration import effective_size
from ..solver.feasibility import shortfalls, smallest_bound
from .arms import Weighting, weigh
from .checks import MAX_SMD, Fault, find_fault


@dataclass(frozen=True)
class Reach:
    """How near the arms can come to their target, on the features of `basis`."""

    basis: Basis
    #: The least tolerance that every feature can meet at once.
    tolerance: float
    #: How far out each feature is left by the weights that leave the least in total.
    shortfall: Array


def explain(weighting: Weighting, fault: Fault) -> BalanceError:
    sample = weighting.sample
    reach = _reach(weighting, on_means=not fault.unsolved)
    names = [name for name, _ in reach.basis.labels]
    blame = reach.shortfall
    if fault.unsolved:
        arms = " and ".join(sample.treatment.describe(arm.arm) for arm in fault.unsolved)
        cause = f"no weights on the {arms} rows balance the covariates as asked"
    elif fault.unbalanced is not None:
        blame = np.r_[0.0, fault.unbalanced]
        cause = f"the best weights leave covariates more than {MAX_SMD} SMD out of balance"
    else:
        assert fault.collapsed
        arm = min(fault.collapsed, key=lambda each: effective_size(each.shares))
        cause = (
            f"balance puts nearly all the weight on a few of the {len(arm.rows):,} "
            f"{sample.treatment.describe(arm.arm)} rows (effective size {effective_size(arm.shares):.1f})"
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
    if reach.tolerance > 1e-7:
        lines.append(f"The smallest tolerance that any weights meet is {tolerance:g}.")
    elif fault.unsolved:
        lines.append("The target lies on the very edge of what weights can reach: allow a small tolerance.")
    sources = [source for j in worst for source in reach.basis.labels[j][1]]
    return BalanceError("\n".join(lines), list(dict.fromkeys(sources)), tolerance)


def _reach(weighting: Weighting, on_means: bool) -> Reach:
    """Solve the linear programs, on the means or else on the features that had hard constraints."""
    arms, basis = weighting.reweighted, weighting.basis
    if on_means:
        basis = Basis([Means()], basis.reference, weighting.focal)
    columns = np.flatnonzero(basis.penalty == 0)
    bound, shortfall = 0.0, np.zeros(basis.width)
    for arm, dual in arms if len(columns) > 1 else []:
        gaps = _design(weighting.sample, basis, arm).take(columns)[:, 1:]
        lower, upper = (dual.problem.base * each for each in dual.problem.dispersion.bounds)
        allowed = basis.tolerance[columns[1:]] / len(arms)
        bound = max(bound, smallest_bound(gaps, lower, upper, arm.shares))
        excess = shortfalls(gaps, allowed, lower, upper, arm.shares)
        shortfall[columns[1:]] += np.where(excess > 1e-7, excess + allowed, 0.0)
    return Reach(basis, bound * len(arms), shortfall)


def _design(sample: Sample, basis: Basis, arm: WeightedArm) -> CentredDesign:
    return CentredDesign(basis, sample.covariates, arm.rows, basis.means(arm.population))


def _starting_gaps(weighting: Weighting, basis: Basis) -> Array:
    gaps = np.zeros(basis.width)
    for arm, dual in weighting.reweighted:
        gaps += np.abs(_design(weighting.sample, basis, arm).sums(dual.problem.base))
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
    working = [
        (name, estimand)
        for name, estimand in NAMED.items()
        if estimand != weighting.estimand
        and find_fault(weigh(weighting.sample, estimand, weighting.recipe)) is None
    ]
    if not working:
        return "No other target can be estimated this way. Restrict the data to where the arms overlap."
    return " ".join(
        f'The {estimand.name} can be estimated: use target="{name}" (target_units="{name}" in DoWhy).'
        for name, estimand in working
    )
