"""Effects by subgroup, with the covariates balanced within each."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._types import Array
from ..data.groups import read_groups
from ..diagnostics.result import effect_of, heading_of
from ..errors import DataError, listing
from ..estimation.estimate import Estimate
from ..estimation.response import Response
from ..inference.effect import Effect
from ..inference.effects import Effects
from ..progress import progress
from ..weighting.failure import describe_lack
from ..weighting.fallback import checked
from ..weighting.weighting import Weighting


def subgroup_effects(
    weighting: Weighting, response: Response, overall: Estimate, by: Any, bins: int
) -> Effects:
    """`weighting` and `response` are those that `overall` was made from. A subgroup with no estimate gets the
    reason."""
    if weighting.arms[0].population.outside is not None or weighting.arms[0].population.tilt is not None:
        raise ValueError("Effects by subgroup are for the sample's own rows, not for a TargetPopulation.")
    names, groups = read_groups(weighting.in_memory("An effect by subgroup").sample, by, bins)
    results: dict[Hashable, Effect | str] = {}
    for label, rows in progress(groups.items(), "Subgroups"):
        try:
            found = _weigh_subgroup(weighting, rows)
            results[label] = (
                found
                if isinstance(found, str)
                else effect_of(response.take(rows).estimate(found, overall.options.take(rows)))
            )
        except DataError as error:
            results[label] = str(error)
    return Effects(f"{heading_of(overall)}, by subgroup", names, results)


def _weigh_subgroup(weighting: Weighting, rows: Array) -> Weighting | str:
    sample = weighting.sample.take(rows)
    for arm in weighting.used:
        if len(sample.respondents(arm.arm)) < 2:
            return f"Fewer than two of the {sample.describe(arm.arm)} rows have an outcome."
    found, fault = checked(sample, weighting.estimand, weighting.recipe.as_asked)
    if fault is None:
        return found
    if fault.lacking:
        return f"No overlap: {describe_lack(found, fault.lacking[0])}."
    if fault.collapsed:
        return "Cannot be balanced: the weight falls on a handful of rows."
    gaps = np.abs(found.gaps(weighted=False)) if fault.unbalanced is None else fault.unbalanced
    worst = [sample.covariates.names[j] for j in np.argsort(-gaps)[:3] if gaps[j] > gaps.max() / 2]
    return f"Cannot be balanced on {listing(worst)}."
