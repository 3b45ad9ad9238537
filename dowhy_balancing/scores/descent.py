"""Coordinate descent along a path of penalties, for linear and logistic regression.

The dual solver can state these problems, but with hundreds of active columns its factorisations cost far
more than sweeps do at the modest precision that cross-validation needs.
"""

import numpy as np

from .._types import Array
from ..compiling import compiled


@compiled(fastmath=True)
def _dot(one: Array, other: Array) -> float:
    total = np.float32(0.0)
    for i in range(len(one)):
        total += one[i] * other[i]
    return total  # type: ignore[return-value]


@compiled(fastmath=True)
def _sweeps(
    columns: Array,
    active: Array,
    weights: Array,
    pull: Array,
    slopes: Array,
    lasso: float,
    ridge: float,
    goal: float,
) -> tuple[float, float]:
    """Solve one weighted least-squares problem on the active columns. `pull` is weights × residuals.

    Returns the change in the intercept, and the largest gain of the first sweep.
    """
    weighted = np.empty((len(active), len(weights)), dtype=np.float32)
    lengths = np.empty(len(active))
    for at, j in enumerate(active):
        for i in range(len(weights)):
            weighted[at, i] = weights[i] * columns[j, i]
        lengths[at] = _dot(weighted[at], columns[j])
    shift, first, mass = 0.0, 0.0, weights.sum()
    for sweep in range(1000):
        move = np.float32(pull.sum() / mass)
        largest = mass * move * move
        shift += float(move)
        for i in range(len(pull)):
            pull[i] -= move * weights[i]
        for at, j in enumerate(active):
            target = _dot(columns[j], pull) + lengths[at] * slopes[j]
            move = np.float32(
                np.sign(target) * max(abs(target) - lasso, 0.0) / (lengths[at] + ridge + 1e-30) - slopes[j]
            )
            if move != 0:
                slopes[j] = 0.0 if abs(target) <= lasso else slopes[j] + move
                largest = max(largest, lengths[at] * move * move)
                for i in range(len(pull)):
                    pull[i] -= move * weighted[at, i]
        first = largest if sweep == 0 else first
        if largest < goal:
            break
    return shift, first


@compiled(fastmath=True)
def descend(columns: Array, y: Array, penalties: Array, logistic: bool, lasso: bool, goal: float) -> Array:
    """The intercept and slopes at each penalty. `columns` has one centred feature in each of its rows."""
    width, rows = columns.shape
    path = np.zeros((len(penalties), width + 1))
    slopes, mean = np.zeros(width), y.mean()
    intercept = np.log(mean / (1 - mean)) if logistic else mean
    index, pull = np.empty(rows, dtype=np.float32), np.empty(rows, dtype=np.float32)
    weights = np.full(rows, 1 / rows, dtype=np.float32)
    for step, penalty in enumerate(penalties):
        for _ in range(50):
            index[:] = intercept
            for j in np.flatnonzero(slopes):
                slope = np.float32(slopes[j])
                for i in range(rows):
                    index[i] += slope * columns[j, i]
            for i in range(rows):
                fitted = 1 / (1 + np.exp(-min(max(index[i], -30.0), 30.0))) if logistic else index[i]
                pull[i] = (y[i] - fitted) / rows
                if logistic:
                    weights[i] = max(fitted * (1 - fitted), 1e-5) / rows
            wanted = np.array(
                [slopes[j] != 0 or abs(_dot(columns[j], pull)) > lasso * penalty for j in range(width)]
            )
            shift, gain = _sweeps(
                columns,
                np.flatnonzero(wanted),
                weights,
                pull,
                slopes,
                lasso * penalty,
                (1 - lasso) * penalty,
                goal,
            )
            intercept += shift
            if gain < goal:
                break
        path[step, 0], path[step, 1:] = intercept, slopes
    return path
