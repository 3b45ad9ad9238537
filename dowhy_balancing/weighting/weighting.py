"""A set of weights, with everything that went into them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._types import Array
from ..data import Covariates, Sample
from ..diagnostics.balance import imbalance
from ..estimands import ATE, Contrast, Estimand
from ..features.basis import Basis
from ..inference.arm import Dual, WeightedArm
from ..methods import Recipe
from ..partitions import assigned, is_partitioned, refusal

#: The largest SMD that a guarded method accepts.
MAX_SMD = 0.1


@dataclass(frozen=True)
class Weighting:
    """The weights for one estimand on one sample, not yet checked."""

    sample: Sample
    estimand: Estimand
    recipe: Recipe
    basis: Basis
    arms: list[WeightedArm]
    #: The one problem that gave every arm its weights, where the arms are tied together.
    joint: Dual | None = None

    def in_memory(self, purpose: str) -> "Weighting":
        if is_partitioned(self.sample.covariates):
            raise refusal(purpose)
        return self

    @property
    def focal(self) -> int | None:
        return self.estimand.focal(self.sample)

    @property
    def reweighted(self) -> list[WeightedArm]:
        return [arm for arm in self.arms if arm.design is not None]

    @property
    def unsolved(self) -> list[WeightedArm]:
        """The arms whose weights miss the balance that was asked of them."""
        duals = ((arm, arm.dual or self.joint) for arm in self.reweighted)
        return [arm for arm, dual in duals if dual and not dual.solution.solved]

    @property
    def is_slope(self) -> bool:
        """Whether the weights only decorrelate a dose from the covariates."""
        return self.arms[0].arm is None and isinstance(self.estimand, ATE)

    @property
    def is_signed(self) -> bool:
        return self.arms[0].arm is None and not self.is_slope

    @property
    def compares_arms(self) -> bool:
        """Whether balance means that treated and controls, or dose and covariates, come into line."""
        return isinstance(self.estimand, Contrast) and not self.is_signed

    def as_modelled(self, table: Covariates) -> Covariates:
        """The table to give an outcome model. For an estimand at fixed doses, every row gets their mean.

        A flexible model is jagged in the dose, and smooth weights cannot correct its error at a single
        point. So the model accounts only for the covariates there, and the weights for the dose.
        """
        if self.sample.treatment.doses is None:
            return table
        doses = [np.asarray(each.doses) for _, each in self.arms[0].population.terms]
        return table if any(map(np.ptp, doses)) else table.with_doses(np.mean([each[0] for each in doses]))

    @cached_property
    def slope_factors(self) -> Array:
        assert self.sample.treatment.doses is not None
        return self.slope_factors_at(self.sample.treatment.doses)

    def slope_factors_at(self, doses: Array) -> Array:
        """What turns a weighted mean into the least-squares slope, times the change in dose."""
        treatment, shares = self.sample.treatment, self.arms[0].shares
        assert treatment.doses is not None
        high, low = treatment.encode([treatment.treatment_value, treatment.control_value])
        own = treatment.doses[self.arms[0].rows]
        return (doses - shares @ own) * ((high - low) / (shares @ (own - shares @ own) ** 2))

    @cached_property
    def representer(self) -> Array:
        """α, for which the estimate is the sampling-weighted mean of α y."""
        values = np.zeros(len(self.sample))
        for arm in self.arms:
            values[arm.rows] = arm.coefficient * arm.shares
        if self.is_slope:
            values *= self.slope_factors
        return values * self.sample.weights.sum() / self.sample.weights

    @cached_property
    def _imbalance(self) -> Array:
        return imbalance(self.sample, self.weights, self.focal)

    def gaps(self, weighted: bool = True) -> Array:
        """The imbalance of each column: between the arms, or else of the worst arm from its target."""
        sample = self.sample
        if self.compares_arms:
            return np.nan_to_num(self._imbalance if weighted else imbalance(sample, None, self.focal))
        arms = [
            arm
            if weighted
            else replace(arm, shares=sample.weights[arm.rows] / sample.weights[arm.rows].sum())
            for arm in self.arms
        ]
        if self.is_signed and not weighted:
            arms = [replace(arms[0], shares=0 * arms[0].shares)]
        gaps = np.array([target_gaps(sample, arm, self.focal) for arm in arms])
        return np.take_along_axis(gaps, np.abs(gaps).argmax(axis=0)[None], axis=0)[0]

    @cached_property
    def weights(self) -> Array:
        """One for each row of the sample, averaging one within each arm; or else the representer."""
        if self.is_signed:
            return self.representer * self.sample.weights / self.sample.weights.mean()
        sizes = self.sample.treatment.arms
        scaled = ((arm.rows, arm.shares * len(sizes[arm.arm or 0])) for arm in self.arms)
        return assigned(np.zeros_like(self.sample.weights), *scaled)


def target_gaps(sample: Sample, arm: WeightedArm, focal: int | None) -> Array:
    """How far the arm's weighted means are from its target's, as SMDs."""
    population, centre = arm.population, sample.moments.overall_mean
    own = sample.covariates.sums(arm.rows, arm.shares) + (1 - arm.shares.sum()) * centre
    wanted = centre.copy()
    for factor, table in population.terms:
        shares = population.shares * factor
        wanted += table.sums(population.rows, shares) - shares.sum() * centre
    return np.nan_to_num(sample.gaps.means(own) - sample.gaps.means(wanted)) / sample.unit(focal)
