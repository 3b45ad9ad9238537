"""Bounds on the bias from an omitted confounder (Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis).

    |bias| ≤ |ρ| √(cf_y · cf_d / (1 − cf_d)) · σ ν,    σ² = E (y − m)²,    ν² = E α²

cf_y is the share of the outcome's residual variance that the confounder explains, and cf_d the share of the
representer's variance that only it explains. ρ is the correlation of the two errors that it causes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from .._types import Array
from .influence import products


@dataclass(frozen=True)
class Sensitivity:
    """The estimate, σ² and ν², with their covariance."""

    value: float
    sigma2: float
    nu2: float
    covariance: Array

    @classmethod
    def of(
        cls,
        value: float,
        influence: Array,
        squares: Array,
        riesz_scores: Array,
        shares: Array,
        clusters: Array | None = None,
        variance: float | None = None,
    ) -> "Sensitivity":
        """From each row's squared residual and its 2 h(α) − α². `variance` is the estimate's, if it has more
        than its influence values show."""
        sigma2, nu2 = float(shares @ squares), float(shares @ riesz_scores)
        covariance = products(
            [influence, shares * (squares - sigma2), shares * (riesz_scores - nu2)], clusters
        )
        covariance[0, 0] = max(covariance[0, 0], variance or 0.0)
        return cls(value, sigma2, nu2, covariance)

    def bias(self, cf_y: float, cf_d: float, rho: float = 1.0) -> float:
        if not (0 <= cf_y < 1 and 0 <= cf_d < 1 and abs(rho) <= 1):
            raise ValueError(
                f"cf_y and cf_d must be in [0, 1) and rho in [−1, 1], not {cf_y}, {cf_d} and {rho}."
            )
        return float(abs(rho) * np.sqrt(cf_y * cf_d / (1 - cf_d) * self.sigma2 * self.nu2))

    def bounds(
        self, cf_y: float, cf_d: float, rho: float = 1.0, level: float | None = None
    ) -> tuple[float, float]:
        """The range of the effect under such a confounder. With `level`, each end holds with that
        probability."""
        bias = self.bias(cf_y, cf_d, rho)
        if level is None:
            return self.value - bias, self.value + bias
        slopes = np.array([0.0, bias / (2 * self.sigma2 or 1.0), bias / (2 * self.nu2 or 1.0)])
        covariance, own = self.covariance, np.array([1.0, 0.0, 0.0])
        below, above = (
            ndtri(level) * np.sqrt(each @ covariance @ each) for each in (own - slopes, own + slopes)
        )
        return float(self.value - bias - below), float(self.value + bias + above)

    def robustness_value(self, null: float = 0.0, rho: float = 1.0, level: float | None = None) -> float:
        """The least cf_y = cf_d at which the bounds reach `null`."""

        def gap(strength: float) -> float:
            low, high = self.bounds(strength, strength, rho, level)
            return max(low - null, null - high)

        most = 1 - 1e-12
        return 0.0 if gap(0.0) <= 0 else 1.0 if gap(most) > 0 else float(brentq(gap, 0.0, most, xtol=1e-12))

    def benchmark(self, without: "Sensitivity") -> dict[str, float]:
        """How strong a confounder the covariates are that the fit `without` left out."""
        cf_y = float(np.clip(without.sigma2 / self.sigma2 - 1, 0.0, 0.999))
        cf_d = float(np.clip(self.nu2 / without.nu2 - 1, 0.0, 0.999))
        change = without.value - self.value
        gains = max(without.sigma2 - self.sigma2, 0.0) * max(self.nu2 - without.nu2, 0.0)
        rho = float(np.clip(change / np.sqrt(gains), -1.0, 1.0)) if gains > 0 else float(np.sign(change))
        return {"cf_y": cf_y, "cf_d": cf_d, "rho": rho, "change": change}
