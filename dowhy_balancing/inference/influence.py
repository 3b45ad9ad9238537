"""Influence values, and the one place where they become a covariance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
from scipy import sparse

from .._types import Array
from ..data.identity import Clusters, Rows, numbered_together
from ..errors import DataError
from ..partitions import assigned, is_partitioned, summed, totals


@dataclass(frozen=True, eq=False)
class Influence:
    """Each row's contribution to the errors of some estimates."""

    #: One for each estimate.
    columns: Sequence[Array]
    rows: Rows
    clusters: Clusters | None = None
    #: Multiplies the variance, to allow for few clusters.
    correction: float = 1.0
    #: The same for the rows of another sample, such as a target population's.
    outside: "Influence | None" = None

    def mapped(self, matrix: Array) -> "Influence":
        """For the combinations of the estimates that the rows of `matrix` give."""
        columns = [
            reduce(
                add,
                (
                    factor * column
                    for factor, column in zip(row, self.columns, strict=True)
                    if factor or not row.any()
                ),
            )
            for row in matrix
        ]
        return replace(self, columns=columns, outside=self.outside and self.outside.mapped(matrix))


def products(columns: Sequence[Array], clusters: Array | None = None) -> Array:
    """The sum of each product of two columns, after adding them up within any clusters."""
    return _products(list(columns) if clusters is None else [totals(clusters, each) for each in columns])


@summed
def _products(columns: list[Array]) -> Array:
    matrix = np.asarray(columns)
    return matrix @ matrix.T


def covariance(influences: Sequence[Influence]) -> Array:
    """Of all their estimates together, whichever rows or clusters they share."""
    outside = [each.outside for each in influences if each.outside]
    if not outside:
        return _within(influences)
    if len(outside) == len(influences) and all(each.rows.is_same(outside[0].rows) for each in outside):
        return _within(influences) + _within(outside)
    # One effect's target may be made of the rows of another's sample.
    has = np.repeat(
        [each.outside is not None for each in influences], [len(each.columns) for each in influences]
    )
    adding = np.c_[np.eye(len(has)), np.eye(len(has))[:, has]]
    return adding @ _within([*influences, *outside], len(influences)) @ adding.T


def _within(influences: Sequence[Influence], samples: int | None = None) -> Array:
    first, sizes = influences[0], [len(each.columns) for each in influences]
    scale = np.repeat(np.sqrt([each.correction for each in influences]), sizes)
    if all(each.rows.is_same(first.rows) and each.clusters is first.clusters for each in influences) and (
        first.clusters is None or first.clusters.strata is None
    ):
        total = products(
            [column for each in influences for column in each.columns],
            first.clusters.codes if first.clusters else None,
        )
    else:
        total = _stratified(*_by_unit(influences, samples))
    return total * np.outer(scale, scale)


def _stratified(matrix: sparse.csr_array, strata: Array) -> Array:
    """The products of the rows of `matrix`. The units of a stratum vary about their own mean, on n − 1
    degrees of freedom."""
    units = np.flatnonzero(strata >= 0)
    sizes, factors = np.bincount(strata[units]), np.ones(matrix.shape[1])
    factors[units] = (sizes / (sizes - 1))[strata[units]]
    sums = (
        matrix
        @ sparse.csr_array((np.ones(len(units)), (units, strata[units])), (matrix.shape[1], len(sizes)))
    ).toarray()
    return (matrix.multiply(factors) @ matrix.T).toarray() - (sums / (sizes - 1)) @ sums.T


def _by_unit(influences: Sequence[Influence], samples: int | None) -> tuple[sparse.csr_array, Array]:
    """A row for each estimate, and a column for each independent unit: a cluster, or a row outside any. Also
    each cluster's stratum, or −1.

    Those after the first `samples` are of target rows, which are in whatever cluster a sample puts them.
    """
    clustered = [each.clusters for each in influences if each.clusters]
    labels = reduce(
        lambda one, other: one if one.equals(other) else one.append(other),
        [each.labels for each in clustered] or [pd.Index([])],
    ).unique()
    codes = [
        labels.get_indexer(each.clusters.labels) if each.clusters else np.zeros(0, dtype=int)
        for each in influences
    ]
    strata = np.full(len(labels), None)
    for own, each in zip(codes, influences, strict=True):
        if each.clusters and each.clusters.strata is not None:
            strata[own] = each.clusters.strata
    if len(clustered) == len(influences) and (
        is_partitioned(influences[0].columns[0]) or all(each is clustered[0] for each in clustered)
    ):
        numbers: list[Array] = []  # Clusters match by label, and their rows need not be fetched.
        known = np.zeros(0, dtype=int)
    else:
        numbers = numbered_together([each.rows for each in influences])
        known = len(labels) + np.arange(max(each.max() for each in numbers) + 1)
        stated = [
            (rows, known[rows] if each.clusters is None else own[each.clusters.codes])
            for rows, own, each in zip(numbers, codes, influences[:samples], strict=False)
        ]
        known = assigned(known, *stated)
        if any((known[rows] != units).any() for rows, units in stated):
            raise DataError(
                "These effects share rows, but not their clusters. Give each the same `cluster` and `strata`."
            )
    blocks = []
    for at, each in enumerate(influences):
        for column in each.columns:
            values = column if each.clusters is None else totals(each.clusters.codes, column)
            units = known[numbers[at]] if each.clusters is None else codes[at][: len(values)]
            blocks.append(sparse.csr_array((values, units, [0, len(values)]), (1, len(labels) + len(known))))
    return sparse.vstack(blocks, format="csr"), pd.factorize(strata)[0]


def sketch(influence: Influence, size: int = 4096) -> Array:
    """A short vector for the first estimate, whose products with others' from the same rows are about their
    covariances.

    Beyond `size` units, those that share a place have random signs (Charikar, Chen and Farach-Colton, 2002).
    """
    column, clusters = influence.columns[0], influence.clusters
    if clusters is not None:
        column = np.bincount(clusters.codes, column, len(clusters.labels))
    if clusters is not None and clusters.strata is not None:
        column = column - pd.Series(column).groupby(clusters.strata).transform("mean").to_numpy()
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(column))
    own = np.bincount(np.arange(len(column)) % size, signs * column)
    return own if influence.outside is None else np.r_[own, sketch(influence.outside, size)]


def by_row(influences: Sequence[Influence]) -> Array:
    """The sum of their first columns, for each row that any of them has."""
    if all(each.rows.is_same(influences[0].rows) for each in influences):
        return reduce(add, (each.columns[0] for each in influences))
    rows = np.concatenate(numbered_together([each.rows for each in influences]))
    return np.bincount(rows, np.concatenate([each.columns[0] for each in influences]))[np.unique(rows)]
