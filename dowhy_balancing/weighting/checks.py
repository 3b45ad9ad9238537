"""Decides whether weights are acceptable, from the balance that they achieve."""

from dataclasses import dataclass, replace

import numpy as np

from .._types import Array
from ..data import TreatedSample
from ..estimands import Estimand
from ..features.custom import Tabulated
from ..features.doses import Crossed, CrossedExpansion, Dose
from ..features.means import Identity
from ..methods import Recipe, resolve_method
from ..solver.concentration import effective_size
from .arms import weigh
from .kinds import Weights
from .weighting import MAX_SMD, Weighting, target_gaps

#: The default refuses an arm whose effective size is below this, and below a quarter of its rows.
MIN_EFFECTIVE_SIZE = 4.0


@dataclass(frozen=True)
class Fault:
    """Why weights were refused: one of the fields is set."""

    unsolved: list[Weights] | None = None
    #: For each column of the covariates, its SMD where that is too large, and zero elsewhere.
    unbalanced: Array | None = None
    collapsed: list[Weights] | None = None
    #: The arms that have no rows in much of the target.
    lacking: list[int | None] | None = None


def find_fault(weighting: Weighting) -> Fault | None:
    if unsolved := weighting.unsolved:
        return Fault(unsolved=unsolved)
    guard, sample = weighting.recipe.guard, weighting.sample
    if guard is None:
        return None

    if not weighting.arms[0].is_normalised:
        return (
            Fault(collapsed=weighting.arms)
            if effective_size(np.abs(weighting.weights)) < MIN_EFFECTIVE_SIZE
            else None
        )

    gaps = np.abs(weighting.gaps())
    elsewhere = weighting.arms[0].population.arm_shares is None or sample.responded is not None
    if weighting.compares and elsewhere and not weighting.joint:
        # Arms can agree with each other and still miss a target that lies elsewhere.
        gaps = np.max([gaps, *(np.abs(target_gaps(sample, arm, None)) for arm in weighting.arms)], axis=0)
    gaps[gaps <= MAX_SMD] = 0.0
    if gaps.any():
        gaps[~_watched(weighting)] = 0.0
    if guard == "balance" and (
        collapsed := [
            arm for arm in weighting.reweighted if arm.coefficient and _has_collapsed(weighting, arm)
        ]
    ):
        return Fault(collapsed=collapsed)
    if gaps.any() and (
        guard == "balance"
        or not weighting.by_arm
        or plainest(sample, weighting.estimand, weighting.recipe, MAX_SMD).unsolved
    ):
        return Fault(unbalanced=gaps)
    return None


def plainest(sample: TreatedSample, estimand: Estimand, recipe: Recipe, tolerance: float) -> Weighting:
    """The weights of least variance that keep the means within `tolerance`, under `recipe`'s check."""
    stable = resolve_method("stable", tolerance=tolerance, max_weight=recipe.max_weight)
    return weigh(sample, estimand, replace(stable, guard=recipe.guard))


def _watched(weighting: Weighting) -> Array:
    """The columns that the guard applies to: those that features are built on, with no tolerance or scale."""
    basis, sources = weighting.basis, weighting.sample.covariates.sources
    watched = np.zeros(len(sources), dtype=bool)
    for part in basis.parts:
        block = part.block.inner if isinstance(part.block, Crossed) else part.block
        expansion = part.expansion.inner if isinstance(part.expansion, CrossedExpansion) else part.expansion
        if isinstance(expansion, Tabulated):
            # A user's own features need not include the covariates, so they must be out of balance too.
            gaps = np.max([np.abs(arm.design.sums(arm.values)) for arm in weighting.reweighted], axis=0)
            for (_, used), gap in zip(basis.labels[part.span], gaps[part.span], strict=True):
                if gap > MAX_SMD / len(weighting.reweighted):
                    watched[basis.reference.named(used or block.columns)] = True
        elif not isinstance(block, Dose):
            watched[basis.reference.named(block.columns)] = True
    for part in reversed(weighting.basis.parts):
        if isinstance(part.expansion, Identity):
            watched[part.expansion.columns] = part.block.tolerance is None and part.block.scale == 1
    return watched


def _has_collapsed(weighting: Weighting, arm: Weights) -> bool:
    before = effective_size(weighting.sample.weights[arm.rows])
    return effective_size(arm.values) < min(MIN_EFFECTIVE_SIZE, before / 4)
