"""The default's way out where its own weights fail its check, but other weights would pass."""

from collections.abc import Mapping
from dataclasses import replace

from ..data import TreatedSample
from ..estimands import Estimand
from ..methods import Recipe
from .arms import weigh
from .checks import Fault, find_fault, plainest
from .outliers import find_outliers
from .weighting import MAX_SMD, Weighting

#: Just inside the check, so that rounding cannot fail it.
_LIMIT = 0.999 * MAX_SMD
#: Factors on the penalties, tried in turn, with the dispersion for each. The last gives the weights of
#: least variance under the limit, which pass if any do.
_STEPS = ((1.0, "entropy"), (30.0, "entropy"), (1000.0, "entropy"), (1e9, "nonnegative"))


def checked(
    sample: TreatedSample, estimand: Estimand, recipe: Recipe, earlier: Weighting | None = None
) -> tuple[Weighting, Fault | None]:
    """The weights, and what is wrong with them if anything is. A refit is not searched for overlap again."""
    weighting, fault = _balanced(sample, estimand, recipe, earlier)
    if fault is not None or earlier is not None or recipe.guard != "balance" or recipe.features is not None:
        return weighting, fault
    return weighting, Fault(lacking=weighting.lacking) if weighting.lacking else None


def works(sample: TreatedSample, estimand: Estimand, recipe: Recipe) -> bool:
    """Whether `checked` would find no fault. For the default, its last resort settles that."""
    if not can_fall_back(sample, estimand, recipe):
        return checked(sample, estimand, recipe)[1] is None
    weighting = plainest(sample, estimand, recipe, _LIMIT)
    return find_fault(weighting) is None and not weighting.lacking


def _balanced(
    sample: TreatedSample, estimand: Estimand, recipe: Recipe, earlier: Weighting | None
) -> tuple[Weighting, Fault | None]:
    guarded = recipe.guard == "balance" and recipe.features is None and not estimand.is_overlap
    weighting = weigh(sample, estimand, replace(recipe, hasty=guarded), earlier=earlier)
    weighting = replace(weighting, recipe=replace(weighting.recipe, hasty=False))
    if (fault := find_fault(weighting)) is None or not guarded:
        return weighting, fault
    # A stalled solver can run for minutes, so first see whether there is anything to find.
    is_possible = not weighting.arms[0].is_normalised or is_feasible(sample, estimand, recipe)
    if fault.unsolved and is_possible:
        weighting = weigh(sample, estimand, recipe)
        fault = find_fault(weighting)
    if fault is None or not (is_possible and can_fall_back(sample, estimand, recipe)):
        return weighting, fault
    for factor, dispersion in _STEPS:
        looser = replace(recipe, fallback=(_LIMIT, factor), dispersion=dispersion)
        found = weigh(sample, estimand, replace(looser, hasty=dispersion == "entropy"))
        if find_fault(found) is None:
            return replace(found, recipe=looser), None
    return weighting, fault


def can_fall_back(sample: TreatedSample, estimand: Estimand, recipe: Recipe) -> bool:
    """Not where a small SMD could be had without balance: an outlier inflates its covariate's SD, and
    weights can shrink the spread of a dose."""
    by_arm = not estimand.is_overlap and estimand.terms(sample) is not None
    return recipe.is_default and by_arm and not find_outliers(sample)


def is_feasible(sample: TreatedSample, estimand: Estimand, recipe: Recipe) -> bool:
    """Whether any weights pass the default's check. It takes only the means, and so is quick."""
    asked = recipe.tolerance.values() if isinstance(recipe.tolerance, Mapping) else [recipe.tolerance or 0.0]
    if recipe.to_tune or max(asked, default=0.0) > MAX_SMD or recipe.dispersion == "quadratic":
        return True
    return find_fault(plainest(sample, estimand, recipe, _LIMIT)) is None
