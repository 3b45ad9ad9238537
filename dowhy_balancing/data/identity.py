"""Which rows a result came from, and which of them another result shares."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..errors import DataError
from ..partitions import is_partitioned, refusal, totals
from .covariates import Covariates
from .labels import group_labels, key_of
from .vectors import describe

#: So many covariates are ample to tell rows apart.
_MOST_COLUMNS = 30
#: Values identify rows if fewer than this share of them repeat. As many may then match by chance.
_CHANCE = 0.01
#: A match on only some of the columns must be this common.
_BEYOND_CHANCE = 0.1
_TREATMENT = ("treatment",)


@dataclass(frozen=True, eq=False)
class Clusters:
    """Row i is in the cluster `labels[codes[i]]`."""

    codes: Array
    labels: pd.Index
    subject: str
    #: In a stratified design, the stratum of each label. They are the whole design's, even in a subgroup.
    strata: pd.Index | None = None
    #: The labels as they were typed, where those are text.
    spellings: list[Hashable] | None = None

    @classmethod
    def of(cls, vector: Any, role: str = "cluster") -> "Clusters":
        spellings = None
        if vector.dtype.kind in "biuf":
            codes, labels = pd.factorize(vector, sort=True)
        else:
            codes, spellings = group_labels(vector)
            labels = list(map(key_of, spellings))
            numbers = pd.to_numeric(pd.Series(labels, dtype=object).map(str), errors="coerce")
            if numbers.notna().all() and numbers.is_unique:  # Another table may hold these codes as numbers.
                labels = numbers.tolist()
        return cls(codes, pd.Index(labels, tupleize_cols=False), describe(role, vector), None, spellings)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(totals(self.codes)))

    @property
    def dof(self) -> int:
        """Clusters less strata, among those that have rows (Korn and Graubard, 1999)."""
        strata = 1 if self.strata is None else self.strata[np.flatnonzero(totals(self.codes))].nunique()
        return max(self.count - strata, 1)

    def take(self, rows: Array) -> "Clusters":
        return replace(self, codes=self.codes[rows])


@dataclass(frozen=True, eq=False)
class Origin:
    """A table as it was first read."""

    covariates: Covariates
    #: Each row's index label, or else its position.
    labels: pd.Index | None
    #: Of lazy data, something that is equal only for the same rows.
    token: Hashable = None

    def is_same(self, other: "Origin") -> bool:
        return self.covariates.values is other.covariates.values or (
            self.token is not None and self.token == other.token
        )

    def positions_in(self, other: "Origin", outcomes: tuple[Array | None, ...] = (None,)) -> Array:
        """For each row, the same row's position in `other`, or −1.

        Labels alone will not do: unrelated tables both count from zero, and a subset may have been
        renumbered. So rows are the same where the values bear their labels out, or identify them alone.
        `outcomes` are the two tables' own, which may tell where the covariates were transformed.
        """
        theirs = set(other.covariates.sources)
        names = [name for name in dict.fromkeys(self.covariates.sources) if name in theirs][:_MOST_COLUMNS]
        if self.covariates.treatment is not None and other.covariates.treatment is not None:
            names.append(_TREATMENT)
        by_label = _matched(self.labels, other.labels)
        if not names:
            return by_label
        own, others = self._values(names), other._values(names)
        shared = by_label >= 0
        agrees = (own[shared] == others[by_label[shared]]).all(axis=0)
        if shared.any() and agrees.all():
            return by_label
        is_identified = False
        for count in (len(names), len(names) - (_TREATMENT in names)):
            keys = (
                [
                    pd.util.hash_pandas_object(pd.DataFrame(each[:, :count]), index=False)
                    for each in (own, others)
                ]
                if count
                else []
            )
            if keys and all(each.duplicated().mean() < _CHANCE for each in keys):
                is_identified, by_value = True, _matched(*keys)
                if np.count_nonzero(by_value >= 0) > _CHANCE * min(len(own), len(others)):
                    return by_value
        columns = list(zip(own.T, others.T, strict=True))
        if all(each is not None for each in outcomes):
            columns.append(tuple(map(pd.util.hash_array, outcomes)))
        # Some columns may have been rescaled or recoded, and the rest still identify the rows.
        kept = [pair for pair in columns if np.isin(*sorted(pair, key=len)).mean() > _CHANCE]
        together = [
            pd.util.hash_pandas_object(pd.DataFrame(np.transpose(each)), index=False)
            for each in zip(*kept, strict=True)
        ]
        for keys in (together, *(list(map(pd.Series, pair)) for pair in kept)):
            if keys and all(each.duplicated().mean() < _CHANCE for each in keys):
                by_value = _matched(*keys)
                if np.count_nonzero(by_value >= 0) > _BEYOND_CHANCE * min(len(own), len(others)):
                    return by_value
        if shared.any() and (agrees & (own[shared] != own[shared][0]).any(axis=0)).any():
            return by_label
        if shared.any() and not is_identified:
            found = _matched(
                *(pd.util.hash_pandas_object(pd.DataFrame(each), index=False) for each in (own, others))
            )
            if np.count_nonzero(found >= 0) == min(len(own), len(others)):
                raise DataError(
                    "The rows of one effect may be among the other's, but neither their index nor their "
                    "values can tell. Fit on frames that keep one index for the same rows, and have "
                    "different labels for different rows."
                )
        return np.full(len(own), -1)

    def _values(self, names: list[Hashable]) -> Array:
        """A hash of each value. Numbers are rounded, as each table shifts its columns in its own way."""
        columns = (
            pd.Series(self.covariates.treatment) if name is _TREATMENT else self.covariates.observed(name)
            for name in names
        )
        plain = (
            each.astype(np.float32) if each.dtype.kind in "iuf" else each.astype(str) for each in columns
        )
        return np.column_stack([pd.util.hash_pandas_object(each, index=False) for each in plain])


def _matched(own: Any, others: Any) -> Array:
    """The position of each of `own` among `others`, or −1. The k-th copy of a value goes with the k-th."""
    codes = pd.factorize(
        pd.Index(own).to_flat_index().append(pd.Index(others).to_flat_index()), use_na_sentinel=False
    )[0]
    keys = [
        each * len(codes) + pd.Series(each).groupby(each).cumcount().to_numpy()
        for each in np.split(codes, [len(own)])
    ]
    return pd.Index(keys[1]).get_indexer(keys[0])


@dataclass(frozen=True, eq=False)
class Rows:
    origin: Origin
    #: Their positions in it, unless they are all of its rows.
    ids: Array | None = None
    #: An outcome on these rows, to help in recognising them.
    outcome: Array | None = None

    @classmethod
    def of(cls, covariates: Covariates) -> "Rows":
        return cls(
            Origin(
                covariates, pd.RangeIndex(len(covariates)) if covariates.index is None else covariates.index
            )
        )

    def take(self, rows: Array) -> "Rows":
        return Rows(self.origin, rows if self.ids is None else self.ids[rows])

    def is_same(self, other: "Rows") -> bool:
        return self.origin.is_same(other.origin) and self.ids is other.ids


def numbered_together(samples: list[Rows]) -> list[Array]:
    """A number for each row of each sample, equal for rows that are the same."""
    known: list[tuple[Origin, Array, Array | None]] = []
    found, count = [], 0
    for rows in samples:
        numbers = next((each for origin, each, _ in known if origin.is_same(rows.origin)), None)
        if numbers is None:
            if is_partitioned(rows.origin.covariates):
                raise refusal("Combining effects from different rows, or with and without clusters,")
            numbers = count + np.arange(len(rows.origin.covariates))
            outcome = rows.outcome if rows.ids is None else None
            for origin, theirs, other in known:
                positions = rows.origin.positions_in(origin, (outcome, other))
                numbers = np.where(positions >= 0, theirs[positions], numbers)
            known.append((rows.origin, numbers, outcome))
            count += len(numbers)
        found.append(numbers if rows.ids is None else numbers[rows.ids])
    return found
