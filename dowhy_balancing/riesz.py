"""`BalancingRiesz`: the Riesz representer of any linear functional, fitted by balancing."""

from typing import Any

import numpy as np
import pandas as pd

from ._types import Array
from .data.vectors import aligned
from .weights import BalancingWeights


class BalancingRiesz(BalancingWeights):
    """The Riesz representer of a linear functional h, fitted by balancing.

    It is the function α for which the mean of α(t, x) f(t, x) is the mean of h(f) for every feature
    f, so that the mean of α y estimates the target. It has the methods of `BalancingWeights`.

    Parameters
    ----------
    method, target, treatment_value, control_value, features, dispersion
        As in `BalancingWeights`.
    tolerance, penalty, max_weight, treatment_type, missing
        Likewise.

    Attributes
    ----------
    riesz_
        α on the rows of the fit.

    References
    ----------
    Ben-Michael, Feller, Hirshberg and Zubizarreta (2021), equation 31. Chernozhukov, Newey and
    Singh (2022).

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingRiesz
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> riesz = BalancingRiesz("entropy").fit(X, t)
    >>> round(float(np.mean(riesz.riesz_ * y)))
    2
    """

    @property
    def riesz_(self) -> pd.Series | Array:
        """α on the rows of the fit."""
        weighting = self._single()
        return weighting.sample.expand(weighting.representer.copy(), "riesz")

    def predict(self, X: Any, t: Any) -> Array:
        """Evaluate α on any rows. No weight exceeds the fit's largest.

        Parameters
        ----------
        X
            Covariates, with the columns of the fit.
        t
            One treatment for all the rows, or one for each.

        Returns
        -------
        ndarray
            α(t, x) for each row. For a contrast of two arms it has the arm's sign.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingRiesz
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> riesz = BalancingRiesz("entropy").fit(X, t)
        >>> np.sign(riesz.predict(X[:2], [1, 0])).tolist()
        [1.0, -1.0]
        """
        weighting = self._single()
        covariates = weighting.sample.covariates.encode(X)
        given = aligned(t, "treatment", len(covariates), covariates.index) if np.ndim(t) else t
        return weighting.predict(covariates.with_treatment(weighting.sample.treatment.encode(given)))
