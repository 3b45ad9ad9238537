"""Dispersions: the convex cost χ(w) of a weight, which decides how weights may spread."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._types import Array


class Dispersion(ABC):
    """A cost χ(w), given through its convex conjugate χ*. A row with index g gets the weight χ*'(g).

    A dispersion of your own needs only `evaluate`, and `bounds` if its weights can be negative.
    """

    @property
    def bounds(self) -> tuple[float, Any]:
        """The least and the greatest weight that χ allows."""
        return 0.0, np.inf

    @abstractmethod
    def evaluate(self, index: Array) -> tuple[Array, Array, Array]:
        """χ* and its first two derivatives: the loss, the weight and the curvature of each row."""

    def index_of(self, weight: Any) -> Any:
        """The index that gives this weight, which is χ'(weight). By default it is found by bisection."""
        low, high = np.full((2, np.size(weight)), [[-1e3], [1e3]])
        with np.errstate(all="ignore"):
            for _ in range(80):
                middle = (low + high) / 2
                losses, weights, _ = self.evaluate(middle)
                short = np.isfinite(losses) & (weights < weight)
                low, high = np.where(short, middle, low), np.where(short, high, middle)
        return low.reshape(np.shape(weight))

    def primal(self, weights: Any) -> Any:
        """χ of each weight, as a cvxpy expression. Only `solve_primal` needs it."""
        raise NotImplementedError(f"{type(self).__name__} does not state its primal.")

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

    def index_of(self, weight: Any) -> Any:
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

    def index_of(self, weight: Any) -> Any:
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
    def bounds(self) -> tuple[float, Any]:
        return self.floor, np.inf

    def evaluate(self, index: Array) -> tuple[Array, Array, Array]:
        odds = np.exp(index)
        return odds + self.floor * index, odds + self.floor, odds

    def index_of(self, weight: Any) -> Any:
        return np.log(weight - self.floor)

    def primal(self, weights: Any) -> Any:
        return Entropy().primal(weights - self.floor)

    def offset(self, index: Array, base: Array) -> float:
        return np.log1p(-self.floor) - _log_mean_exp(index, base)


@dataclass(frozen=True)
class Quadratic(Dispersion):
    """χ(w) = w²/2, so w = g: the least variance. Weights may be negative, and so may extrapolate."""

    @property
    def bounds(self) -> tuple[float, Any]:
        return -np.inf, np.inf

    def evaluate(self, index: Array) -> tuple[Array, Array, Array]:
        return 0.5 * index * index, index.copy(), np.ones_like(index)

    def index_of(self, weight: Any) -> Any:
        return weight

    def primal(self, weights: Any) -> Any:
        return weights**2 / 2

    def offset(self, index: Array, base: Array) -> float:
        return 1 - base @ index


@dataclass(frozen=True)
class Overlap(Dispersion):
    """The entropy of w and of 1 − w, so w = expit(g). Its dual is the logistic likelihood."""

    @property
    def bounds(self) -> tuple[float, Any]:
        return 0.0, 1.0

    def evaluate(self, index: Array) -> tuple[Array, Array, Array]:
        weights = expit(index)
        losses = np.maximum(index, 0.0) + np.log1p(np.exp(-np.abs(index)))
        return losses, weights, weights * (1 - weights)

    def index_of(self, weight: Any) -> Any:
        return logit(weight)

    def primal(self, weights: Any) -> Any:
        import cvxpy

        return -cvxpy.entr(weights) - cvxpy.entr(1 - weights)


@dataclass(frozen=True)
class Floored(Dispersion):
    """Another dispersion, with no weight below `floor`."""

    inner: Dispersion
    floor: float

    @property
    def bounds(self) -> tuple[float, Any]:
        return self.floor, self.inner.bounds[1]

    def evaluate(self, index: Array) -> tuple[Array, Array, Array]:
        kink = self.inner.index_of(self.floor)
        losses, weights, curvature = self.inner.evaluate(np.maximum(index, kink))
        return losses + self.floor * np.minimum(index - kink, 0.0), weights, curvature * (index > kink)

    def index_of(self, weight: Any) -> Any:
        return self.inner.index_of(weight)

    def primal(self, weights: Any) -> Any:
        return self.inner.primal(weights)


@dataclass(frozen=True, eq=False)
class Capped(Dispersion):
    """Another dispersion, with no weight above `cap`: one number, or one for each row."""

    inner: Dispersion
    cap: Any

    @cached_property
    def _kink(self) -> Any:
        return self.inner.index_of(self.cap)

    @property
    def bounds(self) -> tuple[float, Any]:
        return self.inner.bounds[0], self.cap

    def evaluate(self, index: Array) -> tuple[Array, Array, Array]:
        losses, weights, curvature = self.inner.evaluate(np.minimum(index, self._kink))
        beyond = np.maximum(index - self._kink, 0.0)
        return losses + self.cap * beyond, weights, curvature * (beyond == 0)

    def index_of(self, weight: Any) -> Any:
        return self.inner.index_of(weight)

    def primal(self, weights: Any) -> Any:
        return self.inner.primal(weights)
