"""The balance table."""

import numpy as np
import pandas as pd

from .._types import Array
from ..data import Sample


def arm_means(sample: Sample, weights: Array) -> Array:
    """The weighted mean of each column (the last axis) in each arm (the first)."""
    arms = sample.treatment.arms
    shares = np.zeros((len(arms), len(sample)))
    for arm, rows in enumerate(arms):
        shares[arm, rows] = weights[rows] / weights[rows].sum()
    return shares @ sample.covariates.values


def standardised_differences(sample: Sample, means: Array, focal: int | None) -> Array:
    """Treated less control means, over an SD taken before balancing."""
    return (means[sample.treatment.treated] - means[sample.treatment.control]) / sample.moments.unit(focal)


def balance_table(sample: Sample, weights: Array, focal: int | None) -> pd.DataFrame:
    """One row for each covariate or level, before and after weighting."""
    covariates, treatment = sample.covariates, sample.treatment
    means = {"before": sample.moments.mean, "after": arm_means(sample, weights)}
    table = {f"smd_{when}": standardised_differences(sample, each, focal) for when, each in means.items()}
    for when, each in means.items():
        table[f"treated_{when}"] = each[treatment.treated] + covariates.origin
        table[f"control_{when}"] = each[treatment.control] + covariates.origin
    return pd.DataFrame(table, index=pd.Index(covariates.names, name="covariate", tupleize_cols=False))
