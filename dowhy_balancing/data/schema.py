"""Learns how to encode partitioned covariates, from a digest of each partition."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._types import Array
from ..errors import DataError
from .columns import (
    Numeric,
    as_numbers,
    is_single,
    is_two_valued,
    learn,
    refuse_numeric_identifier,
    refuse_too_many_levels,
)
from .covariates import Covariates
from .reading import encoded, usable
from .vectors import columns_of


class Labels(NamedTuple):
    """Values, and how many rows each stands for."""

    values: pd.Series
    counts: Array


class _Column(NamedTuple):
    #: Of numbers, only their mean and a gap.
    labels: Labels
    #: The dtype's kind, or None for labels.
    kind: str | None = None
    ends: tuple[float, ...] = ()
    #: Whether the values are whole numbers, and all different.
    unique: bool = False
    two_valued: bool = False
    single: bool = False


class Digest(NamedTuple):
    digests: dict[Hashable, _Column]
    #: A few of the rows.
    probe: pd.DataFrame
    is_frame: bool


def count_labels(vector: Any) -> Labels:
    codes, values = pd.factorize(vector, use_na_sentinel=False)
    return Labels(pd.Series(values, name=getattr(vector, "name", None)), np.bincount(codes))


def pooled_labels(found: list[Labels]) -> Labels:
    found = [each for each in found if len(each.values)] or found[:1]
    columns = [each.values for each in found]
    if all(isinstance(column.dtype, pd.CategoricalDtype) for column in columns):
        joined = pd.api.types.union_categoricals(columns, ignore_order=True)
    else:
        joined = pd.concat(columns)
    codes, values = pd.factorize(joined, use_na_sentinel=False)
    counts = np.bincount(codes, np.concatenate([each.counts for each in found])).astype(int)
    return Labels(pd.Series(values, name=columns[0].name), counts)


def digest(X: Any) -> Digest:
    frame = pd.DataFrame(X, copy=False)
    if isinstance(X, np.ndarray):
        frame = frame.add_prefix("x")
    digests = {name: _digest(name, column) for name, column in columns_of(frame, "covariate").items()}
    return Digest(digests, frame.iloc[:: len(frame) // 16 + 1].copy(), not isinstance(X, np.ndarray))


def _digest(name: Hashable, column: pd.Series) -> _Column:
    numbers = as_numbers(column, f"Covariate {name!r}")
    if numbers is None:
        refuse_too_many_levels(name, column)
        return _Column(count_labels(column))
    seen = numbers[~np.isnan(numbers)]
    if not len(seen):
        return _Column(count_labels(numbers))
    counts = np.array([len(seen), len(numbers) - len(seen)])
    labels = Labels(pd.Series([seen.mean(), np.nan])[counts > 0], counts[counts > 0])
    ends = seen.min(), seen.max()
    unique = ends[1] - ends[0] >= len(numbers) - 1 and not (numbers % 1).any() and column.is_unique
    return _Column(labels, column.dtype.kind, ends, unique, is_two_valued(seen), is_single(column.dtype))


def covariates_from(partitions: list[Digest]) -> Covariates:
    """The encoding that all the rows together would get. It holds none of them."""
    partitions = [each for each in partitions if len(each.probe)]
    if not partitions:
        raise DataError("X has no rows to fit. Check the filters that made it.")
    is_frame = partitions[0].is_frame
    found = {
        name: _learn(name, [each.digests[name] for each in partitions], is_frame)
        for name in partitions[0].digests
    }
    columns, probe = [column for column, _ in usable(found)], partitions[0].probe
    parsed = [(column, column.parse(probe[column.name])) for column in columns]
    return encoded(parsed, len(probe), probe.index if is_frame else None).schema


def _learn(name: Hashable, digests: list[_Column], is_frame: bool) -> Any:
    labels, numeric = (
        pooled_labels([each.labels for each in digests]),
        [each for each in digests if each.kind],
    )
    if numeric and any(each.labels.values.notna().any() for each in digests if not each.kind):
        raise DataError(
            f"Covariate {name!r} holds numbers in some partitions and text in others. Give it one type."
        )
    if numeric and is_frame and numeric[0].kind in ("i", "u", "f"):
        rows, span = int(labels.counts.sum()), float(np.ptp([each.ends for each in numeric]))
        unique = span >= rows - 1 and all(each.unique for each in digests)
        refuse_numeric_identifier(name, rows, span, numeric[0].kind != "f", lambda: unique)
    found = learn(name, labels.values, labels.counts)
    if not (numeric and found and isinstance(found[0], Numeric)):
        return found
    two_valued = all(each.two_valued for each in numeric) and is_two_valued(
        np.ravel([each.ends for each in numeric])
    )
    return replace(found[0], two_valued=two_valued and found[0].has_gaps, single=numeric[0].single), found[1]
