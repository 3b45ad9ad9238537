"""Average effects over the sample, or over one of its arms."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ..data import Population, Sample
from ..errors import unknown_name


@dataclass(frozen=True)
class ArmMean:
    """A term of an estimand: `coefficient` times the mean outcome of `population`, were it in `arm`."""

    arm: int
    coefficient: float
    population: Population


class Estimand(ABC):
    """A linear functional of the outcome regression."""

    @property
    def name(self) -> str:
        return type(self).__name__

    def focal(self, sample: Sample) -> int | None:
        """The arm that is itself the target population, if one is."""
        return None

    @abstractmethod
    def terms(self, sample: Sample) -> list[ArmMean]:
        """The means that add up to the estimand."""


@dataclass(frozen=True)
class ATE(Estimand):
    """The average effect over everyone."""

    def terms(self, sample: Sample) -> list[ArmMean]:
        population = Population.of(sample, self.focal(sample))
        treatment = sample.treatment
        return [ArmMean(treatment.treated, 1.0, population), ArmMean(treatment.control, -1.0, population)]


@dataclass(frozen=True)
class ATT(ATE):
    """The average effect on the treated."""

    def focal(self, sample: Sample) -> int:
        return sample.treatment.treated


@dataclass(frozen=True)
class ATC(ATE):
    """The average effect on the controls."""

    def focal(self, sample: Sample) -> int:
        return sample.treatment.control


@dataclass(frozen=True)
class ATO(ATE):
    """The average effect where the arms overlap: each unit counts by e(1 − e), for its propensity e."""


NAMED: dict[str, Estimand] = {"ate": ATE(), "att": ATT(), "atc": ATC(), "ato": ATO()}


def resolve_target(target: str | Estimand) -> Estimand:
    if isinstance(target, Estimand):
        return target
    if not isinstance(target, str) or target.lower() not in NAMED:
        raise ValueError(unknown_name("target", target, NAMED))
    return NAMED[target.lower()]
