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
    """The balance table for weights from anywhere: one set, or a mapping of several by name.

    `target` only decides which SD an SMD divides by. `extra` and `by` are as in a fit's `balance_table`.
    """
    read = read_partitioned if is_dask(X) else read_sample
    sample = read(X, t, sample_weight, treatment_value, control_value, "auto", None)
    named = {} if weights is None else weights if isinstance(weights, Mapping) else {"after": weights}
    return full_table(
        sample, read_other_weights(sample, named), resolve_target(target).focal(sample), extra, by
    )
