"""What was measured on each row, and how weights turn that into an estimate."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace

from .._types import Array
from ..weighting.weighting import Weighting
from .estimate import Estimate
from .options import Options


class Response(ABC):
    @abstractmethod
    def estimate(self, weighting: Weighting, options: Options) -> Estimate:
        """Under weights for the same rows."""

    @abstractmethod
    def take(self, rows: Array) -> "Response":
        """For a subgroup."""

    def comparing(self, known: Estimate, high: Hashable, low: Hashable) -> Estimate:
        """For two other treatments than those of the estimate `known`."""
        return self.estimate(known.weighting.comparing(high, low), known.options)

    def unadjusted(self, known: Estimate) -> float:
        weighting = replace(known.weighting, arms=known.weighting.unweighted)
        return self.estimate(weighting, known.plain.options).value


@dataclass(frozen=True)
class Measured(Response):
    """One number, which is NaN for a gap."""

    y: Array
    subject: str = "The outcome"

    def estimate(self, weighting: Weighting, options: Options) -> Estimate:
        return Estimate.of(weighting, self.y, options, self.subject)

    def take(self, rows: Array) -> "Measured":
        return replace(self, y=self.y[rows])

    def comparing(self, known: Estimate, high: Hashable, low: Hashable) -> Estimate:
        return known.comparing(high, low)

    def unadjusted(self, known: Estimate) -> float:
        return known.unadjusted
