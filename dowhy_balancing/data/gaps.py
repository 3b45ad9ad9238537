"""Moments of the observed values of covariates that have gaps.

Such a covariate is held as two columns: its values with one number in every gap, and a flag for the gaps.
The moments of those two give the observed values' own, with no further pass over the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._types import Array
from .columns import Numeric
from .covariates import Covariates
from .moments import Moments

#: A share of observed values below this is what rounding leaves of none.
_NONE = 1e-9


@dataclass(frozen=True)
class Gaps:
    #: The columns of numbers that have gaps. Each one's flag is the next column.
    columns: Array
    #: What stands in their gaps.
    fill: Array
    two_valued: Array

    @classmethod
    def of(cls, covariates: Covariates) -> "Gaps":
        learned = covariates.learned or ()
        starts = np.cumsum([0, *(len(column.names) for column in learned)])
        found = {
            at: each
            for at, each in zip(starts, learned, strict=False)
            if isinstance(each, Numeric) and each.has_gaps
        }
        columns = np.array(list(found), dtype=int)
        fill = np.array([each.fill for each in found.values()], dtype=float) - covariates.origin[columns]
        return cls(columns, fill, np.array([each.two_valued for each in found.values()], dtype=bool))

    def __len__(self) -> int:
        return len(self.columns)

    def seen(self, means: Array) -> Array:
        """The share that is observed, from the means of all the columns. It is NaN where none is."""
        shares = 1 - means[..., self.columns + 1]
        return np.where(shares > _NONE, shares, np.nan)

    def means(self, means: Array) -> Array:
        """The means of all the columns, over observed values alone."""
        observed = means.copy()
        observed[..., self.columns] = self.fill + (means[..., self.columns] - self.fill) / self.seen(means)
        return observed

    def variances(self, means: Array, variances: Array) -> Array:
        """The variances of the columns with gaps, over observed values alone."""
        shift, seen = means[..., self.columns] - self.fill, self.seen(means)
        square = (variances[..., self.columns] + shift**2) / seen
        variance = square - (shift / seen) ** 2
        return np.where(variance <= 1e-12 * square, 0.0, variance)

    def moments(
        self, filled: Moments, covariates: Covariates, arms: Sequence[Array], weights: Array
    ) -> list[Moments]:
        """For each column with gaps, the moments of the rows that have it."""
        if not len(self):
            return []
        shares = (weights[rows] / weights[rows].sum() for rows in arms)
        squares = np.array(
            [
                each @ each - covariates.sums(rows, each * each)[self.columns + 1]
                for rows, each in zip(arms, shares, strict=True)
            ]
        )
        seen = self.seen(filled.mean)
        mass, mean, variance, concentration = map(
            np.nan_to_num,
            (
                filled.share[:, None] * seen,
                self.means(filled.mean)[:, self.columns],
                self.variances(filled.mean, filled.variance),
                squares / seen**2,
            ),
        )
        varies, correction = (
            filled.overall_variance[self.columns] > 0,
            1 / np.maximum(1 - concentration, 1e-12),
        )
        return [
            Moments(
                mass[:, k] / (mass[:, k].sum() or 1.0),
                mean[:, [k]] * varies[k],
                variance[:, [k]] * varies[k],
                correction[:, k],
                self.two_valued[[k]],
            )
            for k in range(len(self))
        ]
