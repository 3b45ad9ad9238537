"""A weighted set of rows, which is what an arm is reweighted to resemble."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from .._types import Array
from .covariates import Covariates
from .sample import Sample

#: A function of covariates and treatment, evaluated on some rows of a table.
RowFunction = Callable[[Covariates, Array], Array]


@dataclass(frozen=True)
class Population:
    """Rows of `covariates`, with shares that sum to one."""

    covariates: Covariates
    rows: Array
    shares: Array
    #: The share of each arm's sampling weight that this holds, when it is made of whole arms.
    arm_shares: Array | None = None
    #: Makes this a linear functional: row i stands for Σ coefficients[i] × f(row i of the table).
    evaluations: tuple[tuple[Array | float, Covariates], ...] | None = None
    #: Whether the rows are the sample's own, and if not, whether they are themselves a sample.
    internal: bool = True
    sampled: bool = True
    #: Functions of the rows whose population means are known, and so carry no sampling error.
    known: Array | None = None

    @classmethod
    def of(cls, sample: Sample, arm: int | None = None) -> "Population":
        """One arm of the sample, or all of it."""
        if arm is None:
            rows, arm_shares = sample.rows, sample.moments.share
        else:
            rows, arm_shares = sample.treatment.arms[arm], np.zeros(len(sample.treatment.arms))
            arm_shares[arm] = 1.0
        weights = sample.weights[rows]
        return cls(sample.covariates, rows, weights / weights.sum(), arm_shares)

    @property
    def terms(self) -> tuple[tuple[Array | float, Covariates], ...]:
        return self.evaluations or ((1.0, self.covariates),)

    def apply(self, function: RowFunction) -> Array:
        """h(z, function) for each row z."""
        return reduce(add, (factor * function(table, self.rows) for factor, table in self.terms))

    def influence(self, values: Array) -> Array:
        """Each row's contribution to the sampling error of the mean of `values`."""
        centred = values - self.shares @ values
        if self.known is not None:
            roots = np.sqrt(self.shares)
            centred = centred - self.known @ np.linalg.lstsq(self.known * roots[:, None], centred * roots)[0]
        return self.shares * centred * self.sampled
