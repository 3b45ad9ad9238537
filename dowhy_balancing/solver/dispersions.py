"""Dispersions: the convex cost χ(w) of a weight, which decides how weights may spread."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Array


class Dispersion(ABC):
    """A cost χ(w), given through its convex conjugate χ*. A row with index g gets the weight χ*'(g)."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest weight that χ allows."""
        return 0.0, np.inf

    @abstractmethod
    def evaluate(self, index: Array) -> tuple[Array, Array, Array]:
        """χ* and its first two derivatives: the loss, the weight and the curvature of each row."""

    @abstractmethod
    def index_of(self, weight: float) -> float:
        """The index that gives this weight, which is χ'(weight)."""

    @abstractmethod
    def primal(self, weights: Any) -> Any:
        """χ of each weight, as a cvxpy expression."""

    def offset(self, index: Array, base: Array) -> float:
        """The shift of `index` that makes the weights average one, where it has a closed form.

        It only saves iterations, so zero is always a valid answer.
        """
        return 0.0


def _log_mean_exp(index: Array, base: Array) -> float:
    top = index.max()
    shifted = index - top
    return top + np.log(base @ np.exp(shifted, out=shifted))


@dataclass(frozen=True)
class Entropy(Dispersion):
    """χ(w) = w (log w − 1), so w = exp(g)."""

    def evaluate(self, index: Array) -> tuple[Array, Array, Array]:
        weights = np.exp(index)
        return weights, weights, weights

    def index_of(self, weight: float) -> float:
        return np.log(weight)

    def primal(self, weights: Any) -> Any:
        import cvxpy

        return -cvxpy.entr(weights) - weights

    def offset(self, index: Array, base: Array) -> float:
        return -_log_mean_exp(index, base)


@dataclass(frozen=True)
class NonNegative(Dispersion):
    """χ(w) = w²/2 for w ≥ 0, so w = max(g, 0): the least variance without extrapolation."""

    def evaluate(self, index: Array) -> tuple[Array, Array, Array]:
        weights = np.maximum(index, 0.0)
        return 0.5 * weights * weights, weights, np.sign(weights)

    def index_of(self, weight: float) -> float:
        return weight

    def primal(self, weights: Any) -> Any:
        return weights**2 / 2


@dataclass(frozen=True)
class Logistic(Dispersion):
    """The entropy of w − floor, so w = floor + exp(g): inverse propensities of a logistic model.

    `floor` is the share of the target population that the reweighted rows themselves make up.
    """

    floor: float = 0.0

    @property
    def bounds(self) -> tuple[float, float]:
        return self.floor, np.inf

    def evaluate(self, index: Array) -> tuple[Array, Array, Array]:
        odds = np.exp(index)
        return odds + self.floor * index, odds + self.floor, odds

    def index_of(self, weight: float) -> float:
        return np.log(weight - self.floor)

    def primal(self, weights: Any) -> Any:
        return Entropy().primal(weights - self.floor)

    def offset(self, index: Array, base: Array) -> float:
        return np.log1p(-self.floor) - _log_mean_exp(index, base)
