"""A matrix that is held in a short form."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._types import Array


@dataclass
class Operator:
    """Multiplies from either side, and gives rows when indexed, as the matrix would.

    SciPy's `LinearOperator` has no rows, and its checks cost more than a product on a few thousand rows.
    """

    times: Callable[[Array], Array]
    sums: Callable[[Array], Array]
    rows: Callable[[Array | slice], Array]

    __array_ufunc__ = None

    def __matmul__(self, coefficients: Array) -> Array:
        if coefficients.ndim == 1:
            return self.times(np.ascontiguousarray(coefficients))
        return np.column_stack([self @ each for each in coefficients.T])

    def __rmatmul__(self, weights: Array) -> Array:
        if weights.ndim == 1:
            return self.sums(np.ascontiguousarray(weights))
        return np.array([each @ self for each in weights])

    def __getitem__(self, rows: Array | slice) -> Array:
        return self.rows(rows)
