"""The default outcome model: a tuned linear fit, then boosted trees on what it leaves."""

import threading
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from .._types import Array
from ..progress import progress
from ..solver.ridge import fit_ridge

_ROUNDS = 80
#: LightGBM keeps global state, and crashes when two threads train at once, as in EconML's bootstrap.
_LOCK = threading.RLock()


class LinearThenBoosted:
    """One model for each fold, fitted on the other folds.

    Trees extrapolate no trend and are slow to learn one, so the linear fit goes first. They are
    dropped if they do not help on held-out rows, as with a linear outcome.
    """

    def __init__(
        self,
        features: Array,
        y: Array,
        weights: Array,
        folds: Array,
        count: int,
        tree_columns: int,
        n_jobs: int | None = None,
    ) -> None:
        """`features` are standardised, and the trees see the first `tree_columns` of them."""
        self.level, self.spread = y.mean(), y.std() or 1.0
        self.tree_columns = tree_columns
        y = (y - self.level) / self.spread
        # A worker takes several folds, so that it bins the columns only once.
        groups = np.array_split(np.arange(count), min(effective_n_jobs(n_jobs), count))
        jobs = (delayed(_fit_folds)(features, y, weights, folds, group, tree_columns) for group in groups)
        self.slopes, self.trees = zip(*(fit for fits in Parallel(n_jobs)(jobs) for fit in fits), strict=True)
        left, found = np.zeros((2, len(y)))
        for fold, (slopes, trees) in enumerate(zip(self.slopes, self.trees, strict=True)):
            if trees is not None:
                held = folds == fold
                left[held] = y[held] - slopes[0] - features[held] @ slopes[1:]
                found[held] = self._boosted(fold, features[held])
        size = (weights * found) @ found
        # The slope that predicts best is below one even for good trees, but shrinking them would leave
        # bias. So they count in full once it passes 0.6, and not at all below 0.2.
        slope = (weights * found) @ left / size if size > 0 else 0.0
        self.share = float(np.clip((slope - 0.2) / 0.4, 0.0, 1.0))

    def _boosted(self, fold: int, features: Array) -> Array:
        table = features[:, : self.tree_columns].astype(np.float32)
        with _LOCK:
            return self.trees[fold].predict(table) if len(table) else np.zeros(0)

    def predict(self, fold: int, features: Array) -> Array:
        values = self.slopes[fold][0] + features @ self.slopes[fold][1:]
        if self.share > 0:
            values += self.share * self._boosted(fold, features)
        return self.level + self.spread * values


def _fit_folds(
    features: Array, y: Array, weights: Array, folds: Array, wanted: Array, tree_columns: int
) -> list[tuple[Array, Any]]:
    """The slopes and the trees, if there can be any, for each of the `wanted` folds."""
    import lightgbm

    # Threads cost more than they save on a small table. Without them, going by row is faster, and as
    # repeatable.
    small = len(y) * tree_columns < 10**6
    settings = {
        "objective": "l2",
        "learning_rate": 0.2,
        "num_leaves": int(np.clip(len(y) ** (1 / 3) / 2, 8, 64)),
        "min_data_in_leaf": 10,
        "max_bin": 63,
        "feature_pre_filter": False,
        "force_row_wise" if small else "force_col_wise": True,
        "deterministic": True,
        "verbose": -1,
        "num_threads": 1 if small else 0,
    }
    binned = None
    if tree_columns and len(y) >= 40 and features[:, :tree_columns].any():
        table = features[:, :tree_columns].astype(np.float32)
        binned = lightgbm.Dataset(table, y, weight=weights / weights.mean(), params=settings)
    matrix, fits = np.c_[np.ones(len(y)), features], []
    shrunk = [np.arange(1, matrix.shape[1])] if features.shape[1] else []
    for fold in progress(wanted, "Cross-fitting"):
        train, trees = np.flatnonzero(folds != fold), None
        rows = matrix[train]
        slopes = fit_ridge(rows, y[train], weights[train], shrunk).coefficients
        if binned is not None:
            with _LOCK:
                subset = binned.subset(train).construct().set_label(y[train] - rows @ slopes)
                trees = lightgbm.train(settings, subset, _ROUNDS, keep_training_booster=True).free_dataset()
        fits.append((slopes, trees))
    return fits
