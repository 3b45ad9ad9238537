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
class Tilt:
    """Shares that were fitted to give some features a target's means, whatever rows were sampled."""

    #: Those features on the sample's rows, after a constant and less the target's means; and their penalties.
    features: Array
    ridge: Array
    #: The same on the target's own rows, times their shares, where they are a sample.
    outside: Array | None = None
    target: Covariates | None = None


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
    #: How the shares were fitted to a description of the population, if they were.
    tilt: Tilt | None = None
    #: Each row's part in the sampling error, where that is not its share, as for overlap weights.
    influence_shares: Array | None = None

    @classmethod
    def of(cls, sample: Sample, arm: int | None = None) -> "Population":
        """One arm of the sample, or all of it."""
        if arm is None:
            rows, arm_shares = sample.rows, sample.moments.share
        else:
            rows, arm_shares = sample.arms[arm], np.zeros(len(sample.arms))
            arm_shares[arm] = 1.0
        weights = sample.weights[rows]
        return cls(sample.covariates, rows, weights / weights.sum(), arm_shares)

    @property
    def terms(self) -> tuple[tuple[Array | float, Covariates], ...]:
        return self.evaluations or ((1.0, self.covariates),)

    def apply(self, function: RowFunction) -> Array:
        """h(z, function) for each row z."""
        return reduce(add, (factor * function(table, self.rows) for factor, table in self.terms))

    @property
    def sampling_shares(self) -> Array:
        return self.shares if self.influence_shares is None else self.influence_shares

    def influence(self, values: Array) -> Array:
        """Each row's contribution to the sampling error of the mean of `values`."""
        shares = self.sampling_shares
        return shares * (values - shares @ values) * self.sampled

    @property
    def outside(self) -> Covariates | None:
        """The rows of another sample that its mean depends on."""
        if self.tilt is not None:
            return self.tilt.target
        return None if self.internal else self.covariates

    def by_sample(self, influence: Array) -> tuple[Array | None, Array | None]:
        """Splits `influence` between the sample's rows and those of an outside sample."""
        if self.tilt is None:
            return (influence, None) if self.internal else (None, influence)
        features, outside = self.tilt.features, self.tilt.outside
        hessian = (features.T * self.shares) @ features + np.diag(self.tilt.ridge)
        slopes = np.linalg.lstsq(hessian, influence @ features, rcond=1e-12)[0]
        own = influence - self.shares * (features @ slopes)
        return own, None if outside is None else outside[:, 1:] @ slopes[1:]
