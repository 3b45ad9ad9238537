"""Reweights each arm to its target population."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._types import Array
from ..data import Sample
from ..estimands import ArmMean, Estimand
from ..features.basis import Basis, CentredDesign
from ..features.reference import Reference
from ..inference.arm import Dual, WeightedArm
from ..methods import DISPERSIONS, Recipe
from ..solver import Penalty, Problem, solve

#: The σ² that stands in for hard constraints when only the closest balance is wanted.
_CLOSEST_PENALTY = 0.03


@dataclass(frozen=True)
class Weighting:
    """The weights for one estimand on one sample, not yet checked."""

    sample: Sample
    estimand: Estimand
    recipe: Recipe
    arms: list[WeightedArm]

    @property
    def focal(self) -> int | None:
        return self.estimand.focal(self.sample)

    @property
    def reweighted(self) -> list[tuple[WeightedArm, Dual]]:
        return [(arm, arm.dual) for arm in self.arms if arm.dual is not None]

    @property
    def basis(self) -> Basis:
        return self.reweighted[0][1].design.basis

    @cached_property
    def weights(self) -> Array:
        """One for each row of the sample, averaging one within each arm."""
        weights = np.zeros(len(self.sample))
        for arm in self.arms:
            weights[arm.rows] = arm.shares * len(arm.rows)
        return weights


def weigh(sample: Sample, estimand: Estimand, recipe: Recipe, closest: bool = False) -> Weighting:
    """Solve for every arm. With `closest`, constraints become stiff penalties, which can always be met."""
    terms, focal = estimand.terms(sample), estimand.focal(sample)
    basis = Basis(recipe.blocks, Reference(sample), focal)
    centre = basis.means(terms[0].population)
    # The table shows the difference between the arms, so where both move each gets half the tolerance.
    tolerance = basis.tolerance if focal is not None else basis.tolerance / 2
    penalty = basis.penalty
    if closest:
        penalty = np.maximum(penalty, _CLOSEST_PENALTY * (np.arange(basis.width) > 0))

    arms = []
    for term in terms:
        rows = sample.treatment.arms[term.arm]
        base = sample.weights[rows]
        base /= base.sum()
        arm = WeightedArm(term.arm, term.coefficient, term.population, rows, base)
        if term.arm != focal:
            design = CentredDesign(basis, sample.covariates, rows, centre)
            target = np.zeros(basis.width)
            target[0] = 1.0
            dispersion = DISPERSIONS[recipe.dispersion](0.0 if closest else _own_share(term))
            problem = Problem(design, base, target, dispersion, Penalty(tolerance, penalty * (base @ base)))
            solution = solve(problem)
            shares = base * solution.weights
            shares /= shares.sum()
            arm = replace(arm, shares=shares, dual=Dual(design, problem, solution))
        arms.append(arm)
    return Weighting(sample, estimand, recipe, arms)


def _own_share(term: ArmMean) -> float:
    shares = term.population.arm_shares
    return 0.0 if shares is None else float(shares[term.arm])
