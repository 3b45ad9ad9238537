"""Regression, IPW, AIPW and balancing, for the mean that one arm's outcome would have elsewhere."""

from typing import NoReturn

import numpy as np
from scipy.special import expit

from .._types import Array
from ..inference.effect import Effect
from ..inference.summary import Summary
from ..solver import DenseDesign, Overlap, Penalty, Problem, solve
from ..weights import BalancingWeights
from .penalised import Index

ESTIMATORS = ("regression", "ipw", "aipw", "balancing")
NO_INTERVAL = (
    "This estimate has no valid interval: one that treats an estimated score as known covers far too rarely. "
    "The default, DeconfoundingScore(position=-1) with double selection and estimator='regression', has one."
)


def logistic(X: Array, chosen: Array, ridge: float = 1e-9) -> Index:
    """Logistic regression, which is the dual of overlap weights."""
    signs = np.where(chosen, -1.0, 1.0)
    matrix = np.c_[np.ones(len(X)), X] * signs[:, None]
    none = np.zeros(matrix.shape[1])
    theta = solve(
        Problem(
            DenseDesign(matrix),
            np.full(len(X), 1 / len(X)),
            none,
            Overlap(),
            Penalty(none, none + ridge),
            False,
        )
    ).theta
    return Index(theta[0], theta[1:])


def on_the_score(z: Array, y: Array, source: Array, estimator: str) -> float:
    """The mean outcome that the rows outside `source` would have had in its arm, adjusting for z alone."""
    if np.ptp(z[source]) == 0:
        return float(y[source].mean())
    z = ((z - z.mean()) / z.std())[:, None]
    if estimator == "balancing":
        weights = np.asarray(BalancingWeights(target="att").fit(z, ~source).weights_)
        return float(np.average(y[source], weights=weights[source]))
    matrix = np.c_[np.ones(len(z)), z]
    outcome = matrix @ np.linalg.lstsq(matrix[source], y[source])[0]
    return from_models(
        outcome, None if estimator == "regression" else logistic(z, ~source)(z), y, source, estimator
    )


def from_models(outcome: Array, log_odds: Array | None, y: Array, source: Array, estimator: str) -> float:
    """The same, from each row's predicted outcome and its log odds of lying outside `source`."""
    if log_odds is None or estimator == "regression":
        return float(outcome[~source].mean())
    chance = expit(log_odds[source])
    odds = chance / np.maximum(1 - chance, np.finfo(float).eps) + 1e-300
    if estimator == "ipw":
        return float(np.average(y[source], weights=odds))
    return float(outcome[~source].mean() + np.average((y - outcome)[source], weights=odds))


class PointEstimate(Effect):
    """An estimate that has a `value` and refuses everything that would need an interval."""

    def __init__(self, value: float, title: str, details: dict[str, str]) -> None:
        self._value, self.title, self.details, self.source = value, title, details, None

    @property
    def value(self) -> float:
        return self._value

    @property
    def estimates(self) -> NoReturn:  # type: ignore[override]
        raise ValueError(NO_INTERVAL)

    def _source(self) -> NoReturn:
        raise ValueError(NO_INTERVAL)

    def summary(self, level: float = 0.95) -> Summary:
        return Summary.of(
            self.title, {"Estimate": f"{self.value:.4g}", "Interval": NO_INTERVAL, **self.details}
        )
