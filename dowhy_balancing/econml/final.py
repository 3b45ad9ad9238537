"""The final stage, in the shape that EconML's linear inference reads."""

from functools import cached_property
from typing import Any

import numpy as np
from econml.inference import LinearModelFinalInference
from scipy.special import ndtri
from sklearn.base import clone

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

    def transform(self, X: Array) -> Array:
        features = X if self.featurizer is None else self.featurizer.transform(X)
        return np.c_[np.ones(len(X)), features.toarray() if hasattr(features, "toarray") else features]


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


class FinalStage:
    """Projects each contrast's scores on the features of X."""

    def __init__(self, featurizer: Any) -> None:
        self.featurizer = WithConstant(featurizer)
        self.model = Coefficients()
        #: The core's analysis of each contrast, which the estimator fills in.
        self.analyses: list[Analysis] = []

    def _features(self, X: Array | None, rows: int) -> Array:
        return np.ones((rows, 1)) if X is None else self.featurizer.transform(X)

    def fit(self, Y: Array, T: Array, X: Array | None = None, **_: Any) -> None:
        self.featurizer.fit(X)
        features = self._features(X, len(Y))
        self.projections = [each.project(features[:, 1:]) for each in self.analyses]
        self.coefficients = np.array([each.coefficients for each in self.projections])
        self.centres = np.array([each.centre for each in self.projections])
        self.rows, self.shape = len(features), Y.shape[1:] + T.shape[1:]
        self.model.set(self.coefficients, Y.shape[1:], self)

    @cached_property
    def overall_covariance(self) -> Array:
        return normal_covariance([each.effect for each in self.analyses])

    @cached_property
    def covariance(self) -> Array:
        return normal_covariance([effect for each in self.projections for effect in each.effects.values()])

    def predict(self, X: Array | None = None) -> Array:
        return (self._features(X, 1) @ self.coefficients.T).reshape(-1, *self.shape)


def _error_over_sampled_rows(summary: Any) -> Array:
    """EconML's standard error of a mean effect, with the sampling of the rows that it averages over."""
    return np.sqrt(summary.mean_pred_stderr**2 + summary.pred.var(axis=0) / len(summary.pred))


class PopulationInference(LinearModelFinalInference):
    """EconML's linear inference, but with averages over X that allow for X having been sampled."""

    def ate_inference(self, X: Any = None, *, T0: Any = 0, T1: Any = 1) -> Any:
        stage = self._est.ortho_learner_model_final_
        table = None if X is None else np.asarray(X, dtype=float)
        result = self.effect_inference(self._stand_in(table), T0=T0, T1=T1).population_summary()
        _, low, high = self._est._expand_treatments(None, np.ravel(T0)[0], np.ravel(T1)[0])
        contrast = np.ravel(high - low)
        overall = np.sqrt(contrast @ stage.overall_covariance @ contrast)
        if table is None:
            result.pred = np.full((1, *self._d_y), contrast @ [each.value for each in stage.analyses])
        if (
            (table is None or self._is_the_fit(table))
            and np.ptp(high - low, axis=0).max() == 0
            and np.size(T0) == np.size(T1) == 1
        ):
            result.mean_pred_stderr = np.full(self._d_y, overall)[()]
        else:
            result.mean_pred_stderr = _error_over_sampled_rows(result)
        return result

    def ate_interval(self, X: Any = None, *, T0: Any = 0, T1: Any = 1, alpha: float = 0.05) -> Any:
        return self.ate_inference(X, T0=T0, T1=T1).conf_int_mean(alpha=alpha)

    def const_marginal_ate_inference(self, X: Any = None) -> Any:
        stage, result = self._est.ortho_learner_model_final_, super().const_marginal_ate_inference(X)
        if X is None or self._is_the_fit(np.asarray(X, dtype=float)):
            result.mean_pred_stderr = np.sqrt(stage.overall_covariance.diagonal()).reshape(stage.shape)[()]
        else:
            result.mean_pred_stderr = _error_over_sampled_rows(result)
        return result

    def const_marginal_ate_interval(self, X: Any = None, *, alpha: float = 0.05) -> Any:
        return self.const_marginal_ate_inference(X).conf_int_mean(alpha=alpha)

    def marginal_ate_inference(self, T: Any, X: Any = None) -> Any:
        return self.const_marginal_ate_inference(X)

    def marginal_ate_interval(self, T: Any, X: Any = None, *, alpha: float = 0.05) -> Any:
        return self.const_marginal_ate_interval(X, alpha=alpha)

    def _stand_in(self, table: Array | None) -> Array | None:
        """EconML wants an X to shape its result, even where we then put in the overall effect."""
        return self._est._first_row if table is None else table

    def _is_the_fit(self, table: Array) -> bool:
        """Whether averaging over these rows gives the overall effect of the fit."""
        stage = self._est.ortho_learner_model_final_
        return len(table) == stage.rows and np.allclose(
            stage.featurizer.transform(table).mean(axis=0), stage.centres
        )
