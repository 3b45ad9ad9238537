"""An estimand is a linear functional of the outcome regression (Ben-Michael and others, 2021)."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from .._types import Array
from ..data import Covariates, Population, TreatedSample
from ..data.identity import Origin
from ..errors import DataError


@dataclass(frozen=True)
class Evaluation:
    """One piece of h(z, m): `coefficient` × m(`treatment`, x).

    Parameters
    ----------
    coefficient
        One number, or one for each row.
    treatment
        A dose or the code of an arm: one, or one for each row.
    covariates
        The covariates to evaluate at, if they are not the population's own.

    Examples
    --------
    >>> from dowhy_balancing.estimands import Evaluation
    >>> contrast = [Evaluation(1.0, 1), Evaluation(-1.0, 0)]  # m(1, x) − m(0, x)
    >>> [piece.coefficient for piece in contrast]
    [1.0, -1.0]
    """

    coefficient: Array | float
    #: A dose, or the code of an arm.
    treatment: Array | float
    #: The covariates to evaluate at, if they are not the population's own.
    covariates: Covariates | None = None

    def take(self, rows: Array) -> "Evaluation":
        coefficient, treatment = (
            np.asarray(each)[rows] if np.ndim(each) else each for each in (self.coefficient, self.treatment)
        )
        return Evaluation(
            coefficient, treatment, None if self.covariates is None else self.covariates.take(rows)
        )


@dataclass(frozen=True)
class ArmMean:
    """A term of an estimand: a multiple of the mean outcome of `population`, were it in `arm`.

    Parameters
    ----------
    arm
        The code of the arm.
    coefficient
        The term's sign or share.
    population
        The rows to average over, with their shares.
    coefficient_influence
        Each row's influence on `coefficient`, where that is itself estimated, as for a policy.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.estimands import ArmMean, Estimand, Evaluation
    >>> class MeanOfArmOne(Estimand):
    ...     def h(self, sample):
    ...         return [Evaluation(1.0, 1)]
    ...
    ...     def terms(self, sample):
    ...         return [ArmMean(1, 1.0, self.population(sample))]
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> fit = BalancingWeights("entropy", MeanOfArmOne()).fit(X, t)
    >>> round(fit.effect(y, variance="sandwich").value)
    2
    """

    arm: int
    coefficient: float
    population: Population
    #: Each row's influence on `coefficient`, where that is itself estimated, as for a policy.
    coefficient_influence: Array | None = None


class Estimand(ABC):
    """The mean, over a population, of h(z, m), which is linear in the outcome regression m.

    A subclass supplies `h`, and perhaps `population`. `LinearFunctional` is simpler where it
    suffices.

    Attributes
    ----------
    name : str
        What summaries and messages call it.

    References
    ----------
    Ben-Michael, Feller, Hirshberg and Zubizarreta (2021), equation 30.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.estimands import Estimand, Evaluation
    >>> class Doubled(Estimand):
    ...     def h(self, sample):
    ...         return [Evaluation(2.0, 1), Evaluation(-2.0, 0)]
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> round(BalancingWeights("entropy", Doubled()).fit(X, t).effect(y, variance="sandwich").value)
    4
    """

    @property
    def name(self) -> str:
        return repr(self)

    def focal(self, sample: TreatedSample) -> int | None:
        """The arm that is itself the target population, if one is."""
        return None

    def population(self, sample: TreatedSample) -> Population:
        return Population.of(sample, self.focal(sample))

    #: Whether it is the difference between two treatments, in one population.
    compares: ClassVar[bool] = False
    #: What it takes of each arm's outcomes: "mean" or "quantile".
    statistic: ClassVar[str] = "mean"
    #: Whether its population is the sample or one of its arms; and whether the weights themselves define it.
    is_average: ClassVar[bool] = False
    is_overlap: ClassVar[bool] = False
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

    def fixed_on(self, sample: TreatedSample) -> "Estimand":
        """With any function of the user's evaluated once, so that it means the same on part of these rows."""
        return _Fixed(self, sample.identity.origin, self.h(sample)) if self.calls_back else self

    def base_weights(self, sample: TreatedSample) -> Array | None:
        """Factors for the rows' weights, where the target depends on more than the covariates."""
        return None

    def resampled(self) -> "Estimand":
        """For a host's bootstrap: with any sample of its own drawn again, by NumPy's global generator."""
        return self

    def parts(self, sample: TreatedSample) -> "dict[Hashable, Estimand] | None":
        """The points of an estimand that is a curve."""
        return None

    @abstractmethod
    def h(self, sample: TreatedSample) -> list[Evaluation]:
        """h(z, m) for the rows of the population, as a sum of evaluations of m."""

    def terms(self, sample: TreatedSample) -> list[ArmMean] | None:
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

    def functional(self, sample: TreatedSample) -> Population:
        """The estimand as a signed population, over covariates and treatment together."""
        population = self.population(sample)
        evaluations = tuple(
            (piece.coefficient, (piece.covariates or population.covariates).with_treatment(piece.treatment))
            for piece in self.h(sample)
        )
        return replace(population, arm_shares=None, evaluations=evaluations)


@dataclass(frozen=True, eq=False)
class _Fixed(Estimand):
    estimand: Estimand
    origin: Origin
    pieces: list[Evaluation]
    calls_back = True

    @property
    def name(self) -> str:
        return self.estimand.name

    def h(self, sample: TreatedSample) -> list[Evaluation]:
        if sample.identity.origin is not self.origin:
            return self.estimand.h(sample)
        rows = sample.identity.ids
        return self.pieces if rows is None else [piece.take(rows) for piece in self.pieces]
