"""Finds values so far from all the others that they decide a covariate's mean, such as 9999 for "unknown"."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ..data import TreatedSample
from ..partitions import gathered, is_partitioned, largest

#: An outlier lies this many times as far from the mean as any other value.
_APART = 5.0
#: They are sought among this share of the rows, within these counts.
_SHARE, _FEWEST, _MOST = 0.05, 5, 1000
#: More different values than this are a tail of the distribution, and no mistake.
_MOST_VALUES = 3
#: An outlier in one arm makes its variance at least this many times another's.
_VARIANCE_RATIO = 2.0


@dataclass(frozen=True)
class Outlier:
    covariate: Hashable
    value: float
    count: int
    #: The label of its row, where that is known.
    row: Hashable | None
    #: The farthest of the other values.
    runner_up: float

    def __str__(self) -> str:
        where = (
            f"{self.count:,} rows"
            if self.count > 1
            else "one row"
            if self.row is None
            else f"row {self.row!r}"
        )
        return (
            f"{self.covariate} has an outlier: it is {self.value:.6g} in {where}, and no other value is "
            f'beyond {self.runner_up:.4g}. If that is a mistake or a code for "missing", correct it or make '
            "it NaN."
        )


def find_outliers(sample: TreatedSample, suspects: Sequence[int] = ()) -> list[Outlier]:
    """Among the columns `suspects`, and those that vary far more in one arm than in another."""
    covariates, moments, found = sample.covariates, sample.moments, []
    suspected = moments.variance.max(axis=0) > _VARIANCE_RATIO * moments.variance.min(axis=0)
    suspected[list(suspects)] = True
    suspected[sample.gaps.columns[sample.gaps.two_valued]] = False
    count = int(np.clip(_SHARE * len(sample), _FEWEST, _MOST)) + 1
    for column in np.flatnonzero(suspected & ~moments.binary).tolist():
        values, centre = covariates.column(column), moments.overall_mean[column]
        rows = largest(np.abs(values - centre), count)
        (far,) = gathered(values[rows])
        order = np.argsort(-np.abs(far - centre), kind="stable")
        far, distances = far[order] + covariates.origin[column], np.abs(far[order] - centre)
        cuts = np.flatnonzero(distances[:-1] > _APART * distances[1:]) + 1
        if not len(cuts) or len(np.unique(far[: cuts[0]])) > _MOST_VALUES:
            continue
        row = None if is_partitioned(rows) else sample.label(rows[order[0]])
        found.append(Outlier(covariates.sources[column], far[0], int(cuts[0]), row, far[cuts[0]]))
    return found
