"""Effects by subgroup, with the covariates balanced within each."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from .._types import Array
from ..errors import DataError, listing
from ..inference.effect import Effect
from ..inference.effects import Effects
from ..progress import progress
from .estimate import Analysis
from .fallback import checked
from .missing import answered
from .quantiles import estimate_for
from .report import title
from .result import effect_of
from .weighting import Weighting


def subgroup_effects(
    weighting: Weighting, y: Array, analysis: Analysis, names: list[Hashable], groups: dict[Hashable, Array]
) -> Effects:
    """A subgroup that cannot be estimated is marked with the reason, and the rest go on."""
    if not weighting.arms[0].population.internal or weighting.arms[0].population.tilt is not None:
        raise ValueError("Effects by subgroup are for the sample's own rows, not for a TargetPopulation.")
    results: dict[Hashable, Effect | str] = {}
    for label, rows in progress(groups.items(), "Subgroups"):
        found = weigh_subgroup(weighting, rows)
        clusters = None if analysis.clusters is None else analysis.clusters[rows]
        try:
            results[label] = (
                found
                if isinstance(found, str)
                else effect_of(estimate_for(*answered(found, y[rows]), replace(analysis, clusters=clusters)))
            )
        except DataError as error:
            results[label] = str(error)
    return Effects(f"{title(weighting, analysis.cross_fitting is not None)}, by subgroup", names, results)


def weigh_subgroup(weighting: Weighting, rows: Array) -> Weighting | str:
    """The subgroup's own weights, or the reason why it has none."""
    try:
        found, fault = checked(weighting.sample.take(rows), weighting.estimand, weighting.recipe.as_asked)
    except DataError as error:
        return str(error)
    if fault is None:
        return found
    if fault.collapsed:
        return "Cannot be balanced: the weight falls on a handful of rows."
    gaps = np.abs(found.gaps(weighted=False)) if fault.unbalanced is None else fault.unbalanced
    worst = [found.sample.covariates.names[j] for j in np.argsort(-gaps)[:3] if gaps[j] > gaps.max() / 2]
    return f"Cannot be balanced on {listing(worst)}."
