"""The data term of the dual. The Newton loop sees the rows only through the sums computed here."""

from typing import NamedTuple

import numpy as np

from .._types import Array
from ..partitions import summed
from .dispersions import Dispersion

#: Elements in a block of rows: few enough to stay in cache between two operations on it.
_BLOCK = 1 << 17


class Point(NamedTuple):
    """A value of θ, with what was computed for each row there."""

    theta: Array
    indices: Array
    weights: Array
    curvature: Array
    value: float


@summed
def gram(matrix: Array, row_weights: Array, rows: Array | None = None, dtype: type = np.float64) -> Array:
    """Σ_i row_weights_i φ_i φ_i' over `rows` (all by default), for weights that are not negative."""
    width = matrix.shape[1]
    step = max(_BLOCK // max(width, 1), 4 * width)
    # Tiny weights would turn into denormal numbers, which are very slow.
    roots = np.sqrt(row_weights * (row_weights > 1e-24 * row_weights.max(initial=0.0)))[:, None]
    total = np.zeros((width, width))
    for start in range(0, len(roots), step):
        part = slice(start, start + step)
        block = np.multiply(matrix[part] if rows is None else matrix[rows[part]], roots[part], dtype=dtype)
        total += block.T @ block
    return total


def hessian_budget(rows: int, width: int) -> tuple[int, type]:
    """How many rows a first Hessian samples, and its precision."""
    # Single precision halves the cost of a wide Hessian, and only the steps depend on it.
    return max(16 * width, 3 * max(rows, 100_000) // width), np.float32 if width > 100 else np.float64


class Loss:
    """Σ_i base_i χ*(φ_i·θ) − target·θ."""

    def __init__(
        self, matrix: Array, base: Array, target: Array, dispersion: Dispersion, normalised: bool
    ) -> None:
        self.matrix = matrix
        self.shape = len(base), len(target)
        self.base = base
        self.target = target
        self.dispersion = dispersion
        self.normalised = normalised
        self._row_norms: Array | None = None

    def indices(self, theta: Array) -> Array:
        if not theta[self.normalised :].any():
            return np.full(self.shape[0], theta[0])  # A cold start needs no pass over the features.
        return self.matrix @ theta

    def at(self, theta: Array, indices: Array) -> Point:
        """Evaluate at `theta`, whose indices the caller has. It may shift both arrays in place."""
        if self.normalised and (offset := self.dispersion.offset(indices, self.base)):
            theta[0] += offset
            indices += offset
        losses, weights, curvature = self.dispersion.evaluate(indices)
        return Point(theta, indices, weights, curvature, self.base @ losses - self.target @ theta)

    def gradient(self, point: Point) -> Array:
        """The imbalance of each feature."""
        return (self.base * point.weights) @ self.matrix - self.target

    def hessian(self, point: Point, sample_size: int, dtype: type) -> Array:
        """The Hessian, estimated from about `sample_size` rows when there are many more."""
        mass = self.base * point.curvature
        if len(mass) <= 1.5 * sample_size:
            return gram(self.matrix, mass, dtype=dtype)
        # A uniform sample misses rare dummies and the few rows that hold most of the weight. Sampling
        # by each row's share of the trace takes both. Systematic sampling needs no random state.
        if self._row_norms is None:
            dense = getattr(self.matrix, "dense", self.matrix)
            self._row_norms = np.einsum("ij,ij->i", dense, dense)
            if dense is not self.matrix:
                # A compact matrix writes out only some columns. The others include their products.
                self._row_norms *= 1 + self._row_norms / (4 * self._row_norms.mean())
        chance = mass * self._row_norms
        chance *= sample_size / max(chance.sum(), 1e-300)
        np.minimum(chance, 1.0, out=chance)
        reached = np.cumsum(chance).astype(np.int32)
        rows = np.flatnonzero(reached[1:] != reached[:-1]) + 1
        if chance[0] == 1.0:
            rows = np.append(rows, 0)
        return gram(self.matrix, mass[rows] / chance[rows], rows, dtype)

    def best_case(self, theta: Array, indices: Array) -> float:
        """An upper bound on θ·imbalance over all the weights that the dispersion allows."""
        floor, cap = self.dispersion.bounds
        if not self.normalised or floor < 0:
            return np.inf
        if np.isinf(cap).all():
            return floor * (self.base @ indices) + (1 - floor) * indices.max() - self.target @ theta
        # The weight above the floor goes to the rows with the largest indices, as far as their caps allow.
        order = np.argsort(-indices)
        filled = np.minimum(np.cumsum((self.base * (cap - floor))[order]), 1 - floor)
        return (
            floor * (self.base @ indices)
            + np.diff(filled, prepend=0.0) @ indices[order]
            - self.target @ theta
        )
