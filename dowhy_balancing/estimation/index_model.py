"""An outcome model that costs one pass: a curve in the predictions of a model that is already fitted."""

import numpy as np

from .._types import Array
from ..data import Covariates
from .outcome import OutcomeModel

#: The curve bends at these numbers of SDs from the arm's mean prediction, and is fitted on at most so many
#: rows.
_KNOTS, _MOST_ROWS = (-0.5, 0.5), 50_000


class IndexModel(OutcomeModel):
    """For many outcomes that depend on the covariates in much the same way, as the points of a curve do."""

    suffices = True

    def __init__(self, anchor: OutcomeModel, y: Array) -> None:
        super().__init__(anchor.options, anchor.reference, anchor.sample, y, len(y))
        self.anchor = anchor

    def _predict(self, arm: int | None, covariates: Covariates, rows: Array, own_rows: bool) -> Array:
        own = self.sample.respondents(arm)
        own = own[:: len(own) // _MOST_ROWS + 1]
        seen = self.anchor.predict(arm, self.sample.covariates, own)
        knots = np.r_[
            seen.min(),
            np.clip(seen.mean() + seen.std() * np.array(_KNOTS), seen.min(), seen.max()),
            seen.max(),
        ]
        roots = np.sqrt(self.sample.weights[own])
        tents = np.column_stack([np.interp(seen, knots, each) for each in np.eye(len(knots))])
        heights = np.linalg.lstsq(tents * roots[:, None], self.y[own] * roots, rcond=1e-9)[0]
        return np.interp(self.anchor.predict(arm, covariates, rows, own_rows), knots, heights)
