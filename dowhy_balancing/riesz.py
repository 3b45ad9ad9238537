"""`BalancingRiesz`: the Riesz representer of any linear functional, fitted by balancing."""

from typing import Any

import numpy as np
import pandas as pd

from ._types import Array
from .data.vectors import aligned
from .weights import BalancingWeights


class BalancingRiesz(BalancingWeights):
    """The function α for which the mean of α(t, x) f(t, x) is the mean of h(f) for every feature f.

    That is equation 31, and the mean of α y estimates the target. It takes the parameters of
    `BalancingWeights`, and has its methods.

    Attributes
    ----------
    riesz_
        α on the rows of the fit.
    """

    @property
    def riesz_(self) -> pd.Series | Array:
        weighting = self._single()
        return weighting.sample.expand(weighting.representer.copy(), "riesz")

    def predict(self, X: Any, t: Any) -> Array:
        """α on any rows, with one treatment for all or one for each. No weight exceeds the fit's largest."""
        weighting = self._single()
        covariates = weighting.sample.covariates.encode(X)
        given = aligned(t, "treatment", len(covariates), covariates.index) if np.ndim(t) else t
        return weighting.predict(covariates.with_treatment(weighting.sample.treatment.encode(given)))
