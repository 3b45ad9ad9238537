"""Imbalance measured by a norm over a block of features, where the features cannot be taken one by one."""

from dataclasses import dataclass

import numpy as np

from .._types import Array

#: The dual of each norm of the imbalance.
_DUAL = {1.0: np.inf, 2.0: 2.0, np.inf: 1.0}


@dataclass(frozen=True)
class NormPenalty:
    """tolerance ‖θ‖* + ½ ridge ‖θ‖*² over `columns`, where ‖·‖* is dual to the ℓ-`order` norm.

    In the primal, the norm of the imbalance may reach `tolerance`, and any excess e costs e² / (2 ridge).
    """

    columns: Array
    order: float
    tolerance: float = 0.0
    ridge: float = 0.0

    def value(self, theta: Array) -> float:
        size = float(np.linalg.norm(theta[self.columns], _DUAL[self.order]))
        return size * (self.tolerance + 0.5 * self.ridge * size)

    def prox(self, point: Array, step: float) -> Array:
        """The x over this block's columns that minimises step × penalty(x) + ½‖x − point‖²."""
        tolerance, ridge = step * self.tolerance, step * self.ridge
        if np.linalg.norm(point, self.order) <= tolerance:
            return np.zeros_like(point)
        if self.order == 2:
            return point * ((1 - tolerance / np.linalg.norm(point)) / (1 + ridge))
        # Both remaining cases cut the magnitudes at one level, which the largest k of them determine.
        descending = np.sort(np.abs(point))[::-1]
        totals, counts = np.cumsum(descending), np.arange(1, len(point) + 1)
        if self.order == 1:
            level = ((totals - tolerance) / (counts + ridge)).max()
            return point.clip(-level, level)
        level = ((tolerance + ridge * totals) / (1 + ridge * counts)).max()
        return point - point.clip(-level, level)
