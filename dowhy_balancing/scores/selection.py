"""Double selection: the covariates that predict the outcome, and those that predict the treatment."""

import numpy as np
from scipy.special import betaln, ndtri

from .._types import Array
from .penalised import fit_path, penalty_grid


def select_twice(X: Array, arms: Array, y: Array) -> Array:
    """The columns to adjust for, most important first. `X` is standardised."""
    rows, width = X.shape
    smallest = np.bincount(arms).min()
    if width <= smallest / 4:
        return np.arange(width)  # Selection would save little variance, and could only add bias.
    # Both arms help to find the columns. Their slopes are then fitted in one arm alone.
    means = np.array([X[arms == arm].mean(axis=0) for arm in (0, 1)])
    within, centred = X - means[arms], y - np.array([y[arms == arm].mean() for arm in (0, 1)])[arms]
    for_outcome = _best_subset(within, centred, _lasso_start(X, y))
    threshold = ndtri(1 - 0.1 / (2 * width * np.log(rows))) ** 2
    for_treatment = _stepwise(X, arms - arms.mean(), np.empty(0, dtype=int), threshold)[0]
    return np.r_[for_outcome, np.setdiff1d(for_treatment, for_outcome, assume_unique=True)]


def _lasso_start(X: Array, y: Array) -> Array:
    """The columns of a generous lasso, without the treatment: it would take up what confounders share."""
    path = fit_path(X, y, penalty_grid(X, y, False, True, 12).clip(min=1e-3), False, True, goal=1e-5)[:, 1:]
    slopes = path[np.count_nonzero(path, axis=1) <= 0.6 * len(y)][-1]
    return np.argsort(-np.abs(slopes))[: min(int(np.count_nonzero(slopes)), len(y) // 3)]


def _best_subset(X: Array, y: Array, start: Array) -> Array:
    """Stepwise selection, started from nothing and from the columns `start` of a lasso.

    Among many equal coefficients none stands out alone, so a search from nothing stops at once. The lasso
    finds them together.
    """
    rows, width = X.shape
    threshold = 2 * np.log(width)
    sparse = _stepwise(X, y, np.empty(0, dtype=int), threshold)
    dense = _stepwise(X, y, start, threshold)

    def criterion(found: tuple[Array, float]) -> float:
        """Akaike's, plus the price of having searched all the subsets of this size."""
        size = len(found[0])
        return rows * np.log(found[1] + 1e-300) + 2 * size - 2 * betaln(width - size + 1, size + 1)

    chosen = min(sparse, dense, key=criterion)[0]
    # A missed confounder is bias, but a needless column only a little variance. So the bar is lowered once.
    return _stepwise(X, y, chosen, threshold, lowered=threshold / 2)[0]


def _stepwise(
    X: Array, y: Array, start: Array, threshold: float, lowered: float | None = None
) -> tuple[Array, float]:
    """Drop and add columns by whether t² passes `threshold`. Returns them, strongest first, and the RSS."""
    rows, chosen = len(y), np.asarray(start)
    lengths, floor = np.einsum("ij,ij->j", X, X), 1e-20 * (y @ y)
    for _ in range(100):
        block = X[:, chosen]
        inverse = np.linalg.inv(block.T @ block + 1e-9 * rows * np.eye(len(chosen)))
        slopes = inverse @ (y @ block)
        residuals = y - block @ slopes
        noise = max(residuals @ residuals, floor, 1e-300) / (rows - len(chosen) - 2)
        strength = slopes**2 / inverse.diagonal() / noise
        chosen, weak = chosen[np.argsort(-strength)], np.count_nonzero(strength < threshold)
        if weak and lowered is None:
            chosen = chosen[: len(chosen) - (weak + 2) // 3]
            continue
        pulls = residuals @ X
        near = np.argsort(-(pulls**2) / np.maximum(lengths, 1e-300))[:40]
        cross = block.T @ X[:, near]
        left = lengths[near] - np.einsum("ij,ij->j", cross, inverse @ cross)
        gains = (
            np.where(left > 1e-6 * lengths[near], pulls[near] ** 2 / np.maximum(left, 1e-300), 0.0) / noise
        )
        if lowered is not None:
            return np.r_[chosen, near[np.argsort(-gains)][: np.count_nonzero(gains > lowered)]], noise
        if gains.max() <= threshold * (1 + 1e-6) or len(chosen) >= rows / 2:
            break
        chosen = np.r_[chosen, near[gains.argmax()]]
    return chosen, float(residuals @ residuals)
