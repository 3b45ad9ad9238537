"""Subgroups of the rows, from one or more columns."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..errors import DataError
from .columns import as_numbers
from .frames import as_pandas
from .labels import group_labels
from .sample import Sample
from .vectors import columns_of

MAX_GROUPS = 200


def read_groups(sample: Sample, by: Any, bins: int) -> tuple[list[Hashable], dict[Hashable, Array]]:
    """The names of the columns, and the rows of each combination. Numbers with many values are binned."""
    by = as_pandas(by)
    columns = (
        columns_of(by, "subgroup column")
        if isinstance(by, pd.DataFrame)
        else {getattr(by, "name", None) or "group": by}
    )
    coded = [
        _levels(pd.Series(sample.own_rows(each, "subgroup")), name, bins) for name, each in columns.items()
    ]
    cells, codes = np.unique(np.column_stack([codes for codes, _ in coded]), axis=0, return_inverse=True)
    if len(cells) > MAX_GROUPS:
        raise DataError(
            f"{list(columns)} make {len(cells):,} subgroups, above the limit of {MAX_GROUPS}. Use fewer "
            "columns, "
            "or merge their levels."
        )
    groups: dict[Hashable, Array] = {}
    for code, cell in enumerate(cells):
        label = tuple(labels[at] for at, (_, labels) in zip(cell, coded, strict=True))
        groups[label if len(label) > 1 else label[0]] = np.flatnonzero(codes.ravel() == code)
    return list(columns), groups


def _levels(column: pd.Series, name: Hashable, bins: int) -> tuple[Array, list[Hashable]]:
    if as_numbers(column, f"The subgroup column {name!r}") is not None and column.nunique() > bins:
        binned = pd.qcut(column, bins, duplicates="drop")
        # A column that is mostly one value has one quantile bin, which would split nothing.
        column = binned if binned.nunique() > 1 else pd.cut(column, [-np.inf, column.median(), np.inf])
    codes, labels = group_labels(column)
    return np.where(codes < 0, len(labels), codes), [*labels, "missing"]
