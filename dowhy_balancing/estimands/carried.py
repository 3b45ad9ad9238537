"""The target of one stage in a chain of weights."""

from dataclasses import dataclass

from ..data import Population, TreatedSample
from .base import Estimand, Evaluation


@dataclass(frozen=True, eq=False)
class Carried(Estimand):
    """One arm's mean outcome, among the rows that the stage before has weighted."""

    arm: int
    target: Population
    what: str

    @property
    def name(self) -> str:
        return self.what

    def population(self, sample: TreatedSample) -> Population:
        return self.target

    def h(self, sample: TreatedSample) -> list[Evaluation]:
        return [Evaluation(1.0, self.arm)]
