"""The rows that a learner is trained on: in memory, few enough, and laid out so that only their values
count."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .._types import Array
from ..data import Covariates
from ..partitions import gathered, rowwise
from .reference import Reference, Standardiser

#: Successive multiples of this fall as evenly between 0 and 1 as any.
_GOLDEN = (5**0.5 - 1) / 2
#: Stretches a row's key until its fractional part is as good as random, but rounding still cannot move it.
_STRETCH = 1e4 * _GOLDEN


@dataclass(frozen=True)
class Layout:
    """Standardises some columns, and gives them an order and signs that the table's own do not change."""

    standardiser: Standardiser
    order: Array
    signs: Array
    two_valued: Array

    @classmethod
    def of(cls, reference: Reference, columns: Array) -> "Layout":
        contrast = reference.contrast[columns].round(9)  # Ties stay ties.
        order = np.argsort(-np.abs(contrast), kind="stable")
        return cls(
            reference.standardiser(columns),
            order,
            np.where(contrast[order] < 0, -1.0, 1.0),
            reference.sample.moments.binary[columns[order]],
        )

    @property
    def columns(self) -> Array:
        return self.standardiser.columns[self.order]

    @rowwise(ndim=2)
    def read(self, covariates: Covariates, rows: Array) -> Array:
        block = self.standardiser.read(covariates, rows).T[self.order]
        block *= self.signs[:, None]
        return block.T

    def raw(self, at: int, value: float) -> float:
        """The value of the covariate in position `at` that reads as `value`."""
        place = self.order[at]
        return float(
            self.standardiser.centre[place] + self.standardiser.spread[place] * self.signs[at] * value
        )


@dataclass(frozen=True)
class Training:
    """At most about `size` rows of the sample. Small arms are kept whole."""

    reference: Reference
    size: int
    outcome: Array | None = None

    @property
    def is_whole(self) -> bool:
        return len(self.reference.sample) <= self.size

    @cached_property
    def lots(self) -> Array:
        """For each row of the sample, a number that is below 1 if it is drawn. It depends only on the row's
        values."""
        sample, key = self.reference.sample, self.reference.squared_distance
        for at, each in enumerate([sample.assigned, sample.weights, self.outcome]):
            if each is not None:
                centred = each - each.sum() / len(sample)
                key = key + np.sqrt(at + 2) * np.abs(centred) / (
                    np.sqrt(centred @ centred / len(sample)) or 1.0
                )
        counts = np.array([len(rows) for rows in sample.arms])
        left = (self.size - np.r_[0, np.sort(counts).cumsum()[:-1]]) / np.arange(len(counts), 0, -1)
        return _lots(key, sample.arms, np.maximum(counts / left.max(), 1.0))

    @cached_property
    def rows(self) -> Array:
        return self.reference.sample.rows if self.is_whole else np.flatnonzero(self.lots < 1)

    def fetch(self, layout: Layout, *vectors: Array) -> tuple[Array, ...]:
        """The covariates of `rows`, and those rows of each of `vectors`."""
        table = layout.read(self.reference.sample.covariates, self.rows)
        return gathered(table, *(each[self.rows] for each in vectors))


@rowwise(keep=True)
def _lots(key: Array, arms: list[Array], scales: Array) -> Array:
    lots = _STRETCH * key
    for rows, scale in zip(arms, scales, strict=True):
        own = pd.Series(lots[rows])
        if own.duplicated().any():  # Equal rows must not all be drawn together.
            own += _GOLDEN * own.groupby(own, sort=False).cumcount()
        lots[rows] = scale * (own.to_numpy() % 1)
    return lots
