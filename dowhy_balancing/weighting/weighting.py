"""The weights for one estimand on one sample: by arm, for the slope of a dose, or signed."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .._types import Array
from ..data import Covariates, TreatedSample
from ..errors import BalanceError
from ..estimands import Estimand
from ..features.basis import Basis
from ..methods import Recipe
from ..partitions import assigned, is_partitioned, refusal
from .imbalance import imbalance
from .kinds import Dual, Weights
from .overlap import MUCH, Lack, lack_of

#: The largest SMD that a guarded method accepts.
MAX_SMD = 0.1


@dataclass(frozen=True)
class Weighting:
    """One set of weights for each arm. They are not yet checked."""

    sample: TreatedSample
    estimand: Estimand
    recipe: Recipe
    basis: Basis
    arms: list[Weights]
    #: Whether the balance that was asked for could not be had, and this is the closest.
    relaxed: bool = False

    by_arm: ClassVar[bool] = True
    #: What `gaps` are.
    measure: ClassVar[str] = "SMD"

    def in_memory(self, purpose: str) -> "Weighting":
        if is_partitioned(self.sample.covariates):
            raise refusal(purpose)
        return self

    @property
    def focal(self) -> int | None:
        return self.estimand.focal(self.sample)

    @property
    def statistic(self) -> str:
        """What the weights are applied to."""
        return self.estimand.statistic

    @property
    def compares(self) -> bool:
        """Whether balance means that treated and controls, or dose and covariates, come into line."""
        return self.estimand.compares

    @property
    def has_other_target(self) -> bool:
        """Whether the arms could agree with each other and still be far from their target."""
        is_whole = self.arms[0].population.arm_shares is not None
        return self.compares and self.by_arm and not (is_whole or self.estimand.is_overlap)

    @property
    def used(self) -> list[Weights]:
        """The arms that have a part in the estimate."""
        return [arm for arm in self.arms if arm.coefficient]

    @property
    def reweighted(self) -> list[Weights]:
        return [arm for arm in self.arms if arm.is_reweighted]

    @property
    def unsolved(self) -> list[Weights]:
        return [arm for arm in self.arms if not arm.is_solved]

    @property
    def joint(self) -> Dual | None:
        """The one problem that gave every arm its weights, where the arms are tied together."""
        return getattr(self.arms[0], "joint", None)

    @cached_property
    def lacks(self) -> dict[int | None, Lack]:
        """By arm, where it has no rows for a part of its target."""
        arms = [
            arm for arm in self.arms if arm.is_reweighted and self.by_arm and not self.estimand.is_overlap
        ]
        return {arm.arm: lack for arm in arms if (lack := lack_of(self.basis.reference, arm))}

    @property
    def lacking(self) -> list[int | None]:
        """The arms that have no rows in much of the target."""
        return [arm.arm for arm in self.used if self.lacks_much(arm)]

    def lacks_much(self, arm: Weights) -> bool:
        return arm.arm in self.lacks and self.lacks[arm.arm].sure_share >= MUCH

    def comparing(self, high: Hashable, low: Hashable) -> "Weighting":
        """The same weights, for the difference between two other treatments."""
        treatment, known = self.sample.treatment, {arm.arm: arm for arm in self.arms}
        signs: dict[Any, float] = dict(zip(treatment.comparing(high, low).compared, (1.0, -1.0), strict=True))
        for arm in signs.keys() - known.keys():
            raise BalanceError(
                f"The arm {treatment.labels[arm]!r} cannot be balanced to the target of the "
                f"{self.estimand.name}. Leave its rows out, or choose another target."
            )
        if self.recipe.guard == "balance" and any(self.lacks_much(known[arm]) for arm in signs):
            raise BalanceError(
                f"One of the arms {high!r} and {low!r} has no rows in much of the target of the "
                f"{self.estimand.name}."
            )
        return replace(
            self, arms=[replace(known[arm], coefficient=signs.get(arm, 0.0)) for arm in {**signs, **known}]
        )

    def as_modelled(self, table: Covariates) -> Covariates:
        """The table to give an outcome model."""
        return table

    def gaps(self, weighted: bool = True) -> Array:
        """The imbalance of each column: between the arms, or else of the worst arm from its target."""
        sample = self.sample
        if self.compares:
            return np.nan_to_num(self._imbalance if weighted else imbalance(sample, None, self.focal))
        gaps = np.array(
            [target_gaps(sample, arm, self.focal) for arm in (self.arms if weighted else self.unweighted)]
        )
        return np.take_along_axis(gaps, np.abs(gaps).argmax(axis=0)[None], axis=0)[0]

    def widest_gaps(self, weighted: bool = True) -> Array:
        """The same to report: between the two furthest apart, of any other target and the arms to compare."""
        sample, arms = self.sample, self.arms if weighted else self.unweighted
        if not self.has_other_target:
            return self._between_arms(weighted)
        arms = [arm for arm in arms if arm.coefficient or sample.treatment.is_unpaired]
        gaps = [np.abs(target_gaps(sample, arm, self.focal)) for arm in arms]
        return np.max([self._between_arms(weighted), *gaps], axis=0)

    def _between_arms(self, weighted: bool) -> Array:
        sample = self.sample
        if not (self.compares and sample.treatment.is_unpaired):
            return np.abs(self.gaps(weighted))
        means = [
            sample.covariates.sums(arm.rows, arm.values)
            for arm in (self.arms if weighted else self.unweighted)
        ]
        return np.nan_to_num(np.ptp(sample.gaps.means(np.array(means)), axis=0)) / sample.unit(self.focal)

    @cached_property
    def _imbalance(self) -> Array:
        return imbalance(self.sample, self.weights, self.focal)

    @property
    def unweighted(self) -> list[Weights]:
        """The arms as they were before balancing."""
        weights = self.sample.weights
        return [replace(arm, values=weights[arm.rows] / weights[arm.rows].sum()) for arm in self.arms]

    @cached_property
    def weights(self) -> Array:
        """One for each row of the sample, averaging one within each arm."""
        scaled = ((arm.rows, arm.values * len(self.sample.arms[arm.arm or 0])) for arm in self.arms)
        return assigned(np.zeros_like(self.sample.weights), *scaled)

    @cached_property
    def representer(self) -> Array:
        """α, for which the estimate is the sampling-weighted mean of α y."""
        sample = self.sample
        values = assigned(
            np.zeros(len(sample)), *((arm.rows, arm.coefficient * arm.unit * arm.values) for arm in self.arms)
        )
        return values * self.factors(sample.covariates) * sample.weights.sum() / sample.weights

    def factors(self, covariates: Covariates) -> Array | float:
        """What each row's weight is multiplied by in the estimate."""
        return 1.0

    @property
    def can_predict(self) -> bool:
        return all(arm.dual for arm in self.reweighted) and self.sample.base_weights is None

    def check_can_predict(self) -> None:
        if not self.can_predict:
            raise ValueError(
                f"method={self.recipe.name!r} for the {self.estimand.name}, and any fit with base weights, "
                "gives weights only for its own rows, and none for new or held-out ones."
            )

    def predict(self, covariates: Covariates) -> Array:
        """α on any rows, at the treatment that `covariates` holds."""
        self.check_can_predict()
        values, weights = np.zeros(len(covariates)), self.sample.weights
        for arm in self.used:
            rows = np.flatnonzero(covariates.treatment == arm.arm) if self.by_arm else np.arange(len(values))
            scale = arm.coefficient * arm.unit * weights.sum() / weights[arm.rows].sum()
            values[rows] = scale * arm.predict(covariates, rows)[0]
        return values * self.factors(covariates)


@dataclass(frozen=True)
class _Pooled(Weighting):
    """One set of weights over all the rows."""

    by_arm = False

    def as_modelled(self, table: Covariates) -> Covariates:
        """For an estimand at fixed doses, every row gets their mean.

        A flexible model is jagged in the dose, and smooth weights cannot correct its error at a single
        point. So the model accounts only for the covariates there, and the weights for the dose.
        """
        doses = [np.asarray(each.treatment) for _, each in self.arms[0].population.terms]
        if self.sample.doses is None or any(map(np.ptp, doses)):
            return table
        return table.with_treatment(np.mean([each[0] for each in doses]))

    def comparing(self, high: Hashable, low: Hashable) -> "Weighting":
        raise ValueError(f"The weights for the {self.estimand.name} serve no other contrast. Fit it anew.")


@dataclass(frozen=True)
class SlopeWeighting(_Pooled):
    """Weights that leave a dose uncorrelated with the features."""

    measure = "correlation"

    @property
    def statistic(self) -> str:
        return "slope"

    @property
    def change(self) -> float:
        """The change in dose whose effect is wanted."""
        treatment = self.sample.treatment
        return float(np.subtract(*treatment.encode([treatment.treatment_value, treatment.control_value])))

    def comparing(self, high: Hashable, low: Hashable) -> Weighting:
        return replace(
            self, sample=replace(self.sample, treatment=self.sample.treatment.comparing(high, low))
        )

    def factors(self, covariates: Covariates) -> Array:
        """They turn a weighted mean into the least-squares slope, times the change in dose."""
        (arm,), doses = self.arms, np.asarray(self.sample.doses)
        centre = arm.values @ doses[arm.rows]
        return (
            (np.asarray(covariates.treatment) - centre)
            * self.change
            / (arm.values @ (doses[arm.rows] - centre) ** 2)
        )


@dataclass(frozen=True)
class SignedWeighting(_Pooled):
    """The Riesz representer of a functional that weights of one sign cannot give."""

    @property
    def compares(self) -> bool:
        return False

    @property
    def unweighted(self) -> list[Weights]:
        return [replace(arm, values=0 * arm.values) for arm in self.arms]

    @cached_property
    def weights(self) -> Array:
        return self.representer * self.sample.weights / self.sample.weights.mean()


def target_gaps(sample: TreatedSample, arm: Weights, focal: int | None) -> Array:
    """How far the arm's weighted means are from its target's, as SMDs."""
    population, centre = arm.population, sample.moments.overall_mean
    own = sample.covariates.sums(arm.rows, arm.values) + (1 - arm.values.sum()) * centre
    wanted = centre.copy()
    for factor, table in population.terms:
        shares = population.shares * factor
        wanted += table.sums(population.rows, shares) - shares.sum() * centre
    return np.nan_to_num(sample.gaps.means(own) - sample.gaps.means(wanted)) / sample.unit(focal)
