"""What feature blocks may know about the data when they choose their features."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._types import Array
from ..data import Covariates, Sample, chunks
from .margins import Margin

#: An eigenvalue of the correlation matrix below this marks columns as collinear.
_COLLINEAR = 1e-10


@dataclass(frozen=True)
class Standardiser:
    """Picks columns of the covariates, and gives them mean zero and variance one."""

    columns: Array
    centre: Array
    spread: Array
    #: The picked columns that are first replaced by their ranks, by position.
    margins: dict[int, Margin] = field(default_factory=dict)

    def read(self, covariates: Covariates, rows: Array) -> Array:
        block = covariates.read(rows)
        if len(self.columns) < block.shape[1]:
            block = block[:, self.columns]
        for at, margin in self.margins.items():
            block[:, at] = np.interp(block[:, at], margin.knots, margin.ranks)
        block -= self.centre
        block /= self.spread
        return block


@dataclass(frozen=True)
class Reference:
    """The sample's covariates, in the forms that several blocks need. It holds no outcome."""

    sample: Sample

    def margin(self, column: int, bins: int) -> Margin:
        return Margin.of(self.sample.covariates.values[:, column], self.sample.weights, bins)

    @cached_property
    def continuous(self) -> Array:
        """The distinct columns with more than two values."""
        return self.distinct[~self.sample.moments.binary[self.distinct]]

    @cached_property
    def deciles(self) -> dict[int, Margin]:
        return {int(column): self.margin(column, 10) for column in self.continuous}

    @cached_property
    def contrast(self) -> Array:
        """How far apart the arms are on each column, in SDs of the whole sample."""
        moments, treatment = self.sample.moments, self.sample.treatment
        gap = moments.mean[treatment.treated] - moments.mean[treatment.control]
        return gap / np.sqrt(np.where(moments.overall_variance > 0, moments.overall_variance, np.inf))

    @cached_property
    def ranks(self) -> Standardiser:
        """The distinct columns, continuous ones as ranks, so that skew and outliers distort no distance."""
        plain = self.standardiser(self.distinct)
        margins = {at: self.deciles[j] for at, j in enumerate(self.distinct) if j in self.deciles}
        for at, margin in margins.items():
            plain.centre[at], plain.spread[at] = 0.5, margin.rank_spread
        return replace(plain, margins=margins)

    def standardiser(self, columns: Array) -> Standardiser:
        moments = self.sample.moments
        return Standardiser(
            columns, moments.overall_mean[columns], np.sqrt(moments.overall_variance[columns])
        )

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
