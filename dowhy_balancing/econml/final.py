"""The final stage, in the shape that EconML's linear inference reads."""

from functools import cached_property
from typing import Any

import numpy as np
from econml.inference import LinearModelFinalInference
from scipy.linalg import block_diag
from scipy.special import ndtri
from sklearn.base import clone

from .._types import Array
from ..inference.effect import Effect
from ..inference.projection import RowScores, project
from ..weighting.result import effect_of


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


def normal_error(effect: Effect) -> float:
    """The standard error for which EconML's normal 95% interval is the effect's own."""
    return (effect.conf_int()[1] - effect.conf_int()[0]) / (2 * ndtri(0.975))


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
        #: The core's estimate of each contrast, which the estimator fills in.
        self.estimates: list[Any] = []

    def _features(self, X: Array | None, rows: int) -> Array:
        return np.ones((rows, 1)) if X is None else self.featurizer.transform(X)

    def fit(
        self,
        Y: Array,
        T: Array,
        X: Array | None = None,
        *,
        nuisances: Any,
        sample_weight: Any = None,
        groups: Any = None,
        **_: Any,
    ) -> None:
        self.featurizer.fit(X)
        features = self._features(X, len(Y))
        weights = np.ones(len(Y)) if sample_weight is None else sample_weight
        clusters = None if groups is None else np.unique(groups, return_inverse=True)[1].ravel()
        rows = [RowScores(scores, mass) for scores, mass in zip(nuisances[0].T, nuisances[1].T, strict=True)]
        found = [project(features, each, weights, clusters) for each in rows]
        self.coefficients = np.array([coefficients for coefficients, _ in found])
        self.influence = np.hstack([influence for _, influence in found])
        self.centres = np.array([np.average(features, axis=0, weights=weights * each.mass) for each in rows])
        self.fitted_on = len(features), features.mean(axis=0)
        self.shape = Y.shape[1:] + T.shape[1:]
        self.model.set(self.coefficients, Y.shape[1:], self)

    @cached_property
    def effects(self) -> list[Effect]:
        return list(map(effect_of, self.estimates))

    @cached_property
    def overall_covariance(self) -> Array:
        """Of the contrasts' overall effects, with the core's own small-sample and bias corrections."""
        parts = [each.uncertainty for each in self.estimates]
        products = np.array([[one.covariance(other) for other in parts] for one in parts])
        scale = np.array([normal_error(each) for each in self.effects]) / np.sqrt(
            products.diagonal().clip(min=1e-300)
        )
        return products * np.outer(scale, scale)

    @cached_property
    def covariance(self) -> Array:
        if self.coefficients.shape[1] == 1:
            return self.overall_covariance
        effects = self.effects
        # EconML's intervals are normal, so the t distribution's extra width goes into the variance.
        widths = np.repeat(
            [each._critical(0.95) / ndtri(0.975) for each in effects], self.coefficients.shape[1]
        )
        # What imbalance may add is a shift of the whole effect, which is the constant's.
        constant = np.diag(np.arange(self.coefficients.shape[1]) == 0)
        shifts = [
            max(each.std_error**2 - each.uncertainty.covariance(each.uncertainty), 0.0) * constant
            for each in effects
        ]
        return self.influence.T @ self.influence * np.outer(widths, widths) + block_diag(*shifts)

    def predict(self, X: Array | None = None) -> Array:
        return (self._features(X, 1) @ self.coefficients.T).reshape(-1, *self.shape)

    def score(
        self,
        Y: Array,
        T: Array,
        X: Array | None = None,
        *,
        nuisances: Any,
        sample_weight: Any = None,
        **_: Any,
    ) -> float:
        """The mean squared error of the scores about the fitted effects."""
        errors = nuisances[0] - nuisances[1] * (self._features(X, len(Y)) @ self.coefficients.T)
        return float(np.average((errors**2).mean(axis=1), weights=sample_weight))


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
            result.pred = np.full((1, *self._d_y), contrast @ [each.value for each in stage.estimates])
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
        return len(table) == stage.fitted_on[0] and np.allclose(
            stage.featurizer.transform(table).mean(axis=0), stage.centres
        )
