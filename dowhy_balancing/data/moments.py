"""Means and variances by arm, from one pass over blocks of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._types import Array

#: Gives the listed rows of some matrix, as a new array that the caller may overwrite.
Reader = Callable[[Array], Array]


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Slices over `rows` rows, each small enough to stay in cache between operations."""
    step = max((1 << 16) // max(width, 1), 128)
    return (slice(start, start + step) for start in range(0, rows, step))


@dataclass(frozen=True)
class Moments:
    """Sampling-weighted moments of each column (the last axis) within each arm (the first)."""

    share: Array
    mean: Array
    #: With divisor n.
    variance: Array
    #: n / (n − 1) for each arm, where n is its effective size.
    correction: Array
    #: Whether each column takes at most two values.
    binary: Array

    @cached_property
    def overall_mean(self) -> Array:
        return self.share @ self.mean

    @cached_property
    def overall_variance(self) -> Array:
        variance = self.share @ (self.variance + (self.mean - self.overall_mean) ** 2)
        return np.where(variance > (1e-14 * self.overall_mean) ** 2, variance, 0.0)

    @cached_property
    def overall_unit(self) -> Array:
        """The SD over the whole sample, with divisor n; infinite for a constant column."""
        return np.sqrt(np.where(self.overall_variance > 0, self.overall_variance, np.inf))

    def unit(self, focal: int | None) -> Array:
        """The SD that a standardised mean difference divides by; infinite for a constant column."""
        variance = self.variance * np.where(self.binary, 1.0, self.correction[:, None])
        chosen = variance.sum(axis=0) / len(variance) if focal is None else variance[focal]
        if not chosen.all():
            concentration = self.share**2 @ (1 - 1 / self.correction)
            whole = self.overall_variance / np.where(self.binary, 1.0, 1 - concentration)
            chosen = np.where(chosen > 0, chosen, np.where(whole > 0, whole, np.inf))
        return np.sqrt(chosen)


def measure(read: Reader, width: int, arms: Sequence[Array], weights: Array) -> Moments:
    """The moments of the matrix that `read` gives."""
    mass, correction = np.empty((2, len(arms)))
    mean, variance = np.zeros((2, len(arms), width))
    low, high = np.empty((2, len(arms), width))
    for arm, rows in enumerate(arms):
        shares = weights[rows]
        mass[arm] = shares.sum()
        shares /= mass[arm]
        correction[arm] = 1 / max(1 - shares @ shares, 1e-12)
        for part in chunks(len(rows), width):
            block = read(rows[part])
            if part.start == 0:
                probe = block[:64]
                low[arm], high[arm] = probe.min(axis=0), probe.max(axis=0)
            # Measured from a value that the arm takes, the squares lose no digits, and a column that
            # is constant in the arm has a variance of exactly zero.
            block -= low[arm]
            mean[arm] += shares[part] @ block
            block *= block
            variance[arm] += shares[part] @ block
    variance = np.maximum(variance - mean * mean, 0.0)
    mean += low
    share = mass / mass.sum()
    return Moments(share, mean, variance, correction, _two_valued(read, arms, mean, variance, low, high))


def measure_sparse(values: Any, arms: Sequence[Array], weights: Array) -> Moments:
    """The moments of a sparse matrix, from its stored entries alone."""
    shares = np.zeros((len(arms), len(weights)))
    for arm, rows in enumerate(arms):
        shares[arm, rows] = weights[rows]
    mass = shares.sum(axis=1)
    shares /= mass[:, None]
    mean, square = shares @ values, shares @ values.power(2)
    variance = np.where(square - mean**2 > 1e-13 * square, square - mean**2, 0.0)
    low, high = (each.toarray().ravel() for each in (values.min(axis=0), values.max(axis=0)))
    inside = (values.data != low[values.indices]) & (values.data != high[values.indices])
    has_zeros = np.bincount(values.indices, minlength=len(low)) < len(weights)
    binary = (np.bincount(values.indices, inside, len(low)) == 0) & ~(has_zeros & (low * high != 0))
    correction = 1 / np.maximum(1 - (shares**2).sum(axis=1), 1e-12)
    return Moments(mass / mass.sum(), mean, variance, correction, binary)


def _two_valued(
    read: Reader, arms: Sequence[Array], mean: Array, variance: Array, low: Array, high: Array
) -> Array:
    """A column that takes only the values a and b has the variance (mean − a)(b − mean) in every arm."""
    a, b = low.min(axis=0), high.max(axis=0)
    unseen = a == b
    if unseen.any():
        # The probes saw one value, as with a rare dummy. The moments say what the other would be.
        gap = (mean - a).sum(axis=0)
        b = np.where(unseen, a + (variance + (mean - a) ** 2).sum(axis=0) / np.where(gap == 0, 1.0, gap), b)
    binary = (np.abs(variance - (mean - a) * (b - mean)) <= 1e-9 * variance).all(axis=0)
    if len(doubtful := np.flatnonzero(unseen & (a != b))):
        a, b = a[doubtful], b[doubtful]
        binary[doubtful] = True
        for rows in arms:
            for part in chunks(len(rows), len(binary)):
                block = read(rows[part])[:, doubtful]
                binary[doubtful] &= ((block == a) | (np.abs(block - b) <= 1e-9 * np.abs(b - a))).all(axis=0)
    return binary
