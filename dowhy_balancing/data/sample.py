"""Covariates, treatment and sampling weights, checked against each other."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..errors import DataError
from .covariates import Covariates, read_covariates
from .labels import group_labels
from .moments import Moments, measure, measure_sparse
from .treatment import Treatment, missing_treatment, read_treatment
from .vectors import aligned, describe, numbers_of, read_weights, refuse_gaps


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

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def moments(self) -> Moments:
        covariates = self.covariates
        if covariates.is_sparse:
            return measure_sparse(covariates.values, self.treatment.arms, self.weights)
        return measure(covariates.read, covariates.width, self.treatment.arms, self.weights)

    def take(self, rows: Array) -> "Sample":
        """A subgroup, as a sample of its own."""
        base_weights = None if self.base_weights is None else self.base_weights[rows]
        return Sample(
            self.covariates.take(rows),
            self.treatment.take(rows),
            self.weights[rows],
            base_weights=base_weights,
        )

    def clusters(self, cluster: Any) -> Array:
        """A code for each row's cluster."""
        vector = self.own_rows(cluster, "cluster")
        subject = describe("cluster", vector)
        codes = pd.factorize(vector, sort=True)[0] if vector.dtype.kind in "biuf" else group_labels(vector)[0]
        refuse_gaps(codes < 0, subject, "Give those rows a cluster, or drop them.")
        return codes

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

    def outcome(self, y: Any) -> Array:
        """The outcome of each row as floats, from one value for each of the caller's rows."""
        vector = self.own_rows(y, "outcome")
        subject = describe("outcome", vector)
        _refuse_among_covariates(vector, subject, self.covariates)
        values = numbers_of(vector, subject)
        refuse_gaps(np.isnan(values), subject, "Drop those rows, and fit the weights on the rest.")
        return values

    def expand(self, values: Array, name: str) -> pd.Series | Array:
        """One value for each of the caller's rows, with zero for those left out."""
        if self.kept is not None:
            full = np.zeros(len(self.kept))
            full[self.kept] = values
            values = full
        return values if self.index is None else pd.Series(values, index=self.index, name=name)


def read_sample(
    X: Any,
    t: Any,
    sample_weight: Any = None,
    treatment_value: Hashable = 1,
    control_value: Hashable = 0,
    treatment_type: str = "auto",
) -> Sample:
    """Check and encode the inputs of a fit."""
    covariates = read_covariates(X)
    rows, index = len(covariates), covariates.index
    vector = aligned(t, "treatment", rows, index)
    subject = describe("treatment", vector)
    _refuse_among_covariates(vector, subject, covariates)

    kept = None
    if sample_weight is None:
        weights = np.ones(rows)
    else:
        given = aligned(sample_weight, "sampling weight", rows, index)
        weights = read_weights(given, describe("sampling weight", given))
        if not weights.all():
            kept = weights > 0
            covariates, vector, weights = covariates.take(kept), vector[kept], weights[kept]
    refuse_gaps(missing_treatment(vector), subject, "Drop those rows.")
    treatment = read_treatment(vector, subject, treatment_value, control_value, treatment_type)
    doses = treatment.codes if treatment.doses is None else treatment.doses
    return Sample(replace(covariates, doses=doses), treatment, weights, index, kept)


def _refuse_among_covariates(vector: pd.Series | Array, subject: str, covariates: Covariates) -> None:
    name = getattr(vector, "name", None)
    if isinstance(name, str) and covariates.index is not None and name in covariates.sources:
        raise DataError(f"{subject} is also among the covariates. Remove it from them.")
