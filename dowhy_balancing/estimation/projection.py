"""The best linear approximation to an effect that varies with some features."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._types import Array
from ..inference.effect import Effect
from ..inference.effects import Effects
from ..inference.estimates import Errors, Estimates
from ..inference.influence import Influence
from ..partitions import totals
from .estimate import Estimate
from .noise import MAX_LEVERAGE
from .scores import row_scores


class Projection:
    """The best linear approximation to a varying effect, as `Analysis.project` returns it.

    The coefficients β solve Σ φ (ψ − d φ·β) = 0, for each row's features φ, score ψ and mass d.

    Attributes
    ----------
    coefficients : ndarray
        The intercept, and then a slope for each feature.
    centre : ndarray
        The mean of each term in the target population, starting with the constant's one.
    effects : Effects
        The coefficients by name, with their intervals and covariance.

    References
    ----------
    Semenova and Chernozhukov (2021).

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from dowhy_balancing import BalancingWeights
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> analysis = BalancingWeights("entropy").fit(X, t).analyse(y, variance="sandwich")
    >>> projection = analysis.project(pd.DataFrame({"age": X[:, 1]}))
    >>> list(projection.effects)
    ['Intercept', 'age']
    """

    def __init__(self, estimate: Estimate, features: Array, names: Sequence[Hashable]) -> None:
        """The first of `features` is the constant."""
        self._estimate, self._names, self._rows = estimate, names, row_scores(estimate)
        spread = np.abs(features).max(axis=0)
        self._unit = np.where(spread > 0, spread, 1.0)
        self._features, weights = features / self._unit, estimate.weighting.sample.weights
        self._mass = weights * self._rows.mass
        self._inverse = np.linalg.pinv(
            self._features.T @ (self._features * self._mass[:, None]), rcond=1e-12, hermitian=True
        )
        self.coefficients = self._inverse @ ((weights * self._rows.scores) @ self._features) / self._unit
        self.centre = self._mass @ features / self._mass.sum()

    @cached_property
    def effects(self) -> Effects:
        """The coefficients, with their intervals and covariance."""
        overall, found = self._estimate.estimates, Estimates.of(self.coefficients, self._errors())
        effects = [overall] if len(found) == 1 else [found[at] for at in range(len(found))]
        return Effects(
            "Best linear approximation to the effect",
            ["term"],
            {
                name: Effect(each, f"Coefficient of {name}")
                for name, each in zip(self._names, effects, strict=True)
            },
        )

    def _errors(self) -> Errors:
        """The influence is that of leaving a row or cluster out, which holds up under heavy weights."""
        estimate, features, mass = self._estimate, self._features, self._mass
        sample, clusters = estimate.weighting.sample, estimate.options.cluster
        directions = features @ self._inverse
        residuals = self._rows.scores - self._rows.mass * (features @ (self.coefficients * self._unit))
        leverage = mass * np.einsum("ij,ij->i", directions, features)
        if clusters is not None:
            codes = clusters.codes
            shared = sum(
                totals(codes, mass * one) * totals(codes, mass * other)
                for one, other in zip(directions.T, features.T, strict=True)
            )
            leverage = (shared / np.maximum(totals(codes, mass), 1e-300))[codes]
        columns = (directions / self._unit).T * (
            sample.weights * residuals / (1 - leverage.clip(0.0, MAX_LEVERAGE))
        )
        # What imbalance may add is a shift of the whole effect, which is the constant's.
        overall, constant = estimate.estimates, np.eye(len(columns))[0]
        errors = Errors.of(
            Influence(list(columns), sample.identity, clusters),
            overall.errors.bias[0] * constant,
            overall.errors.bias_variance[0, 0] * np.diag(constant),
        )
        return replace(errors, most_dof=float(overall.dof[0]))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "effects"}
