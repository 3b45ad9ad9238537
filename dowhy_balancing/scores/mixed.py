"""The default outcome index: least squares on the selected columns, and a ridge on all the others.

The ridge is tuned by restricted likelihood. It vanishes when the outcome is sparse. When it is not, it takes
up part of the many small confounders, and says how much bias the rest of them may leave.
"""

import numpy as np

from .._types import Array
from ..weighting.kinds import Linearisation
from .penalised import Index


class MixedRegression:
    """For one arm's rows of the standardised covariates."""

    def __init__(self, X: Array, y: Array, selected: Array) -> None:
        self.X = X
        self.selected = selected[: int(0.7 * len(y)) - 1]
        self.fixed = np.c_[np.ones(len(y)), X[:, self.selected]]
        left, values, right = np.linalg.svd(self.fixed, full_matrices=False)
        rank = values > 1e-9 * values[0]
        span, self.solver = left[:, rank], (right[rank].T / values[rank]) @ left[:, rank].T
        self.rest, response = X - span @ (span.T @ X), y - span @ (y @ span)

        wide = X.shape[1] > len(y)
        values, vectors = np.linalg.eigh(self.rest @ self.rest.T if wide else self.rest.T @ self.rest)
        keep = values > 1e-9 * len(y)
        self.values = values[keep]
        self.vectors = vectors[:, keep] if wide else self.rest @ (vectors[:, keep] / np.sqrt(self.values))
        loads, self.dof = response @ self.vectors, len(y) - span.shape[1]
        self.ratio, self.prior = self._tune(loads**2, max(response @ response - loads @ loads, 0.0))
        self.shrinkage = self.ratio / (1 + self.ratio * self.values)

        slopes = (self.vectors @ (self.shrinkage * loads)) @ self.rest
        fixed = self.solver @ (y - X @ slopes)
        slopes[self.selected] += fixed[1:]
        self.index = Index(fixed[0], slopes)
        self.residuals = y - self.index(X)
        self.leverage = (span**2).sum(axis=1) + self.vectors**2 @ (self.shrinkage * self.values)

    def _tune(self, squares: Array, outside: float) -> tuple[float, float]:
        """The likeliest ratio of a slope's variance to the noise's, and the posterior mean of that
        variance."""
        if not len(squares):
            return 0.0, 0.0
        shares = np.linspace(0.0, 0.95, 39)
        ratios = shares / (1 - shares) * self.dof / self.values.sum()
        spreads = 1 + ratios[:, None] * self.values
        noise = ((squares / spreads).sum(axis=1) + outside) / self.dof + 1e-300
        deviance = self.dof * np.log(noise) + np.log(spreads).sum(axis=1)
        belief = np.exp((deviance.min() - deviance) / 2)
        # The ridge is used only where it is clearly needed, since it adds variance.
        best = deviance.argmin() if deviance[0] - deviance.min() > 2 else 0
        return float(ratios[best]), float(belief @ (ratios * noise) / belief.sum())

    def implied(self, target: Array) -> tuple[Array, Array]:
        """The weights on the outcomes that give the index's value at the covariate means `target`, and
        the imbalance that the selected columns alone would leave."""
        weights = np.r_[1.0, target[self.selected]] @ self.solver
        gaps = target - weights @ self.X
        return weights + self.vectors @ (self.shrinkage * (self.rest @ gaps @ self.vectors)), gaps

    def error(self, target: Array) -> Linearisation:
        """Of the index's value at `target`."""
        weights, gaps = self.implied(target)
        imbalance = target - weights @ self.X
        kept = weights**2 * (1 - self.leverage.clip(max=1.0))
        noise = weights * self.residuals * np.sqrt(weights @ weights / max(kept.sum(), 1e-300))
        dof = min(kept.sum() ** 2 / max(kept @ weights**2, 1e-300), self.dof)
        bias_variance = self.prior * float(imbalance @ imbalance)
        if self.ratio:
            # The prior takes small slopes to be unrelated to the imbalance, but a confounder's are not. The
            # ridge recovers only a share of each slope, and so only that share of the bias that they cause.
            recovered = (self.shrinkage @ self.values) / (self.X.shape[1] - len(self.selected))
            bias_variance = max(
                bias_variance, float(gaps @ self.index.slopes * (1 - recovered) / recovered) ** 2
            )
        return Linearisation(noise, np.zeros(0), 0.0, bias_variance, max(dof, 1.0))
