"""Dask frames and arrays, split into partitions that stay in step with each other."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from ..partitions import Partitioned
from .frames import is_dask
from .vectors import describe


def _is_frame(data: Any) -> bool:
    return hasattr(data, "divisions")


def split(data: Any) -> Partitioned:
    """Each partition as a pandas object or an array."""
    if _is_frame(data):
        # Full optimisation would also merge partitions, and differently for each set of columns.
        return Partitioned.of(data.simplify().to_delayed(optimize_graph=False))
    if data.ndim not in (1, 2):
        raise DataError(f"A Dask array must have one row for each unit, not shape {data.shape}.")
    return Partitioned.of((data.rechunk({1: -1}) if data.ndim == 2 else data).to_delayed().ravel())


def split_like(X: Any, vector: Any, role: str) -> Partitioned:
    """One value for each row of X, in the same partitions."""
    subject = describe(role, vector) if _is_frame(vector) or not is_dask(vector) else f"The {role}"
    if not _is_frame(X) and not _is_frame(vector) and not np.isnan(X.shape[0] + np.shape(vector)[0]):
        import dask.array

        if len(vector) != len(X):
            raise DataError(
                f"{subject} has {len(vector):,} rows but X has {len(X):,}. Take both from one table."
            )
        vector = dask.array.asarray(vector).rechunk({0: X.chunks[0]})
    if not is_dask(vector) or _is_frame(vector) != _is_frame(X):
        kind = "frame" if _is_frame(X) else "array"
        raise DataError(f"X is a Dask {kind}, but {subject.lower()} is not. Take both from one Dask {kind}.")
    parts, count = split(vector), X.npartitions if _is_frame(X) else X.numblocks[0]
    if len(parts.stored or ()) != count:
        raise DataError(f"{subject} is not partitioned as X is. Take both from one table.")
    return parts


def located(position: int | None, function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `function` on one partition. The counts in its errors are that partition's, so they say which."""
    try:
        return function(*arguments)
    except DataError as error:
        raise DataError(f"In partition {position}: {error}" if position is not None else str(error)) from None


def fingerprint(rows: Any) -> int:
    """Changes if the rows are others, or in another order."""
    probe = pd.DataFrame(rows[:: len(rows) // 256 + 1])
    hashes = pd.util.hash_pandas_object(probe, categorize=False).to_numpy()
    return int(hashes @ np.arange(1, 2 * len(hashes), 2, dtype=np.uint64)) + len(rows)


def joined(values: Partitioned, inputs: list[tuple[Any, Partitioned]], sizes: list[int], name: str) -> Any:
    """A lazy Series or array. `values` is a function of the rows of `inputs`, which begin with X."""
    X = inputs[0][0]
    if not _is_frame(X):
        return values.to_dask(sizes)
    import dask.dataframe

    # Only a mapped column can be assigned to a frame whose index repeats, as that of Parquet files does.
    function = values.as_function([parts for _, parts in inputs])
    return dask.dataframe.map_partitions(function, *(given for given, _ in inputs), meta=(name, float))
