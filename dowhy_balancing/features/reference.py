"""What feature blocks may know about the data when they choose their features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._types import Array
from ..data import Covariates, Population, Sample, chunks

#: An eigenvalue of the correlation matrix below this marks columns as collinear.
_COLLINEAR = 1e-10


@dataclass(frozen=True)
class Standardiser:
    """Picks columns of the covariates, and gives them mean zero and variance one."""

    columns: Array
    centre: Array
    spread: Array

    def read(self, covariates: Covariates, rows: Array) -> Array:
        block = covariates.read(rows)
        if len(self.columns) < block.shape[1]:
            block = block[:, self.columns]
        block -= self.centre
        block /= self.spread
        return block


@dataclass(frozen=True)
class Reference:
    """The sample, and the population where resolution matters most. It holds no outcome."""

    sample: Sample
    population: Population

    def standardiser(self, columns: Array) -> Standardiser:
        moments = self.sample.moments
        return Standardiser(columns, moments.overall_mean[columns], np.sqrt(moments.overall_variance[columns]))

    @cached_property
    def distinct(self) -> Array:
        """The columns that say something of their own: not constant, and not a mix of the others.

        Nonlinear features are built on these alone, so that a redundant column changes nothing.
        """
        sample = self.sample
        columns = np.flatnonzero(sample.moments.overall_variance > 0)
        standardiser = self.standardiser(columns)
        roots = np.sqrt(sample.weights / sample.weights.sum())
        correlation = np.zeros((len(columns), len(columns)))
        rows = np.arange(len(sample))
        for part in chunks(len(rows), min(len(columns), 64)):
            block = standardiser.read(sample.covariates, rows[part])
            block *= roots[part, None]
            correlation += block.T @ block

        keep = ~np.tril(np.abs(correlation) > 1 - _COLLINEAR, -1).any(axis=1)
        columns, correlation = columns[keep], correlation[keep][:, keep]
        if len(columns) >= len(sample) - 1:
            return columns  # With so few rows, every column is a mix of the others.
        return np.delete(columns, _mixtures(correlation, ~sample.moments.binary[columns]))


def _mixtures(correlation: Array, removable: Array) -> list[int]:
    """Columns to remove so that no collinear set is left, but for the levels of a category.

    From each set goes the column with the largest standardised coefficient, such as the total beside
    its parts. Unlike taking the last one, that does not depend on the order or units of the columns.
    """
    values, vectors = np.linalg.eigh(correlation)
    null = vectors[:, values < _COLLINEAR]
    removed = []
    while null.size:
        loading = np.where(removable, (null * null).sum(axis=1), 0.0)
        column = int(loading.argmax())
        if loading[column] < 1e-8:
            break
        removed.append(column)
        null = null - np.outer(null @ null[column], null[column] / loading[column])
    return removed
