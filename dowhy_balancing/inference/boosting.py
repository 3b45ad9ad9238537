"""The default outcome model: a tuned linear fit, then boosted trees on what it leaves."""

import threading
from typing import Any

import numpy as np

from .._types import Array
from ..progress import progress
from .ridge import fit_ridge

_ROUNDS = 80
#: LightGBM keeps global state, and crashes when two threads train at once, as in EconML's bootstrap.
_LOCK = threading.RLock()


class LinearThenBoosted:
    """One model for each fold, fitted on the other folds.

    Trees extrapolate no trend and are slow to learn one, so the linear fit goes first. They are
    dropped if they do not help on held-out rows, as with a linear outcome.
    """

    def __init__(
        self, features: Array, y: Array, weights: Array, folds: Array, count: int, tree_columns: int
    ) -> None:
        """`features` are standardised, and the trees see the first `tree_columns` of them."""
        import lightgbm

        self.level, self.spread = y.mean(), y.std() or 1.0
        self.tree_columns = tree_columns
        y = (y - self.level) / self.spread
        matrix = np.c_[np.ones(len(y)), features]
        settings = {
            "objective": "l2",
            "learning_rate": 0.2,
            "num_leaves": int(np.clip(len(y) ** (1 / 3) / 2, 8, 64)),
            "min_data_in_leaf": 10,
            "max_bin": 63,
            "force_col_wise": True,
            "deterministic": True,
            "verbose": -1,
            # Threads cost more than they save on a small table.
            "num_threads": 1 if len(y) * tree_columns < 10**6 else 0,
        }
        self.slopes: list[Array] = []
        self.trees: list[Any] = []
        binned = None
        if tree_columns and len(y) >= 40 and features[:, :tree_columns].any():
            table = features[:, :tree_columns].astype(np.float32)
            binned = lightgbm.Dataset(
                table, y, weight=weights / weights.mean(), params={**settings, "feature_pre_filter": False}
            )
        left, found = np.zeros((2, len(y)))
        for fold in progress(range(count), "Cross-fitting"):
            held, train = folds == fold, np.flatnonzero(folds != fold)
            shrunk = [np.arange(1, matrix.shape[1])] if features.shape[1] else []
            self.slopes.append(fit_ridge(matrix[train], y[train], weights[train], shrunk).coefficients)
            residuals = y - matrix @ self.slopes[-1]
            if binned is not None:
                with _LOCK:
                    subset = binned.subset(train).construct().set_label(residuals[train])
                    trees = lightgbm.train(binned.params, subset, _ROUNDS, keep_training_booster=True)
                    self.trees.append(trees.free_dataset())
                left[held], found[held] = residuals[held], self._boosted(fold, features[held])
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
