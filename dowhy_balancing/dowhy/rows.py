"""Options with one value for each row, kept with their rows however a refuter resamples the data."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..data.vectors import aligned
from ..errors import DataError, unknown_name


def column_of(data: pd.DataFrame, name: Hashable, role: str) -> pd.Series:
    if name not in data.columns:
        raise DataError(unknown_name(f"{role} column", name, data.columns))
    return data[name]


@dataclass(frozen=True)
class RowOptions:
    """Each is the name of a column, or values for the rows of `data`, the frame of the first estimate."""

    data: pd.DataFrame
    options: dict[str, Any]
    #: The treatment and the outcome. A refuter changes either these or the other columns, and never both.
    roles: list[Hashable]

    @classmethod
    def of(cls, data: pd.DataFrame, options: Mapping[str, Any], roles: list[Hashable]) -> "RowOptions":
        found = {
            name: given
            if _is_name(given)
            else pd.Series(aligned(given, name, len(data), data.index), copy=True).set_axis(data.index)
            for name, given in options.items()
            if given is not None
        }
        return cls(data, found, roles)

    def on(self, data: pd.DataFrame) -> dict[str, pd.Series]:
        """Their values on the rows of `data`, which is the first frame or a refuter's version of it."""
        return {
            name: column_of(data, given, name)
            if _is_name(given)
            else given.iloc[self._positions(data, name)].set_axis(data.index)
            for name, given in self.options.items()
        }

    def _positions(self, data: pd.DataFrame, name: str) -> Array:
        """Where each row came from. Labels can repeat or be reset, so the rows' values have a say too."""
        if data is self.data or data[self.data.columns].equals(self.data):
            return np.arange(len(data))
        values = pd.factorize(self.options[name])[0]
        for own, new in self._keys(data):
            keys, first, inverse = np.unique(own, return_index=True, return_inverse=True)
            places = pd.Index(keys).get_indexer(new)
            if places.min() >= 0 and np.array_equal(values[first][inverse], values):
                return first[places]
        raise DataError(
            f"The {name} was given as values, and the refuter's rows cannot be traced back to them. Put it "
            "in the data, and give the name of that column."
        )

    def _keys(self, data: pd.DataFrame) -> Iterator[list[Array]]:
        everything, others = list(self.data), [name for name in self.data if name not in self.roles]
        for columns, labelled in (
            (everything, True),
            (self.roles, True),
            (others, True),
            (everything, False),
        ):
            # The dummy-outcome refuter changes the dtypes.
            tables = (each[columns].apply(_plain) for each in (self.data, data))
            yield [pd.util.hash_pandas_object(table, index=labelled).to_numpy() for table in tables]


def _is_name(given: Any) -> bool:
    return np.isscalar(given) or (isinstance(given, tuple) and all(isinstance(each, str) for each in given))


def _plain(column: pd.Series) -> pd.Series:
    return column.astype(float if column.dtype.kind in "biuf" else str)
