"""The loops over rows that BLAS cannot do. Each covariate's table is a row of a matrix, padded with
infinity."""

from collections.abc import Sequence

import numpy as np

from .._types import Array
from ..compiling import compiled

#: Loading compiled code takes a third of a second in each process, which fewer rows than this never win back.
WORTH_COMPILING = 10_000

_compiled = compiled()
_summing = compiled(fastmath=True)


def padded(tables: Sequence[Array]) -> Array:
    width = max(map(len, tables), default=2)
    matrix = np.full((len(tables), width), np.inf)
    for row, table in zip(matrix, tables, strict=True):
        row[: len(table)] = table
    return matrix


def interpolate(block: Array, columns: Array, knots: Array, levels: Array, is_large: bool) -> None:
    """Piecewise-linear functions of these rows of `block`, in place."""
    if is_large:
        _interpolate(block, columns, knots, levels)
        return
    for column, own, heights in zip(columns, knots, levels, strict=True):
        block[column] = np.interp(block[column], own[own < np.inf], heights[own < np.inf])


@_compiled
def _interpolate(block: Array, columns: Array, knots: Array, levels: Array) -> None:
    """Several times faster than `numpy.interp`, as it never branches on a value."""
    result = np.empty(block.shape[1])
    for at in range(len(columns)):
        values = block[columns[at]]
        for i in range(len(values)):
            result[i] = levels[at, 0]
        for k in range(knots.shape[1] - 1):
            if knots[at, k + 1] == np.inf:
                break
            start, rate = knots[at, k], 1 / (knots[at, k + 1] - knots[at, k])
            rise = levels[at, k + 1] - levels[at, k]
            for i in range(len(values)):
                result[i] += rise * min(max((values[i] - start) * rate, 0.0), 1.0)
        for i in range(len(values)):
            values[i] = result[i]


@_summing
def line_values(positions: Array, lines: Array) -> Array:
    """For each row, the sum over covariates of a line in its position. The position's whole part picks the
    line.

    `lines` has an intercept and a slope for each covariate and each whole part.
    """
    values = np.empty(len(positions))
    for i in range(len(positions)):
        total = 0.0
        for j in range(len(lines)):
            position = positions[i, j]
            k = np.uint32(position)
            total += lines[j, k, 0] + position * lines[j, k, 1]
        values[i] = total
    return values


@_summing
def line_sums(positions: Array, weights: Array, count: int) -> Array:
    """The transpose of `line_values`, for `count` lines on each covariate."""
    sums = np.zeros((positions.shape[1], count, 2))
    for i in range(len(positions)):
        weight = weights[i]
        for j in range(len(sums)):
            position = positions[i, j]
            k = np.uint32(position)
            sums[j, k, 0] += weight
            sums[j, k, 1] += weight * position
    return sums


#: The rows of every function that stay in the fastest cache while all their pairs are formed.
_STRIDE = 256


@_summing
def pair_values(functions: Array, pairs: Array, coefficients: Array) -> Array:
    """Σ_k coefficients_k × the product of the two rows of `functions` in column k of `pairs`."""
    values = np.zeros(functions.shape[1])
    for start in range(0, len(values), _STRIDE):
        part = values[start : start + _STRIDE]
        for k, coefficient in enumerate(coefficients):
            one, other = functions[pairs[0, k], start:], functions[pairs[1, k], start:]
            for i in range(len(part)):
                part[i] += coefficient * one[i] * other[i]
    return values


@_summing
def pair_sums(functions: Array, pairs: Array, weights: Array) -> Array:
    """The transpose of `pair_values`."""
    sums = np.zeros(pairs.shape[1])
    for start in range(0, len(weights), _STRIDE):
        part = weights[start : start + _STRIDE]
        for k in range(len(sums)):
            one, other, total = functions[pairs[0, k], start:], functions[pairs[1, k], start:], 0.0
            for i in range(len(part)):
                total += part[i] * one[i] * other[i]
            sums[k] += total
    return sums


@_compiled
def leaves_of(table: Array, leaves: Array, columns: Array, thresholds: Array) -> Array:
    """For each tree of a `Forest`, each row's leaf. `table` has a row for each covariate."""
    places = np.zeros((len(leaves), table.shape[1]), np.uint8)
    for tree in range(len(leaves)):
        own = places[tree]
        for k in range(np.count_nonzero(leaves[tree] >= 0)):
            x, threshold = table[columns[tree, k]], thresholds[tree, k]
            old, new = np.uint8(leaves[tree, k]), np.uint8(k + 1)
            for i in range(len(own)):
                own[i] = new if (own[i] == old) & (x[i] > threshold) else own[i]
    return places


@_compiled
def node_values(places: Array, trees: Array, members: Array) -> Array:
    """For each node, whether each row's leaf is among its members."""
    values = np.empty((len(trees), places.shape[1]))
    for node, tree in enumerate(trees):
        for i in range(places.shape[1]):
            values[node, i] = members[node, places[tree, i]]
    return values


@_summing
def leaf_values(places: Array, heights: Array) -> Array:
    """For each row, the sum over trees of the height of its leaf."""
    values = np.zeros(places.shape[1])
    for start in range(0, len(values), 4 * _STRIDE):
        part = values[start : start + 4 * _STRIDE]
        for tree in range(len(places)):
            own, table = places[tree, start:], heights[tree]
            for i in range(len(part)):
                part[i] += table[own[i]]
    return values


@_summing
def leaf_sums(places: Array, weights: Array, count: int) -> Array:
    """The transpose of `leaf_values`, for `count` leaves in each tree."""
    sums = np.zeros((len(places), 4, count))  # Four tallies, so that no addition waits for the last.
    for start in range(0, len(weights), 4 * _STRIDE):
        part = weights[start : start + 4 * _STRIDE]
        for tree in range(len(places)):
            own, table = places[tree, start:], sums[tree]
            for i in range(len(part)):
                table[i & 3, own[i]] += part[i]
    return sums.sum(axis=1)
