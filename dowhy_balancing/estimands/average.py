"""Contrasts of two treatments, averaged over the sample or over one of its arms."""

from dataclasses import dataclass

from ..data import Population, TreatedSample
from ..errors import DataError, unknown_name
from .base import ArmMean, Estimand, Evaluation
from .overlap import overlap_population


class Contrast(Estimand):
    """h = m(treatment_value, x) − m(control_value, x). Subclasses differ in their population.

    Examples
    --------
    >>> from dowhy_balancing.estimands import ATT, Contrast, TreatmentMean
    >>> isinstance(ATT(), Contrast), isinstance(TreatmentMean(1), Contrast)
    (True, False)
    """

    compares = True

    @property
    def name(self) -> str:
        return type(self).__name__

    def h(self, sample: TreatedSample) -> list[Evaluation]:
        treatment = sample.treatment
        if treatment.doses is None:
            return [Evaluation(1.0, treatment.treated), Evaluation(-1.0, treatment.control)]
        high, low = treatment.encode([treatment.treatment_value, treatment.control_value])
        return [Evaluation(1.0, high), Evaluation(-1.0, low)]

    def terms(self, sample: TreatedSample) -> list[ArmMean] | None:
        """Arms outside the contrast are weighted too, so that one set of weights serves every contrast."""
        if sample.treatment.doses is not None:
            return None
        population, compared = self.population(sample), sample.treatment.compared
        others = [arm for arm in range(len(sample.treatment.labels)) if arm not in compared]
        signs = [1.0, -1.0] + [0.0] * len(others)
        return [ArmMean(arm, sign, population) for arm, sign in zip([*compared, *others], signs, strict=True)]

    def _arm(self, sample: TreatedSample, which: int) -> int:
        self._check_arms(sample)
        if sample.treatment.stands_in and not sample.treatment.named[which]:
            raise DataError(f"The {self.name} is about one arm. {sample.treatment.pair_hint}")
        return sample.treatment.compared[which]

    def _check_arms(self, sample: TreatedSample) -> None:
        if sample.treatment.doses is not None:
            raise DataError(
                f"{sample.treatment.subject} is continuous, so no rows are the treated or the controls and "
                f'there is no {self.name}. Use the target "ate", or treatment_type="discrete".'
            )


@dataclass(frozen=True)
class ATE(Contrast):
    """The average effect over everyone. For a dose, the slope times the change in dose.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.estimands import ATE
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> round(BalancingWeights("entropy", ATE()).fit(X, t).effect(y, variance="sandwich").value)
    2
    """

    is_average = True


@dataclass(frozen=True)
class ATT(Contrast):
    """The average effect on the treated.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.estimands import ATT
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> fit = BalancingWeights("entropy", ATT()).fit(X, t)
    >>> bool(np.allclose(fit.weights_[t == 1], 1))
    True
    """

    is_average = True

    def focal(self, sample: TreatedSample) -> int:
        return self._arm(sample, 0)


@dataclass(frozen=True)
class ATC(Contrast):
    """The average effect on the controls.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.estimands import ATC
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> fit = BalancingWeights("entropy", ATC()).fit(X, t)
    >>> bool(np.allclose(fit.weights_[t == 0], 1))
    True
    """

    is_average = True

    def focal(self, sample: TreatedSample) -> int:
        return self._arm(sample, 1)


@dataclass(frozen=True)
class ATO(Contrast):
    """The average effect where the arms overlap: a unit of propensity e counts by e(1 − e).

    References
    ----------
    Li, Morgan and Zaslavsky (2018).

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.estimands import ATO
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> round(BalancingWeights("entropy", ATO()).fit(X, t).effect(y, variance="sandwich").value)
    2
    """

    is_overlap = True

    def focal(self, sample: TreatedSample) -> None:
        self._check_arms(sample)

    def fixed_on(self, sample: TreatedSample) -> Estimand:
        return GeneralisedOverlap() if len(sample.arms) > 2 else self


@dataclass(frozen=True)
class GeneralisedOverlap(Contrast):
    """The ATO of three or more arms."""

    @property
    def name(self) -> str:
        return "ATO"

    def population(self, sample: TreatedSample) -> Population:
        return overlap_population(sample)


@dataclass(frozen=True)
class QuantileEffect(Contrast):
    """The difference between a quantile of the outcome under treatment and under control.

    It is defined by the moment condition E[1{Y(t) ≤ θ}] = `quantile`, in the population of `target`.

    Parameters
    ----------
    quantile
        Between 0 and 1.
    target
        "ate", "att" or "atc".

    References
    ----------
    Firpo (2007).

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.estimands import QuantileEffect
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> fit = BalancingWeights("entropy", QuantileEffect(0.5)).fit(X, t)
    >>> round(fit.effect(y, variance="sandwich").value)
    2
    """

    quantile: float = 0.5
    target: str = "ate"
    statistic = "quantile"

    def __post_init__(self) -> None:
        if not 0 < self.quantile < 1:
            raise ValueError(f"quantile must be between 0 and 1, not {self.quantile!r}.")
        if self.target not in ("ate", "att", "atc"):
            raise ValueError(unknown_name("target", self.target, ("ate", "att", "atc")))

    @property
    def name(self) -> str:
        return f"effect on the {self.quantile:g} quantile ({self.target.upper()})"

    @property
    def varies_by_row(self) -> bool:
        return False

    def focal(self, sample: TreatedSample) -> int | None:
        self._check_arms(sample)
        return NAMED[self.target].focal(sample)


NAMED: dict[str, Estimand] = {"ate": ATE(), "att": ATT(), "atc": ATC(), "ato": ATO()}
