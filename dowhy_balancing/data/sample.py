"""Covariates, treatment and sampling weights, checked against each other."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._types import Array
from ..errors import DataError, unknown_name
from ..partitions import numbered
from .covariates import Covariates
from .frames import as_pandas
from .gaps import Gaps
from .labels import group_labels
from .leakage import refuse_among_covariates
from .moments import Moments, Reader, measure, measure_sparse
from .reading import read_covariates
from .treatment import Treatment, missing_treatment, read_treatment
from .vectors import aligned, common_index, describe, numbers_of, read_weights, refuse_gaps

NO_TREATMENT, NO_OUTCOME = "with no treatment", "with no outcome"
MISSING = ("raise", "drop", "reweight")
#: One row with more than this share of an arm's sampling weight leaves the others no say.
_WHOLE_ARM = 0.99
#: So do a few rows, where all the others weigh less than this share of the heaviest.
_FEW, _NEGLIGIBLE = 30, 1e-6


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
    #: Which rows have an outcome, if some do not. The others still count in the target population.
    responded: Array | None = None
    #: Where X has no index, that of another input, to check later ones against.
    witness: pd.Index | None = None
    #: Covariates that a target may read, but that are neither balanced nor modelled.
    hidden: frozenset[Hashable] = frozenset()

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def moments(self) -> Moments:
        covariates = self.covariates
        if covariates.is_sparse:
            return measure_sparse(covariates.values, self.treatment.arms, self.weights)
        return self.measure(Covariates.read, covariates.width).without_rounding(covariates)

    @cached_property
    def gaps(self) -> Gaps:
        return Gaps.of(self.covariates)

    @cached_property
    def observed_moments(self) -> list[Moments]:
        """For each of the columns in `gaps`."""
        return self.gaps.moments(self.moments, self.covariates, self.treatment.arms, self.weights)

    def unit(self, focal: int | None) -> Array:
        """The SD that each column's SMD divides by, from its observed values."""
        unit = self.moments.unit(focal)
        unit[self.gaps.columns] = [each.unit(focal)[0] for each in self.observed_moments]
        return unit

    def respondents(self, arm: int | None = None) -> Array:
        """The rows that have an outcome, in one arm or in all."""
        rows = self.rows if arm is None else self.treatment.arms[arm]
        return rows if self.responded is None else rows[self.responded[rows]]

    def measure(self, read: Reader, width: int) -> Moments:
        """The moments of other functions of the covariates."""
        return measure(read, width, self.covariates, self.treatment.arms, self.weights)

    @property
    def rows(self) -> Array:
        return numbered(self.weights)

    def take(self, rows: Array) -> "Sample":
        """A subgroup, as a sample of its own."""
        base_weights, responded = (
            None if each is None else each[rows] for each in (self.base_weights, self.responded)
        )
        return Sample(
            self.covariates.take(rows),
            self.treatment.take(rows),
            self.weights[rows],
            base_weights=base_weights,
            left_out=self.left_out,
            responded=responded,
            hidden=self.hidden,
        )

    def lacking(self, *outcomes: Any) -> Array:
        """Which rows lack any of `outcomes`."""
        return reduce(or_, (np.isnan(self.outcome(y)) for y in outcomes))

    def without(self, gaps: Array, outcomes: Sequence[Any]) -> "Sample":
        """The same analysis, without the rows in `gaps`, which lack one of `outcomes`."""
        kept = np.ones(len(self), dtype=bool) if self.kept is None else self.kept.copy()
        kept[np.flatnonzero(kept)[gaps]] = False
        left_out = (*self.left_out, (int(gaps.sum()), NO_OUTCOME))
        rest = self.take(np.flatnonzero(~gaps))
        return replace(rest, index=self.index, witness=self.witness, kept=kept, left_out=left_out)

    @property
    def is_incomplete(self) -> bool:
        """Whether rows were left out for their gaps, so that the others may be another population."""
        return any(reason in (NO_OUTCOME, NO_TREATMENT) for _, reason in self.left_out)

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
        return replace(self, base_weights=base_weights, witness=self.check_rows(base_weight=base_weight))

    def check_rows(self, **inputs: Any) -> pd.Index | None:
        """Where X has no index to align `inputs` with, refuse those whose own indexes disagree."""
        named = {role.replace("_", " "): each for role, each in inputs.items()}
        return common_index(named, self.witness) if self.index is None else None

    def own_rows(self, values: Any, role: str) -> pd.Series | Array:
        """From one value for each of the caller's rows, those of the rows in use."""
        self.check_rows(**{role: values})
        vector = aligned(values, role, len(self if self.kept is None else self.kept), self.index)
        return vector if self.kept is None else vector[self.kept]

    def outcome(self, y: Any) -> Array:
        """The outcome as floats, with NaN for a gap, from one value for each of the caller's rows."""
        vector = self.own_rows(y, "outcome")
        values = numbers_of(vector, describe("outcome", vector))
        refuse_among_covariates("outcome", vector, values, self.covariates)
        return values

    def whole_outcome(self, y: Any) -> Array:
        """The same, for a use that has no way round a gap."""
        values = self.outcome(y)
        refuse_gaps(np.isnan(values), describe("outcome", y), "Leave those rows out of every input.")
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

    def checked(self) -> "Sample":
        for arm, rows in enumerate(self.treatment.arms):
            weights = self.weights[rows]
            top = weights.max()
            count = np.count_nonzero(weights > _NEGLIGIBLE * top)
            if top > _WHOLE_ARM * weights.sum() or count < min(_FEW, len(rows) / 2):
                raise DataError(
                    f"Of the {len(rows):,} {self.treatment.describe(arm)} rows, a handful have nearly all "
                    "the sampling weight. Correct the largest weights, or cap them."
                )
        return self

    def label(self, row: int) -> Hashable:
        """How the caller knows one of these rows: by its index, or else by its position."""
        position = int(row if self.kept is None else np.flatnonzero(self.kept)[row])
        return position if self.index is None else self.index[position : position + 1].tolist()[0]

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
    treatment_value: Hashable | None = None,
    control_value: Hashable | None = None,
    treatment_type: str = "auto",
    missing: str | None = None,
    keep_frame: bool = False,
) -> Sample:
    """Check and encode the inputs of a fit. Rows are left out first, so that they affect no encoding.

    `missing` is None for a caller that has no such option.
    """
    witness = None
    if not isinstance(X, pd.DataFrame | pd.Series):
        witness = common_index({"treatment": t, "sampling weight": sample_weight})
    X, vector, weights, index, kept, left_out = select_rows(X, t, sample_weight, missing)
    covariates = read_covariates(X)
    treatment = read_treatment(
        vector, describe("treatment", vector), treatment_value, control_value, treatment_type
    )
    doses = treatment.codes if treatment.doses is None else treatment.doses
    refuse_among_covariates("treatment", vector, doses, covariates)
    given = pd.DataFrame(X).copy() if keep_frame and covariates.index is not None else None
    covariates = replace(covariates, doses=doses, given=given)
    sample = Sample(covariates, treatment, weights, index, kept, left_out=left_out, witness=witness)
    return sample if sample_weight is None else replace(sample, weights=weights / weights.max()).checked()


def select_rows(
    X: Any, t: Any, sample_weight: Any, missing: str | None, outcomes: Sequence[Any] = ()
) -> Selection:
    """Leaves out rows with no treatment, no weight, or a gap in any of `outcomes`."""
    if missing not in (None, *MISSING):
        raise ValueError(unknown_name("missing", missing, MISSING))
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
        if missing in (None, "raise"):
            remedy = (
                'Pass missing="drop" to leave those rows out.'
                if missing
                else "Leave those rows out of every input."
            )
            refuse_gaps(gone[~empty], subject, remedy)
        left_out += [(int(empty.sum()), "wholly empty"), (int((gone & ~empty).sum()), NO_TREATMENT)]
    weights = np.ones(rows)
    if sample_weight is not None:
        survey = aligned(sample_weight, "sampling weight", rows, index)
        weights[~gone] = read_weights(survey[~gone], describe("sampling weight", survey))
        left_out.append((int(np.count_nonzero(weights == 0)), "with a sampling weight of zero"))
        gone = gone | (weights == 0)
    for y in outcomes:
        gaps = np.zeros(rows, dtype=bool)
        gaps[~gone] = np.isnan(numbers_of(aligned(y, "outcome", rows, index)[~gone], "The outcome"))
        left_out.append((int(gaps.sum()), NO_OUTCOME))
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
