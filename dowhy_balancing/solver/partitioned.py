"""The dual's data term on partitioned rows, where one pass gives its value, gradient and Hessian."""

from typing import Any

import numpy as np

from .._types import Array
from ..partitions import rowwise, summed
from .dispersions import Dispersion
from .loss import Loss, Point, hessian_budget


class PartitionedLoss(Loss):
    """A pass reads the data again, which costs far more than any sum does. So it takes all three at once."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._budget = hessian_budget(*self.shape)
        self._derivatives: tuple[Array, Array]

    def indices(self, theta: Array) -> Array:
        return self.matrix @ theta

    def at(self, theta: Array, indices: Array) -> Point:
        # The indices afresh, as a chain of steps would hold every earlier one on the workers.
        indices, (size, dtype) = self.indices(theta), self._budget
        value, gradient, hessian = _sums(
            self.matrix, self.base, self.dispersion, indices, size / self.shape[0], dtype
        )
        self._derivatives = gradient - self.target, hessian
        weights, curvature = (_derivative(self.dispersion, indices, order) for order in (1, 2))
        return Point(theta, indices, weights, curvature, value - self.target @ theta)

    def gradient(self, point: Point) -> Array:
        """Like `hessian`, it is asked only of the latest point."""
        return self._derivatives[0]

    def hessian(self, point: Point, sample_size: int, dtype: type) -> Array:
        self._budget = sample_size, dtype  # For the next pass.
        return self._derivatives[1]


@summed
def _sums(
    matrix: Any, base: Array, dispersion: Dispersion, indices: Array, fraction: float, dtype: type
) -> tuple[float, Array, Array]:
    width = matrix.shape[1]
    loss = Loss(matrix, base, np.zeros(width), dispersion, False)
    point = loss.at(loss.target, indices)
    if not np.isfinite(point.value):
        return np.inf, loss.target, np.zeros((width, width))
    return (
        point.value,
        loss.gradient(point),
        loss.hessian(point, max(int(fraction * len(base)), 8 * width), dtype),
    )


@rowwise()
def _derivative(dispersion: Dispersion, indices: Array, order: int) -> Array:
    return dispersion.evaluate(indices)[order]
