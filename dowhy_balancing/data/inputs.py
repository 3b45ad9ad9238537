"""Reads the inputs of a fit: leaves rows out, and checks the others against each other."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._types import Array
from ..errors import DataError, listing, unknown_name
from .frames import as_pandas
from .identity import Origin, Rows
from .leakage import refuse_among_covariates
from .reading import read_covariates
from .sample import NO_OUTCOME, NO_TREATMENT, TreatedSample
from .treatment import combined, missing_treatment, read_treatment
from .vectors import aligned, common_index, describe, numbers_of, read_weights, refuse_gaps

MISSING = ("raise", "drop", "reweight")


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
) -> TreatedSample:
    """Check and encode the inputs of a fit. Rows are left out first, so that they affect no encoding.

    `missing` is None for a caller that has no such option.
    """
    witness, several = None, as_pandas(t)
    if isinstance(several, pd.DataFrame) and several.shape[1] > 1:
        if shared := [repr(name) for name in several if name in list(getattr(X, "columns", ()))]:
            raise DataError(
                f"The treatment {listing(shared)} is also among the covariates. Remove it from them."
            )
        t = combined(several) if several is t else combined(several).to_numpy()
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
    covariates = replace(covariates, treatment=doses, given=given)
    labels = next(
        (each for each in (index, witness) if each is not None),
        pd.RangeIndex(len(weights if kept is None else kept)),
    )
    identity = Rows(Origin(covariates, labels if kept is None else labels[kept]))
    sample = TreatedSample(
        covariates, weights, identity, index, kept, left_out=left_out, witness=witness, treatment=treatment
    )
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
