"""Covariates, treatment and sampling weights, checked against each other."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..errors import DataError
from .covariates import Covariates, read_covariates
from .moments import Moments, measure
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

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def moments(self) -> Moments:
        covariates = self.covariates
        return measure(covariates.read, covariates.values.shape[1], self.treatment.arms, self.weights)

    def outcome(self, y: Any) -> Array:
        """The outcome of each row as floats, from one value for each of the caller's rows."""
        vector = aligned(y, "outcome", len(self if self.kept is None else self.kept), self.index)
        subject = describe("outcome", vector)
        _refuse_among_covariates(vector, subject, self.covariates)
        values = numbers_of(vector if self.kept is None else vector[self.kept], subject)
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
    X: Any, t: Any, sample_weight: Any = None, treatment_value: Hashable = 1, control_value: Hashable = 0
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
    return Sample(
        covariates, read_treatment(vector, subject, treatment_value, control_value), weights, index, kept
    )


def _refuse_among_covariates(vector: pd.Series | Array, subject: str, covariates: Covariates) -> None:
    name = getattr(vector, "name", None)
    if isinstance(name, str) and covariates.index is not None and name in covariates.sources:
        raise DataError(f"{subject} is also among the covariates. Remove it from them.")
