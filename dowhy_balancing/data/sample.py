"""Covariates, treatment and sampling weights, checked against each other."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._types import Array
from ..errors import DataError, unknown_name
from ..partitions import numbered
from .covariates import Covariates
from .frames import as_pandas
from .labels import group_labels
from .moments import Moments, Reader, measure, measure_sparse
from .reading import read_covariates
from .treatment import Treatment, missing_treatment, read_treatment
from .vectors import aligned, describe, numbers_of, read_weights, refuse_gaps

DROP = 'Pass missing="drop" to leave those rows out.'


@dataclass(frozen=True)
class Sample:
    """The rows that an analysis uses."""

    covariates: Covariates
    treatment: Treatment
    #: Sampling weights, all positive.
    weights: Array
    #: The index of the caller's X, if it had one.
    index: pd.Index | None = None
    #: Which of the caller's rows these are, if some were left out.
    kept: Array | None = None
    #: Weights to stay close to, such as inverse propensities. They leave the target as it is.
    base_weights: Array | None = None
    #: How many rows were left out, and why.
    left_out: tuple[tuple[int, str], ...] = ()

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def moments(self) -> Moments:
        covariates = self.covariates
        if covariates.is_sparse:
            return measure_sparse(covariates.values, self.treatment.arms, self.weights)
        return self.measure(Covariates.read, covariates.width)

    def measure(self, read: Reader, width: int) -> Moments:
        """The moments of other functions of the covariates."""
        return measure(read, width, self.covariates, self.treatment.arms, self.weights)

    @property
    def rows(self) -> Array:
        return numbered(self.weights)

    def take(self, rows: Array) -> "Sample":
        """A subgroup, as a sample of its own."""
        base_weights = None if self.base_weights is None else self.base_weights[rows]
        return Sample(
            self.covariates.take(rows),
            self.treatment.take(rows),
            self.weights[rows],
            base_weights=base_weights,
        )

    def without(self, rows: Array, reason: str) -> "Sample":
        """The same analysis, with the rows in this mask left out too."""
        kept = np.ones(len(self), dtype=bool) if self.kept is None else self.kept.copy()
        kept[np.flatnonzero(kept)[rows]] = False
        left_out = (*self.left_out, (int(rows.sum()), reason))
        return replace(self.take(np.flatnonzero(~rows)), index=self.index, kept=kept, left_out=left_out)

    def observed_on(self, *outcomes: Any) -> "Sample":
        """Without the rows that lack any of `outcomes`. This very sample if none does."""
        gaps = np.any([np.isnan(self.outcome(y, allow_gaps=True)) for y in outcomes], axis=0)
        return self.without(gaps, "with no outcome") if gaps.any() else self

    def base(self, rows: Array) -> Array:
        """The shares that the dispersion of these rows' weights is measured from."""
        base = (
            self.weights[rows] if self.base_weights is None else self.weights[rows] * self.base_weights[rows]
        )
        return base / base.sum()

    def with_base_weights(self, base_weight: Any) -> "Sample":
        vector = self.own_rows(base_weight, "base weight")
        subject = describe("base weight", vector)
        base_weights = read_weights(vector, subject)
        if zeros := np.count_nonzero(base_weights == 0):
            raise DataError(f"{subject} is zero in {zeros:,} rows. Make it positive, or drop those rows.")
        return replace(self, base_weights=base_weights)

    def own_rows(self, values: Any, role: str) -> pd.Series | Array:
        """From one value for each of the caller's rows, those of the rows in use."""
        vector = aligned(values, role, len(self if self.kept is None else self.kept), self.index)
        return vector if self.kept is None else vector[self.kept]

    def outcome(self, y: Any, allow_gaps: bool = False) -> Array:
        """The outcome of each row as floats, from one value for each of the caller's rows."""
        vector = self.own_rows(y, "outcome")
        subject = describe("outcome", vector)
        refuse_among_covariates(vector, subject, self.covariates)
        values = numbers_of(vector, subject)
        if not allow_gaps:
            refuse_gaps(np.isnan(values), subject, DROP)
        return values

    def numbers(self, values: Any, role: str, subject: str) -> Array:
        """Other weights for these rows, which may be zero or negative."""
        vector = self.own_rows(values, role)
        numbers = numbers_of(vector, describe(role, vector))
        refuse_gaps(np.isnan(numbers), subject, "Give those rows a weight, or zero.")
        return numbers

    def _cluster_codes(self, cluster: Any) -> tuple[Array, str]:
        vector = self.own_rows(cluster, "cluster")
        return cluster_codes(vector), describe("cluster", vector)

    def clusters(self, cluster: Any) -> Array:
        """A code for each row's cluster."""
        codes, subject = self._cluster_codes(cluster)
        refuse_gaps(codes < 0, subject, "Give those rows a cluster, or drop them.")
        if any(codes[rows].min() == codes[rows].max() for rows in self.treatment.arms):
            raise DataError(
                f"{subject} puts a whole arm in one cluster, which leaves no way to measure its error."
            )
        return codes

    def expand(self, values: Array, name: str) -> pd.Series | Array:
        """One value for each of the caller's rows, with zero for those left out."""
        if self.kept is not None:
            full = np.zeros(len(self.kept))
            full[self.kept] = values
            values = full
        return values if self.index is None else pd.Series(values, index=self.index, name=name)


def cluster_codes(vector: pd.Series | Array) -> Array:
    return pd.factorize(vector, sort=True)[0] if vector.dtype.kind in "biuf" else group_labels(vector)[0]


class Selection(NamedTuple):
    """The inputs of a fit, on the rows that it uses. The last three are as in `Sample`."""

    X: Any
    treatment: pd.Series | Array
    weights: Array
    row_index: pd.Index | None
    kept: Array | None
    left_out: tuple[tuple[int, str], ...]


def read_sample(
    X: Any,
    t: Any,
    sample_weight: Any = None,
    treatment_value: Hashable = 1,
    control_value: Hashable = 0,
    treatment_type: str = "auto",
    missing: str = "raise",
) -> Sample:
    """Check and encode the inputs of a fit. Rows are left out first, so that they affect no encoding."""
    X, vector, weights, index, kept, left_out = select_rows(X, t, sample_weight, missing)
    covariates, subject = read_covariates(X), describe("treatment", vector)
    refuse_among_covariates(vector, subject, covariates)
    treatment = read_treatment(vector, subject, treatment_value, control_value, treatment_type)
    covariates = replace(covariates, doses=treatment.codes if treatment.doses is None else treatment.doses)
    if sample_weight is not None:
        weights /= weights.max()
    return Sample(covariates, treatment, weights, index, kept, left_out=left_out)


def select_rows(X: Any, t: Any, sample_weight: Any, missing: str, outcomes: Sequence[Any] = ()) -> Selection:
    """Leaves out rows with no treatment, no weight, or a gap in any of `outcomes`."""
    if missing not in ("raise", "drop"):
        raise ValueError(unknown_name("missing", missing, ("raise", "drop")))
    given, X = X, as_pandas(X)
    if not hasattr(X, "shape"):
        X = pd.DataFrame(X).add_prefix("x") if isinstance(X, list | tuple) else pd.DataFrame(X)
    index = X.index if isinstance(given, pd.DataFrame | pd.Series) else None
    if not X.shape:
        raise DataError("X must have one row for each unit and one column for each covariate.")
    rows = X.shape[0]
    vector = aligned(t, "treatment", rows, index)
    subject = describe("treatment", vector)

    left_out, gone = [], missing_treatment(vector)
    if gone.any():
        empty = gone.copy()
        empty[gone] = _blank_rows(_take(X, gone))
        if missing == "raise":
            refuse_gaps(gone[~empty], subject, DROP)
        left_out += [(int(empty.sum()), "wholly empty"), (int((gone & ~empty).sum()), "with no treatment")]
    weights = np.ones(rows)
    if sample_weight is not None:
        survey = aligned(sample_weight, "sampling weight", rows, index)
        weights[~gone] = read_weights(survey[~gone], describe("sampling weight", survey))
        left_out.append((int(np.count_nonzero(weights == 0)), "with a sampling weight of zero"))
        gone = gone | (weights == 0)
    for y in outcomes:
        gaps = np.zeros(rows, dtype=bool)
        gaps[~gone] = np.isnan(numbers_of(aligned(y, "outcome", rows, index)[~gone], "The outcome"))
        left_out.append((int(gaps.sum()), "with no outcome"))
        gone = gone | gaps
    kept = ~gone if gone.any() else None
    if kept is not None:
        X, vector, weights = _take(X, kept), vector[kept], weights[kept]
    return Selection(X, vector, weights, index, kept, tuple(each for each in left_out if each[0]))


def _take(X: Any, mask: Array) -> Any:
    return sparse.csr_array(X)[mask] if sparse.issparse(X) else X[mask]


def _blank_rows(X: Any) -> Array:
    if sparse.issparse(X) or 0 in X.shape:
        return np.zeros(X.shape[0], dtype=bool)
    return np.all([missing_treatment(column) for _, column in pd.DataFrame(X).items()], axis=0)


def refuse_among_covariates(vector: pd.Series | Array, subject: str, covariates: Covariates) -> None:
    name = getattr(vector, "name", None)
    if name is None or covariates.index is None or name not in covariates.sources:
        return
    # A name survives a transformation such as log(y), so it decides. But a default name such as 0 can belong
    # to two different columns, so for those the values decide.
    if not isinstance(name, str):
        column = covariates.decoded()[name].to_numpy()
        if not np.array_equal(column, np.asarray(vector)):
            return
    raise DataError(
        f"{subject} is also among the covariates. Remove it from them, or rename it if it only shares a name."
    )
