"""From a sample to checked weights, or to an error that explains itself."""

import warnings
from dataclasses import replace

from ..data import Sample
from ..errors import BalanceWarning
from ..estimands import Estimand
from ..methods import Recipe
from .arms import weigh
from .failure import explain
from .fallback import checked
from .weighting import Weighting

#: A refit is one random draw, so it can do with less precision where no balance has been promised.
_REFIT_PRECISION = 1e-5


def fit_weights(
    sample: Sample, estimand: Estimand, recipe: Recipe, settle: bool = False, earlier: Weighting | None = None
) -> Weighting:
    """With `settle`, data that cannot be balanced give their closest balance and a warning.

    `earlier` is the fit that a refuter is repeating on this sample.
    """
    if earlier is not None:
        recipe = replace(recipe, method=replace(recipe.method, precision=_REFIT_PRECISION))
    weighting, fault = checked(sample, estimand, recipe, earlier)
    if fault is None:
        return weighting
    if not settle:
        raise explain(weighting, fault)
    message = "A resample or a fold could not be balanced, and uses its closest balance."
    warnings.warn(message, BalanceWarning, stacklevel=2)
    return weigh(sample, estimand, weighting.recipe, closest=True) if fault.unsolved else weighting
