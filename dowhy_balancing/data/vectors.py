"""Inputs with one value for each row: outcomes and sampling weights."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..errors import DataError, listing, unknown_name
from .columns import as_numbers
from .frames import as_pandas
from .labels import group_labels, key_of

_OTHER_INDEX = (
    "{} has another index than {}, so their rows may not match. Align them with .loc, or pass .to_numpy() "
    "to match rows by position."
)


def describe(role: str, vector: Any) -> str:
    """How messages refer to an input: by its role, and by its name if it has one."""
    name = getattr(vector, "name", None)
    return f"The {role}" if name is None else f"The {role} {name!r}"


def aligned(vector: Any, role: str, rows: int, index: pd.Index | None) -> pd.Series | Array:
    """One value for each row of X, refusing anything that might pair values with the wrong rows."""
    given, vector = vector, as_pandas(vector)
    if vector is not given:
        index = None  # Other libraries have no index, so their rows match by position.
    if isinstance(vector, pd.DataFrame) and vector.shape[1] == 1:
        vector = vector.iloc[:, 0]
    subject = describe(role, vector)
    if isinstance(vector, pd.api.extensions.ExtensionArray):
        vector = pd.Series(vector, index=index if len(vector) == rows else None)
    if not isinstance(vector, pd.Series):
        vector = pd.Series(vector).to_numpy() if np.ma.is_masked(vector) else np.asarray(vector)
        if vector.ndim == 2 and vector.shape[1] == 1:
            vector = vector[:, 0]
        if vector.ndim != 1:
            raise DataError(f"{subject} has shape {vector.shape}. Give one value for each row of X.")
    if len(vector) != rows:
        raise DataError(f"{subject} has {len(vector):,} rows but X has {rows:,}. Take both from one table.")
    if index is not None and isinstance(vector, pd.Series) and not vector.index.equals(index):
        raise DataError(_OTHER_INDEX.format(subject, "X"))
    return vector


def common_index(inputs: Mapping[str, Any], index: pd.Index | None = None) -> pd.Index | None:
    """The index of the first of `inputs` that has one, after checking that the others do not contradict it.

    This is for rows that match by position, as beside an array. An index that only counts the rows agrees
    with any other, unless that has the same labels in another order. `index` is from an earlier call.
    """
    for role, each in inputs.items():
        if not isinstance(each, pd.Series | pd.DataFrame):
            continue
        if index is not None and len(index) == len(each) and not each.index.equals(index):
            counted = pd.RangeIndex(len(index))
            if not (counted.equals(index) or counted.equals(each.index)) or set(index) == set(each.index):
                raise DataError(
                    _OTHER_INDEX.format(describe(role, each if each.ndim == 1 else None), "the other inputs")
                )
        if index is None or index.equals(pd.RangeIndex(len(index))):
            index = each.index
    return index


def in_order_of(index: pd.Index, result: Any, subject: str) -> Any:
    """What a user's function returned for the rows of `index`. A Series is put back in their order."""
    if not isinstance(result, pd.Series) or len(result) != len(index) or result.index.equals(index):
        return result
    if index.is_unique and index.isin(result.index).all():
        if not result.index.equals(pd.RangeIndex(len(index))):
            return result.loc[index]
    elif result.index.equals(pd.RangeIndex(len(index))):
        return result
    raise DataError(
        f"{subject} returned a Series with another index than its data, so their rows may not match. "
        "Keep the index, or return .to_numpy() to match rows by position."
    )


def columns_of(table: Any, role: str) -> dict[Hashable, Any]:
    """The columns of a frame by name, or of an array by number."""
    if not hasattr(table, "columns"):
        return dict(enumerate(np.transpose(table)))
    if not table.columns.is_unique:
        repeated = listing(map(repr, table.columns[table.columns.duplicated()].unique()))
        raise DataError(f"More than one {role} is named {repeated}. Give each column its own name.")
    return dict(table.items())


def column_or_values(table: Any, given: Any, role: str) -> Any:
    """`given`, or the column of `table` that it names."""
    if not np.isscalar(given):
        return given
    if given not in list(table.columns):
        raise DataError(unknown_name(f"{role} column", given, table.columns))
    return table[given]


def numbers_of(vector: pd.Series | Array, subject: str) -> Array:
    """A numeric or yes/no vector as floats, with NaN where it is missing."""
    if isinstance(vector, np.ndarray) and vector.dtype.kind in "biuf" and not np.isinf(vector).any():
        return vector.astype(float)
    column = pd.Series(vector)
    numbers = as_numbers(column, subject)
    if numbers is not None:
        return numbers.copy()
    codes, labels = group_labels(column)
    keys = [key_of(label) for label in labels]
    for key, label in zip(keys, labels, strict=True):
        if not isinstance(key, int | float):
            raise DataError(
                f"{subject} holds text, such as {label!r}. Convert it to numbers (see decimal=, thousands= "
                "and na_values= in pandas.read_csv, and pandas.to_numeric)."
            )
    return np.array([*keys, np.nan], dtype=float)[codes]


def refuse_gaps(missing: Array, subject: str, remedy: str) -> None:
    if count := np.count_nonzero(missing):
        raise DataError(f"{subject} is missing in {count:,} of {len(missing):,} rows. {remedy}")


def read_weights(vector: pd.Series | Array, subject: str) -> Array:
    weights = numbers_of(vector, subject)
    refuse_gaps(np.isnan(weights), subject, "Give those rows a weight, or zero to leave them out.")
    if negative := np.count_nonzero(weights < 0):
        raise DataError(f"{subject} is negative in {negative:,} rows. Weights must be zero or more.")
    return weights
