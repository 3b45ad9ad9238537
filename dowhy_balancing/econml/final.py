"""The final stage, in the shape that EconML's linear inference reads."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from .._types import Array
from ..analysis import Analysis
from ..inference.effect import Effect
from ..inference.effects import Effects


class WithConstant:
    """The user's featurizer, after a column of ones."""

    def __init__(self, featurizer: Any) -> None:
        self.featurizer = clone(featurizer, safe=False)

    def fit(self, X: Array | None) -> None:
        if X is None and self.featurizer is not None:
            raise ValueError("A featurizer needs X.")
        if self.featurizer is not None:
            self.featurizer.fit(X)
        self._varies: Any = True
        if X is not None:  # A constant feature would take half of the intercept.
            self._varies = np.r_[True, np.ptp(self.transform(X)[:, 1:], axis=0) > 0]

    def transform(self, X: Array) -> Array:
        features = X if self.featurizer is None else self.featurizer.transform(X)
        return (
            np.c_[np.ones(len(X)), features.toarray() if hasattr(features, "toarray") else features]
            * self._varies
        )


def normal_covariance(effects: list[Effect]) -> Array:
    """Their covariance, scaled so that EconML's normal 95% interval for each is its own."""
    covariance = Effects("", ["effect"], dict(enumerate(effects))).cov().to_numpy()
    errors = np.array([np.abs(np.subtract(each.conf_int(), each.value)).max() for each in effects]) / ndtri(
        0.975
    )
    scale = errors / np.sqrt(covariance.diagonal().clip(min=1e-300))
    return covariance * np.outer(scale, scale)


class Coefficients:
    """A fitted linear model of cross_product(features, treatments)."""

    intercept_ = intercept_stderr_ = 0.0

    def set(self, coefficients: Array, outcome_shape: tuple[int, ...], stage: "FinalStage") -> None:
        self.coef_ = coefficients.reshape(*outcome_shape, -1)
        self.stage = stage

    @property
    def coef_stderr_(self) -> Array:
        return np.sqrt(self.stage.covariance.diagonal()).reshape(self.coef_.shape)

    def predict(self, X: Array) -> Array:
        return X @ self.coef_.T

    def prediction_stderr(self, X: Array) -> Array:
        errors = np.sqrt(np.einsum("ij,ij->i", X @ self.stage.covariance, X).clip(min=0.0))
        return errors.reshape(len(X), *self.coef_.shape[:-1])

    def coef__interval(self, alpha: float = 0.05) -> tuple[Array, Array]:
        reach = ndtri(1 - alpha / 2) * self.coef_stderr_
        return self.coef_ - reach, self.coef_ + reach

    def intercept__interval(self, alpha: float = 0.05) -> tuple[float, float]:
        return 0.0, 0.0


class Stage:
    """What every final stage has."""

    #: One fitted model of the features for each contrast.
    models: list[Any]

    def __init__(self, featurizer: Any) -> None:
        self.featurizer = WithConstant(featurizer)
        #: The core's analysis of each contrast, which the estimator fills in.
        self.analyses: list[Analysis] = []

    def _features(self, X: Array | None, rows: int) -> Array:
        return np.ones((rows, 1)) if X is None else self.featurizer.transform(X)

    def _prepared(self, Y: Array, T: Array, X: Array | None) -> Array:
        self.featurizer.fit(X)
        self.shape, self._seen = Y.shape[1:] + T.shape[1:], None if X is None else (len(X), X.mean(axis=0))
        return self._features(X, len(Y))

    def is_the_fit(self, X: Array) -> bool:
        return (
            self._seen is not None
            and len(X) == self._seen[0]
            and np.allclose(X.mean(axis=0), self._seen[1], 1e-9, 1e-12)
        )

    @cached_property
    def overall_covariance(self) -> Array:
        return normal_covariance([each.effect for each in self.analyses])


class FinalStage(Stage):
    """Projects each contrast's scores on the features of X."""

    def __init__(self, featurizer: Any) -> None:
        super().__init__(featurizer)
        self.model = Coefficients()

    def fit(self, Y: Array, T: Array, X: Array | None = None, **_: Any) -> None:
        features = self._prepared(Y, T, X)
        self.projections = [each.project(features[:, 1:]) for each in self.analyses]
        self.coefficients = np.array([each.coefficients for each in self.projections])
        self.model.set(self.coefficients, Y.shape[1:], self)
        self.models = [LinearRegression() for _ in self.coefficients]
        for model, each in zip(self.models, self.coefficients, strict=True):
            model.intercept_, model.coef_ = each[0], each[1:]

    @cached_property
    def covariance(self) -> Array:
        return normal_covariance([effect for each in self.projections for effect in each.effects.values()])

    def predict(self, X: Array | None = None) -> Array:
        return (self._features(X, 1) @ self.coefficients.T).reshape(-1, *self.shape)
