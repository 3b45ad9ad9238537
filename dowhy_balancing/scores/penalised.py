"""Cross-validated lasso and ridge, with glmnet's conventions, as in Clivio and others (2026)."""

from dataclasses import dataclass

import numpy as np

from .._types import Array
from .descent import descend


@dataclass(frozen=True)
class Index:
    """A linear function of the covariates, in their own units."""

    intercept: float
    slopes: Array

    def __call__(self, X: Array) -> Array:
        return self.intercept + X @ self.slopes


def penalty_grid(X: Array, y: Array, logistic: bool, lasso: bool, steps: int = 100) -> Array:
    """From the least penalty that keeps a lasso empty (1,000 times that for ridge), evenly in logarithm."""
    standard = _standardised(X)[0]
    top = (
        np.abs(standard @ (y - y.mean())).max(initial=1e-12) / len(y) / (1.0 if logistic else y.std() or 1.0)
    )
    return top * (1 if lasso else 1000) * np.geomspace(1, 0.01 if X.shape[1] > len(y) else 1e-4, steps)


def fit_path(X: Array, y: Array, penalties: Array, logistic: bool, lasso: bool, goal: float = 1e-6) -> Array:
    """The intercept and slopes at each penalty. Columns, and a linear outcome, are standardised inside."""
    columns, centre, spread = _standardised(X)
    level, unit = (0.0, 1.0) if logistic else (y.mean(), y.std() or 1.0)
    rotation = None
    if not lasso:
        # A ridge is the same in any rotation, and descent converges at once on uncorrelated columns.
        wide = len(columns) > len(y)
        values, vectors = np.linalg.eigh((columns.T @ columns if wide else columns @ columns.T).astype(float))
        keep = values > 1e-6 * values.max(initial=0.0)
        rotation = columns @ (vectors[:, keep] / np.sqrt(values[keep])) if wide else vectors[:, keep]
        columns = np.ascontiguousarray(rotation.T @ columns, dtype=np.float32)
    path = descend(columns, (y - level) / unit, penalties, logistic, lasso, goal) * unit
    slopes = (path[:, 1:] if rotation is None else path[:, 1:] @ rotation.T) / spread
    return np.c_[level + path[:, 0] - slopes @ centre, slopes]


def cross_validated(X: Array, y: Array, folds: Array, logistic: bool, lasso: bool) -> Index:
    """The fit at the penalty with the least held-out squared error, or deviance."""
    penalties = penalty_grid(X, y, logistic, lasso)
    loss = np.zeros(len(penalties))
    for fold in np.unique(folds):
        held = folds == fold
        if np.ptp(y[~held]) == 0:
            continue
        path = fit_path(X[~held], y[~held], penalties, logistic, lasso, goal=1e-5)
        index, truth = path[:, 0] + X[held] @ path[:, 1:].T, y[held, None]
        # glmnet keeps predicted probabilities 1e-5 from the ends.
        loss += (
            np.logaddexp(0, (1 - 2 * truth) * index.clip(-11.5, 11.5)) if logistic else (index - truth) ** 2
        ).sum(axis=0)
    best = fit_path(X, y, penalties[: loss.argmin() + 1], logistic, lasso, goal=1e-8)[-1]
    return Index(best[0], best[1:])


def _standardised(X: Array) -> tuple[Array, Array, Array]:
    """One standardised column in each row, in single precision; and the means and SDs."""
    centre = X.mean(axis=0)
    centred = X - centre
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(X))
    spread[spread <= 1e-12 * np.abs(centre)] = np.inf
    columns = np.empty(X.shape[::-1], dtype=np.float32)
    np.divide(centred.T, spread[:, None], out=columns)
    return columns, centre, spread
