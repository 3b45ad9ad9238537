"""How far apart the arms are, or how strongly a dose goes with each covariate."""

import numpy as np

from .._types import Array
from ..data import Sample


def arm_means(sample: Sample, weights: Array | None) -> Array:
    """The mean of each column (the last axis) in the treated and in the controls; None is before
    weighting."""
    treatment = sample.treatment
    if weights is None:
        return sample.moments.mean[list(treatment.compared)]
    shares = np.zeros((2, len(sample)))
    for at, arm in enumerate(treatment.compared):
        rows = treatment.arms[arm]
        shares[at, rows] = weights[rows] / weights[rows].sum()
    return shares @ sample.covariates.values


def imbalance(sample: Sample, weights: Array | None, focal: int | None) -> Array:
    """The SMD of each column or, for a dose, its correlation. Both divide by SDs from before weighting."""
    doses = sample.treatment.doses
    if doses is None:
        treated, control = arm_means(sample, weights)
        return (treated - control) / sample.moments.unit(focal)
    before = sample.weights / sample.weights.sum()
    shares = before if weights is None else weights / weights.sum()
    covariance = (shares * (doses - shares @ doses)) @ sample.covariates.values
    return covariance / (np.sqrt(before @ (doses - before @ doses) ** 2) * sample.moments.overall_unit)
