"""A weighted set of rows, which is what an arm is reweighted to resemble."""

from dataclasses import dataclass

import numpy as np

from .._types import Array
from .covariates import Covariates
from .sample import Sample


@dataclass(frozen=True)
class Population:
    """Rows of `covariates`, with shares that sum to one."""

    covariates: Covariates
    rows: Array
    shares: Array
    #: The share of each arm's sampling weight that this holds, when it is made of whole arms.
    arm_shares: Array | None = None

    @classmethod
    def of(cls, sample: Sample, arm: int | None = None) -> "Population":
        """One arm of the sample, or all of it."""
        if arm is None:
            rows, arm_shares = np.arange(len(sample)), sample.moments.share
        else:
            rows, arm_shares = sample.treatment.arms[arm], np.zeros(len(sample.treatment.arms))
            arm_shares[arm] = 1.0
        weights = sample.weights[rows]
        return cls(sample.covariates, rows, weights / weights.sum(), arm_shares)
