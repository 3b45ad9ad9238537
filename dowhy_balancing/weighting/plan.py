"""States each arm's balancing problem."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._types import Array
from ..data import TreatedSample
from ..estimands import ArmMean, Estimand
from ..features.basis import Basis
from ..features.design import CentredDesign
from ..features.limits import Limits
from ..features.reference import Reference
from ..methods import Recipe, Shape
from ..solver import Capped, Dispersion, Penalty, Problem
from .kinds import Unweighted, Weights


@dataclass(frozen=True)
class Plan:
    """The features and targets for one estimand, ready to be solved under any limits."""

    sample: TreatedSample
    estimand: Estimand
    recipe: Recipe
    terms: list[ArmMean]
    #: Features that were fitted on the same rows, to be used again.
    known: Basis | None = None

    @cached_property
    def focal(self) -> int | None:
        return self.estimand.focal(self.sample)

    @property
    def moving(self) -> list[ArmMean]:
        """The terms whose arm is reweighted."""
        return [term for term in self.terms if term.arm != self.resting]

    @cached_property
    def resting(self) -> int | None:
        """The arm that needs no weights: it is the target, and every row of it has an outcome."""
        return self.focal if self.focal is not None and self._response_rate(self.focal) == 1 else None

    def _response_rate(self, arm: int) -> float:
        sample = self.sample
        if sample.responded is None:
            return 1.0
        return (
            sample.weights[sample.respondents(arm)].sum() / sample.weights[sample.treatment.arms[arm]].sum()
        )

    @property
    def coupling(self) -> str | None:
        if self.sample.responded is not None:
            return None  # One model for both arms has no place for dropout.
        if self.estimand.is_overlap:
            return "overlap"
        if self.recipe.method.coupling == "distance" and (
            len(self.sample.arms) != 2 or not self.estimand.is_average
        ):
            return None
        return self.recipe.method.coupling if self.focal is None else None

    @cached_property
    def shape(self) -> Shape:
        return Shape(
            Reference(self.sample),
            min(len(self.sample.respondents(term.arm)) for term in self.moving if term.coefficient),
            all(term.population.arm_shares is not None for term in self.moving),
        )

    @cached_property
    def basis(self) -> Basis:
        if self.known:
            return self.known.on(self.sample)
        return Basis(self.with_value(1.0).blocks(self.shape), self.shape.reference, self.focal)

    def with_value(self, value: float) -> Recipe:
        """The recipe with `value` for the setting that is "auto"."""
        name = self.recipe.to_tune
        return self.recipe if name is None else replace(self.recipe, **{name: value})  # type: ignore[arg-type]

    def limits_at(self, value: float) -> Limits:
        return self.basis.limits_of(self.with_value(value).blocks(self.shape))

    @cached_property
    def _centres(self) -> dict[int, Array]:
        populations = {id(term.population): term.population for term in self.moving}
        return {key: self.basis.means(population) for key, population in populations.items()}

    def design(self, term: ArmMean, rows: Array | None = None) -> CentredDesign:
        rows = self.sample.respondents(term.arm) if rows is None else rows
        return CentredDesign(self.basis, self.sample.covariates, rows, self._centres[id(term.population)])

    def unweighted(self, term: ArmMean) -> Weights:
        design = self.design(term)
        weights = self.sample.weights[design.rows]
        return Unweighted(
            arm=term.arm,
            coefficient=term.coefficient,
            population=term.population,
            rows=design.rows,
            values=weights / weights.sum(),
            design=design,
            coefficient_influence=term.coefficient_influence,
        )

    def penalty(self, limits: Limits, base: Array) -> Penalty:
        # The table shows the difference between the arms, so where both move each gets half the tolerance.
        both = self.estimand.compares and self.resting is None
        return limits.for_solver(0.5 if both else 1.0, float(base @ base))

    def link(self, term: ArmMean) -> Dispersion:
        """The arm's dispersion, without any cap."""
        shares = term.population.arm_shares
        return self.recipe.dispersion_for(
            0.0 if shares is None else float(shares[term.arm]) * self._response_rate(term.arm)
        )

    def problem(self, term: ArmMean, limits: Limits, rows: Array | None = None) -> Problem:
        design = self.design(term, rows)
        base = self.sample.base(design.rows)
        target = np.zeros(self.basis.width)
        target[0] = 1.0
        dispersion = capped(self.link(term), self.recipe.max_weight, base)
        return Problem(design, base, target, dispersion, self.penalty(limits, base))


def capped(dispersion: Dispersion, max_weight: float | None, base: Array) -> Dispersion:
    if max_weight is None:
        return dispersion
    # The cap is on `weights_`, which include the sampling weights and average one.
    cap = max_weight / (len(base) * base)
    if (cap <= dispersion.bounds[0]).any():
        raise ValueError(
            f"max_weight={max_weight} is below the least weight that {dispersion} gives the rows with the "
            "largest sampling weights. Raise it, or use another dispersion."
        )
    return Capped(dispersion, cap)
