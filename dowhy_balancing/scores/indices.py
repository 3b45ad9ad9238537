"""The two linear indices that a score blends: of one arm's outcome, and of the treatment."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from .._types import Array
from ..errors import unknown_name
from ..estimation.folds import draw_folds
from .estimators import logistic
from .mixed import MixedRegression
from .penalised import Index, cross_validated
from .selection import select_twice

MODELS = ("double_selection", "lasso", "ridge")


class Indices:
    """Fits each index when it is first needed. `X` is standardised, and `arms` is one for the treated."""

    def __init__(
        self, X: Array, arms: Array, y: Array, outcome_model: Any, propensity_model: Any, seed: int
    ) -> None:
        for model in (outcome_model, propensity_model):
            if not hasattr(model, "fit") and model not in MODELS:
                raise ValueError(unknown_name("model", model, MODELS))
        self.X, self.arms, self.y = X, arms, y
        self.outcome_model, self.propensity_model = clone([outcome_model, propensity_model], safe=False)
        self.seed = seed
        self._mixed: dict[int, MixedRegression] = {}
        self._outcome: dict[int, Index] = {}

    @cached_property
    def selected(self) -> Array:
        return select_twice(self.X, self.arms, self.y)

    @cached_property
    def order(self) -> Array:
        """An order of the rows that their values alone decide."""
        irregular = np.random.default_rng(0).normal(size=self.X.shape[1])  # Breaks the ties of a grid.
        keys = np.einsum("ij,j->i", self.X, irregular), np.einsum("ij,ij->i", self.X, self.X)
        return np.lexsort((self.arms, *np.array(keys, dtype=np.float32), self.y))

    @cached_property
    def folds(self) -> Array:
        return draw_folds(self.order, self.arms, None, 10, np.random.default_rng(self.seed))

    def mixed(self, arm: int) -> MixedRegression:
        if arm not in self._mixed:
            self._mixed[arm] = MixedRegression(
                self.X[self.arms == arm], self.y[self.arms == arm], self.selected
            )
        return self._mixed[arm]

    def outcome(self, arm: int) -> Index:
        if isinstance(self.outcome_model, str) and self.outcome_model == "double_selection":
            return self.mixed(arm).index
        if arm not in self._outcome:
            self._outcome[arm] = self._fit(self.outcome_model, self.arms == arm, self.y, False)
        return self._outcome[arm]

    @cached_property
    def treatment(self) -> Index:
        """The log odds of treatment."""
        if isinstance(self.propensity_model, str) and self.propensity_model == "double_selection":
            found, slopes = (
                logistic(self.X[:, self.selected], self.arms == 1, 1 / len(self.y)),
                np.zeros(self.X.shape[1]),
            )
            slopes[self.selected] = found.slopes
            return Index(found.intercept, slopes)
        return self._fit(self.propensity_model, slice(None), self.arms, True)

    def _fit(self, model: Any, rows: Any, y: Array, is_logistic: bool) -> Index:
        if np.ptp(y[rows]) == 0 or not self.X.shape[1]:
            mean = y[rows].mean()
            return Index(np.log(mean / (1 - mean)) if is_logistic else mean, np.zeros(self.X.shape[1]))
        if isinstance(model, str):
            return cross_validated(
                self.X[rows], y[rows].astype(float), self.folds[rows], is_logistic, model == "lasso"
            )
        fitted = clone(model, safe=False).fit(self.X[rows], y[rows])
        if np.size(getattr(fitted, "coef_", ())) != self.X.shape[1]:
            raise ValueError(
                f"A score needs linear models, and {type(model).__name__} has no coef_ for each covariate."
            )
        return Index(
            float(np.ravel(getattr(fitted, "intercept_", 0.0))[0]), np.ravel(fitted.coef_).astype(float)
        )
