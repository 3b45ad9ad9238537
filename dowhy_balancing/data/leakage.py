"""Refuses a treatment or an outcome that is itself among the covariates."""

from typing import Any

import numpy as np

from .._types import Array
from ..errors import DataError
from ..partitions import gathered, numbered
from .covariates import Covariates
from .vectors import describe

#: So many rows settle whether one column is a function of another.
_ROWS = 20_000


def refuse_among_covariates(role: str, vector: Any, values: Array, covariates: Covariates) -> None:
    """`values` are `vector` as numbers.

    A Series keeps its name through any arithmetic, so a shared name only raises the question. It is the
    covariate if it is a simple function of it, such as its logarithm.
    """
    name = getattr(vector, "name", None)
    if not np.isscalar(name) or covariates.index is None or name not in covariates.sources:
        return
    columns = np.flatnonzero([source == name for source in covariates.sources])
    column = next(each for each in covariates.columns if each.name == name)
    rows = numbered(values, len(values) // _ROWS + 1)
    block, found = gathered(covariates.read(rows, columns), values[rows])
    observed = column.observed(block)
    is_number = isinstance(observed, np.ndarray)
    own = observed if is_number else np.where(observed.codes < 0, np.nan, observed.codes)
    both = ~np.isnan(own + found)
    order = np.argsort(own[both])
    tied, steps = np.diff(own[both][order]) == 0, np.diff(found[both][order].astype(float))
    turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
    if steps.any() and not steps[tied].any() and (not is_number or turns <= (np.count_nonzero(steps) > 2)):
        raise DataError(f"{describe(role, vector)} is also among the covariates. Remove it from them.")
