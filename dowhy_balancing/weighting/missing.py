"""What gaps in an outcome, or in a covariate, ask of the weights."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Array
from ..data import TreatedSample
from ..data.vectors import describe, refuse_gaps
from ..errors import DataError
from ..estimands import Estimand
from ..features.doses import CrossedExpansion
from ..features.means import Identity
from ..partitions import assigned
from .weighting import Weighting

REMEDY = (
    'Pass missing="reweight" to balance the rows that have one to the whole target, or missing="drop" for '
    "the effect among complete rows."
)
#: How far inside a tolerance each tightening aims, so that the next round meets it.
_MARGIN = 0.999


def for_outcomes(
    sample: TreatedSample, estimands: Iterable[Estimand], missing: str, outcomes: Sequence[Any]
) -> TreatedSample:
    """The sample to fit weights on, for outcomes that may have gaps. It is `sample` if none matters."""
    if missing == "raise" or not np.count_nonzero(gaps := sample.lacking(*outcomes)):
        return sample
    arms, used = sample.treatment.arms, set()
    for terms in (estimand.terms(sample) for estimand in estimands):
        used |= set(range(len(arms))) if terms is None else {term.arm for term in terms if term.coefficient}
    if not any(np.count_nonzero(gaps[arms[arm]]) for arm in used):
        return sample
    empty = [arm for arm, rows in enumerate(arms) if np.count_nonzero(~gaps[rows]) < 2]
    for arm in used.intersection(empty):
        raise DataError(
            f"{describe('outcome', outcomes[0])} is missing in all, or all but one, of the "
            f"{sample.treatment.describe(arm)} rows. An estimate needs at least two."
        )
    if missing == "reweight":
        is_known = sample.responded is not None and not np.count_nonzero(gaps == sample.responded)
        return sample if is_known else replace(sample, responded=~gaps)
    return sample.without(assigned(gaps, *((arms[arm], False) for arm in empty)), outcomes)


def answered(weighting: Weighting, y: Array, subject: str = "The outcome") -> tuple[Weighting, Array]:
    """The weights and the outcome with no gap left, provided that every row with a gap has no weight."""
    gaps, sample = np.isnan(y), weighting.sample
    if not np.count_nonzero(gaps):
        return weighting, y
    if sample.responded is None or np.count_nonzero(gaps & sample.responded):
        if any(np.count_nonzero(gaps[arm.rows] & (arm.values != 0)) for arm in weighting.used):
            refuse_gaps(gaps, subject, REMEDY)
        sample = replace(sample, responded=~gaps if sample.responded is None else sample.responded & ~gaps)
        arms = [arm.on(~gaps[arm.rows]) if arm.coefficient else arm for arm in weighting.arms]
        weighting = replace(weighting, sample=sample, arms=arms)
    # No estimate reads these values. One of the outcome's own leaves its range as it is.
    return weighting, np.where(gaps, np.where(gaps, np.inf, y).min(), y)


def tighten_on_gaps(weighting: Weighting) -> bool:
    """Lowers the limits of the basis where observed values are out by more than their tolerance.

    The solver bounds a column with its gaps filled, which is not quite the SMD that the table shows. Says
    whether any limit moved.
    """
    basis, gappy = weighting.basis, weighting.sample.gaps.columns
    if not len(gappy) or not weighting.arms[0].is_normalised or not basis.limits.tolerance.any():
        return False
    asked = basis.asked
    tolerance, gaps = basis.limits.tolerance.copy(), np.abs(weighting.gaps())
    for part in basis.parts:
        expansion = part.expansion.inner if isinstance(part.expansion, CrossedExpansion) else part.expansion
        if not isinstance(expansion, Identity):
            continue
        for at, column in enumerate(expansion.columns, part.span.start):
            bound = asked.tolerance[at] / (asked.scale[at] or 1.0)
            if column in gappy and not asked.penalty[at] and gaps[column] > bound + 1e-9 > 1e-9:
                both = slice(at, min(at + 2, part.span.stop))  # The column, and its flag.
                tolerance[both] *= _MARGIN * bound / gaps[column]
    moved = not np.array_equal(tolerance, basis.limits.tolerance)
    basis.limits = replace(basis.limits, tolerance=tolerance)
    return moved
