"""Explains refused weights: which covariates are at fault, and what would work instead."""

import math
from collections.abc import Hashable

import numpy as np

from .._types import Array
from ..data.columns import Categorical
from ..errors import BalanceError, listing
from ..estimands.average import NAMED
from ..features.basis import Basis
from ..methods import resolve_method
from ..solver.concentration import effective_size
from .arms import weigh
from .checks import Fault
from .closest import closest_balance, closest_on_correlations, closest_on_means, design_of
from .fallback import works
from .outliers import find_outliers
from .overlap import fixed_flags
from .weighting import MAX_SMD, Weighting


def explain(weighting: Weighting, fault: Fault) -> BalanceError:
    sample = weighting.sample
    if not weighting.by_arm:
        return _explain_pooled(weighting, fault)
    if fault.lacking:
        return _explain_lack(weighting, fault.lacking)
    has_limits = (~weighting.basis.limits.for_solver(1.0, 1.0).soft & (weighting.basis.factor != 0))[1:].any()
    closest = (
        closest_balance(weighting, weighting.basis)
        if fault.unsolved and has_limits
        else closest_on_means(weighting)
    )
    names = [name for name, _ in closest.basis.labels]
    blame = closest.shortfall
    if fault.unsolved and not has_limits:
        cause = f"no weights bring the covariates within {MAX_SMD} SMD on more than a handful of rows"
    elif fault.unsolved:
        arms = " and ".join(sample.describe(arm.arm) for arm in fault.unsolved)
        cause = f"no weights on the {arms} rows balance the covariates as asked"
    elif fault.unbalanced is not None:
        blame = np.r_[0.0, fault.unbalanced]
        cause = f"the best weights leave covariates more than {MAX_SMD} SMD out of balance"
    else:
        assert fault.collapsed
        arm = min(fault.collapsed, key=lambda each: effective_size(each.values))
        cause = (
            f"balance puts nearly all the weight on a few of the {len(arm.rows):,} "
            f"{sample.describe(arm.arm)} rows (effective size "
            f"{effective_size(arm.values):.1f})"
        )
    if blame.max(initial=0.0) > 1e-7:
        worst = _worst_first(blame, 1e-7)
        at_fault = listing(f"{names[j]} (SMD {blame[j]:.2g})" for j in worst)
    else:
        # Balance is possible, if only just. The covariates that start furthest out are the cause.
        blame = _starting_gaps(weighting, closest.basis)
        worst = _worst_first(blame, blame.max(initial=0.0) / 2)
        at_fault = listing(f"{names[j]} (SMD {blame[j]:.2g} before weighting)" for j in worst)

    sources = [source for j in worst for source in closest.basis.labels[j][1]]
    outliers = find_outliers(
        sample, [j for j, each in enumerate(sample.covariates.sources) if each in sources]
    )
    sources += [each.covariate for each in outliers]
    tolerance = _rounded_up(closest.tolerance)
    lines = [
        f"The {weighting.estimand.name} cannot be estimated from these data: {cause}.",
        f"At fault: {at_fault}.",
        *map(str, outliers),
        *_one_sided_columns(weighting, {names[j] for j in worst}),
        _other_targets(weighting) + sample.treatment.count_hint,
        *_extrapolation(weighting),
    ]
    # The default would refuse such weights for their few rows.
    how = ', with method="stable"' * (weighting.recipe.guard == "balance")
    if not closest.exact:
        lines.append(f"A tolerance of {tolerance:g} can be met{how}.")
    elif closest.tolerance > 1e-7:
        lines.append(f"The smallest tolerance that any weights meet is {tolerance:g}{how}.")
    elif fault.unsolved and has_limits:
        lines.append("The target lies on the very edge of what weights can reach: allow a small tolerance.")
    return BalanceError("\n".join(lines), list(dict.fromkeys(sources)), tolerance)


def describe_lack(weighting: Weighting, arm: int | None) -> str:
    lack, sample = weighting.lacks[arm], weighting.sample
    rows = f"{sample.describe(arm)} rows" + " with an outcome" * (sample.responded is not None)
    rules = listing(f"{each.text} ({each.share:.1%})" for each in lack.regions)
    return f"{lack.share:.1%} of the target has no {rows}, or almost none: {rules}"


def _explain_lack(weighting: Weighting, arms: list[int | None]) -> BalanceError:
    lines = [
        f"The {weighting.estimand.name} cannot be estimated from these data: the arms do not overlap.",
        *(f"{describe_lack(weighting, arm)}." for arm in arms),
        "Leave out the rows that meet such a rule, to estimate the effect among the others.",
    ]
    if weighting.compares:
        lines.append(_other_targets(weighting))
    lines.append(
        'A named method, such as method="entropy", still gives weights. They extrapolate to those rows.'
    )
    names = (name for arm in arms for region in weighting.lacks[arm].regions for name in region.covariates)
    return BalanceError("\n".join(lines), list(dict.fromkeys(names)))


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
        *map(str, find_outliers(weighting.sample, worst.tolist())),
    ]
    if weighting.compares:
        lines.append(
            "AverageDerivative() or a small DoseShift() needs less overlap, and may work as the target."
        )
        if fault.unsolved:
            tolerance = _rounded_up(closest_on_correlations(weighting))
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


def _one_sided_columns(weighting: Weighting, names: set[Hashable]) -> list[str]:
    """Sentences on the levels, flags and gaps at fault that some arm never has."""
    sample, lines = weighting.sample, []
    covariates = sample.covariates
    kinds = {column.name: column for column in covariates.columns}
    for arm in weighting.reweighted:
        rows = f"the {sample.describe(arm.arm)} rows" + " that have an outcome" * (
            sample.responded is not None
        )
        is_fixed, shares = fixed_flags(sample, arm)
        levels = []
        for j in np.flatnonzero(is_fixed).tolist():
            name, source = covariates.names[j], covariates.sources[j]
            if name not in names:
                continue
            if j - 1 in sample.gaps.columns:
                count = round(float(covariates.column(j).sum()))
                lines.append(
                    f"{source} is missing in {count:,} of {len(sample):,} rows, but in "
                    f"{'all' if shares[j] > 0.5 else 'none'} of {rows}. Fill in those values, or drop "
                    "their rows."
                )
            elif isinstance(kinds[source], Categorical):
                levels.append(name)
            else:
                value = shares[j] + covariates.origin[j]
                lines.append(
                    f"There is no overlap on {name}: it is {value:g} in all {rows}. "
                    "Keep only the rows where it is."
                )
        if levels:
            lines.append(
                f"There is no overlap on {listing(levels)}: it never varies among {rows}. Merge that level "
                "with another, or drop its rows."
            )
    return list(dict.fromkeys(lines))


def _extrapolation(weighting: Weighting) -> list[str]:
    """Names least squares, if that gives weights where these failed."""
    recipe, has_own_overlap = weighting.recipe, weighting.estimand.is_overlap
    if has_own_overlap or recipe.dispersion == "quadratic":
        return []
    if weigh(weighting.sample, weighting.estimand, resolve_method("regression")).unsolved:
        return []
    return [
        'method="regression" gives an answer, but it extrapolates: some weights are negative, and it is '
        "right only if the outcome is linear in the covariates where the arms do not overlap."
    ]


def _other_targets(weighting: Weighting) -> str:
    if not weighting.compares:
        return "Restrict the data, or the target, to where the arms overlap."
    working = [
        (name, estimand)
        for name, estimand in NAMED.items()
        if estimand != weighting.estimand
        and not estimand.is_overlap
        and not (
            name == "ate" and weighting.recipe.method.coupling and len(weighting.sample.treatment.arms) > 2
        )
        and works(weighting.sample, estimand, weighting.recipe)
    ]
    if not working:
        return "No other target can be estimated this way. Restrict the data to where the arms overlap."
    return " ".join(
        f'The {estimand.name} can be estimated: use target="{name}" (target_units="{name}" in DoWhy).'
        for name, estimand in working
    )
