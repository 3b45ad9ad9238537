"""What an estimand is: a linear functional of the outcome regression (equation 30)."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from .._types import Array
from ..data import Covariates, Population, Sample
from ..errors import DataError


@dataclass(frozen=True)
class Evaluation:
    """One piece of h(z, m): `coefficient` × m(`treatment`, x), each one value or one for each row."""

    coefficient: Array | float
    #: A dose, or the code of an arm.
    treatment: Array | float
    #: The covariates to evaluate at, if they are not the population's own.
    covariates: Covariates | None = None


@dataclass(frozen=True)
class ArmMean:
    """A term of an estimand: `coefficient` times the mean outcome of `population`, were it in `arm`."""

    arm: int
    coefficient: float
    population: Population
    #: Each row's influence on `coefficient`, where that is itself estimated, as for a policy.
    coefficient_influence: Array | None = None


class Estimand(ABC):
    """The mean, over a population, of h(z, m). A subclass supplies `h`, and perhaps the population."""

    @property
    def name(self) -> str:
        return repr(self)

    def focal(self, sample: Sample) -> int | None:
        """The arm that is itself the target population, if one is."""
        return None

    def population(self, sample: Sample) -> Population:
        return Population.of(sample, self.focal(sample))

    #: Whether the estimand calls a user's function on the covariates, which then need their original form.
    calls_back: ClassVar[bool] = False

    @property
    def varies_by_row(self) -> bool:
        """Whether it is a mean of effects on the sample's own rows."""
        return True

    def reads(self, names: Sequence[Hashable]) -> list[Hashable]:
        """Those of these covariates that its definition may depend on."""
        return list(names) * self.calls_back

    def snapshot(self) -> "Estimand":
        """A copy that no later change to the user's objects can reach."""
        return self

    def parts(self, sample: Sample) -> "dict[Hashable, Estimand] | None":
        """The points of an estimand that is a curve."""
        return None

    @abstractmethod
    def h(self, sample: Sample) -> list[Evaluation]:
        """h(z, m) for the rows of the population, as a sum of evaluations of m."""

    def terms(self, sample: Sample) -> list[ArmMean] | None:
        """The estimand as a sum of mean outcomes, or None where weights of one sign cannot give it."""
        pieces = self.h(sample)
        if sample.treatment.doses is not None or any(piece.covariates is not None for piece in pieces):
            return None
        population, terms = self.population(sample), []
        for arm in dict.fromkeys(int(code) for piece in pieces for code in np.unique(piece.treatment)):
            mass = sum(piece.coefficient * (piece.treatment == arm) for piece in pieces)
            low, high = np.min(mass), np.max(mass)
            if low < 0 < high:
                return None
            if low == high != 0:
                terms.append(ArmMean(arm, float(low), population))
            elif low != high:
                total = float(population.shares @ mass)
                part = replace(population, shares=population.shares * mass / total, arm_shares=None)
                terms.append(ArmMean(arm, total, part, population.influence(np.asarray(mass))))
        if not terms:
            raise DataError(f"The {self.name} is zero whatever the outcomes are. Check its definition.")
        return terms

    def functional(self, sample: Sample) -> Population:
        """The estimand as a signed population, over covariates and treatment together."""
        population = self.population(sample)
        evaluations = tuple(
            (piece.coefficient, (piece.covariates or population.covariates).with_doses(piece.treatment))
            for piece in self.h(sample)
        )
        return replace(population, arm_shares=None, evaluations=evaluations)
