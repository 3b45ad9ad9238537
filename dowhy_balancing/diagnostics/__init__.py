"""Diagnostics of weights, whoever made them."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from ..data import read_sample
from ..data.frames import is_dask
from ..data.partitioned import read_partitioned
from ..estimands import resolve_target
from .table import full_table, read_other_weights

__all__ = ["balance_table"]


def balance_table(
    X: Any,
    t: Any,
    weights: Any = None,
    target: str = "ate",
    *,
    sample_weight: Any = None,
    extra: Any = None,
    by: Any = None,
    treatment_value: Hashable | None = None,
    control_value: Hashable | None = None,
) -> pd.DataFrame:
    """Tabulate each covariate's balance under weights from anywhere.

    Parameters
    ----------
    X, t
        The covariates, and each row's arm or dose.
    weights
        One set of weights, or a mapping of several by name, each including any sampling weights.
        With none, the table has only the columns for before weighting.
    target
        It decides only which SD an SMD divides by.
    sample_weight
        Sampling weights, for the columns before weighting.
    extra, by
        As in `BalancingWeights.balance_table`.
    treatment_value, control_value
        The two arms to compare.

    Returns
    -------
    DataFrame
        A row for each covariate or level, with its SMD, variance ratio, KS distance and means under
        each set of weights. For a dose, its correlations.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import balance_table
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> propensity = 1 / (1 + np.exp(-X[:, 0]))
    >>> table = balance_table(X, t, {"ipw": t / propensity + (1 - t) / (1 - propensity)})
    >>> list(table.filter(like="smd"))
    ['smd_before', 'smd_ipw']
    """
    read = read_partitioned if is_dask(X) else read_sample
    sample = read(X, t, sample_weight, treatment_value, control_value, "auto", None)
    named = {} if weights is None else weights if isinstance(weights, Mapping) else {"after": weights}
    return full_table(
        sample, read_other_weights(sample, named), resolve_target(target).focal(sample), extra, by
    )
