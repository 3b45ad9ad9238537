"""`RieszDML`: double machine learning with a balancing Riesz representer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from econml._cate_estimator import LinearModelFinalCateEstimatorMixin
from econml._ortho_learner import _OrthoLearner
from econml.inference import BootstrapInference
from econml.utilities import get_feature_names_or_default
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import check_cv

from .._types import Array
from ..data import Treatment, read_sample
from ..data.frames import as_pandas
from ..data.sample import cluster_codes
from ..data.seeds import as_seed
from ..data.vectors import aligned, numbers_of
from ..errors import DataError
from ..estimands import Contrast, resolve_target
from ..weighting.estimate import Estimate
from ..weighting.held_out import cross_fitted
from ..weighting.missing import REMEDY
from ..weighting.scores import has_row_scores, new_row_scores, row_scores
from ..weights import BalancingWeights
from .final import FinalStage, PopulationInference
from .inputs import ArmEncoder, Inputs
from .sensitivity import SensitivityMixin


@dataclass
class Nuisances:
    """The core's fit for each contrast."""

    models: list[BalancingWeights]
    estimates: list[Estimate]
    capped: int


class RieszDML(SensitivityMixin, LinearModelFinalCateEstimatorMixin, _OrthoLearner, BaseEstimator):
    """Solves Σ φ(X) (ψ − d φ(X)·β) = 0, where ψ = h(m) + α (Y − m) and α is found by balancing X and W.

    Parameters
    ----------
    model_regression
        "auto", or a scikit-learn regressor or classifier. It is cross-fitted, in each arm for a discrete T.
    model_riesz
        A `method` of `BalancingWeights`, or a `BalancingWeights` or `BalancingRiesz` to take settings from.
    target
        Any target of `BalancingWeights` that is one number. With "att", d is the treatment.
    featurizer
        Turns X into φ(X). A constant is always added.
    discrete_treatment, categories
        By default, T is continuous if it has more than ten numeric values. The first category is the control.
    cv, mc_iters
        The number of folds or a splitter, and how many random splits to average.
    cross_fit_riesz
        Whether each row's α comes from the other folds. Fitting α on the whole sample is more stable.

    Attributes
    ----------
    effects_
        The core's `Effect` for each contrast with the control.
    balancing_
        The fitted `BalancingWeights` for each, with their diagnostics.
    n_capped_
        How many cross-fitted weights were capped at the largest of their fit.
    """

    def __init__(
        self,
        model_regression: Any = "auto",
        model_riesz: Any = "auto",
        target: Any = "ate",
        *,
        featurizer: Any = None,
        discrete_treatment: bool | str = "auto",
        categories: Any = "auto",
        cv: Any = 5,
        mc_iters: int | None = None,
        cross_fit_riesz: bool = False,
        random_state: Any = 0,
        use_ray: bool = False,
        ray_remote_func_options: dict[str, Any] | None = None,
    ) -> None:
        self.model_regression = model_regression
        self.model_riesz = model_riesz
        self.target = target
        self.featurizer = featurizer
        self.cross_fit_riesz = cross_fit_riesz
        super().__init__(
            discrete_outcome=False,
            discrete_treatment=discrete_treatment,
            treatment_featurizer=None,
            discrete_instrument=False,
            categories=categories,
            cv=cv,
            random_state=random_state,
            mc_iters=mc_iters,
            use_ray=use_ray,
            ray_remote_func_options=ray_remote_func_options,
        )

    fit_cate_intercept = fit_cate_intercept_ = bias_part_of_coef = True
    #: Set on the copies that a bootstrap refits, which settle for their closest balance.
    _is_refit = _resampling = False
    _source: Inputs | None = None

    def fit(
        self,
        Y: Any,
        T: Any,
        *,
        X: Any = None,
        W: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        cache_values: bool = False,
        inference: Any = "auto",
    ) -> "RieszDML":
        """Fit on the confounders X and W, of which X may also modify the effect. `groups` are clusters.

        W may have categories and gaps, as for `BalancingWeights`.
        """
        bootstrap = isinstance(self._get_inference(inference), BootstrapInference)
        if bootstrap and groups is not None:
            raise ValueError(
                "EconML's bootstrap resamples rows and so ignores `groups`. Use inference='auto'."
            )
        if self._source is None:
            self._inputs = Inputs.of(Y, T, X, W, sample_weight, groups)
        else:  # EconML's bootstrap resamples what the call below gave it, and W there numbers the rows.
            self._inputs, self._source = self._source.resampled(W[:, 0].astype(int)), None
        self._found: Nuisances | None = None
        self._arms = self._treatment(self._inputs.T)
        self._first_row = None if X is None else np.asarray(X)[:1]
        if groups is not None:
            groups = cluster_codes(aligned(groups, "groups", len(Y), None))
        try:
            with self._resolved(resampling=bootstrap):
                # Only the core reads the values of Y, T and W. EconML reads their shapes and names.
                return super().fit(
                    _stand_in(
                        Y, np.nan_to_num(numbers_of(aligned(Y, "outcome", len(Y), None), "The outcome"))
                    ),
                    self._coded(T),
                    X=X,
                    W=np.arange(len(Y))[:, None] if bootstrap else None,
                    sample_weight=sample_weight,
                    groups=groups,
                    cache_values=cache_values,
                    inference=inference,
                )
        finally:
            del self._inputs, self._found

    def _coded(self, T: Any) -> Any:
        """With one spelling for each arm."""
        arms = self._arms
        return T if arms.doses is not None else _stand_in(T, np.array(arms.labels)[arms.codes])

    def _treatment(self, T: Any, treatment_value: Any = None, control_value: Any = None) -> Treatment:
        kind = {True: "discrete", False: "continuous", "auto": "auto"}[self.discrete_treatment]
        return read_sample(np.empty((len(T), 0)), T, None, treatment_value, control_value, kind).treatment

    def refit_final(self, *, inference: Any = "auto") -> "RieszDML":
        """Fit the final stage again, such as with a new featurizer. It needs `cache_values=True`."""
        with self._resolved(resampling=False):
            return super().refit_final(inference=inference)

    @contextmanager
    def _resolved(self, resampling: bool) -> Iterator[None]:
        """The parameters as EconML must read them. scikit-learn wants them left as given."""
        given = {name: getattr(self, name) for name in ("discrete_treatment", "categories", "random_state")}
        self.__dict__.update(
            discrete_treatment=self._arms.doses is None,
            categories="auto",
            random_state=as_seed(self.random_state),
        )
        self._given, self._resampling = given, resampling
        try:
            with config_context(transform_output="default"):
                yield
        finally:
            self.__dict__.update(given, _resampling=False)

    def __sklearn_clone__(self) -> "RieszDML":
        copy = super().__sklearn_clone__()
        if self._resampling:
            copy._is_refit, copy._source, copy.categories = True, self._inputs, self._given["categories"]
        return copy

    def _gen_ortho_learner_model_nuisance(self) -> None:
        """The core does its own cross-fitting, as α is fitted on the whole sample."""

    def _gen_ortho_learner_model_final(self) -> FinalStage:
        return FinalStage(self.featurizer)

    def _fit_nuisances(self, Y: Array, T: Array, X: Any = None, *_: Any, **__: Any) -> tuple[Any, ...]:
        if self._found is None:  # The core averages over `mc_iters` splits, so EconML's loop has one answer.
            if self._arms.doses is None:
                self.transformer = ArmEncoder(self._arms, self._given["categories"])
            self._found = self._fit_core()
        if X is not None and not has_row_scores(self._found.estimates[0].weighting):
            raise ValueError("This target has no effect for each row, so it cannot vary with X. Put X in W.")
        scores, mass = np.zeros((2, len(Y), len(self._found.estimates)))
        for column, estimate in enumerate(self._found.estimates):
            found, kept = row_scores(estimate), estimate.weighting.sample.kept
            rows = slice(None) if kept is None else kept
            scores[rows, column], mass[rows, column] = found.scores, found.mass
        return (scores, mass), [self._found], np.arange(len(Y)), None

    def _fit_core(self) -> Nuisances:
        confounders, T, Y, sample_weight, groups = vars(self._inputs).values()
        template = (
            BalancingWeights(self.model_riesz) if isinstance(self.model_riesz, str) else self.model_riesz
        )
        if not isinstance(template, BalancingWeights):
            raise ValueError(
                f"model_riesz must be the name of a method or a BalancingRiesz, not {template!r}."
            )
        if template.target != "ate" and template.target != self.target:
            raise ValueError("Give the target to RieszDML, not to its model_riesz.")
        is_discrete = self._arms.doses is None
        control, *others = self.transformer.categories_[0] if is_discrete else (0, 1)
        kind = "discrete" if is_discrete else "continuous"
        found = Nuisances([], [], 0)
        for treated in others:
            if found.models and not isinstance(resolve_target(self.target), Contrast):
                found.models.append(found.models[0])
                found.estimates.append(found.estimates[0])
                continue
            model = clone(template).set_params(
                target=self.target, treatment_value=treated, control_value=control, treatment_type=kind
            )
            asked = model._settings()
            model._fit(model._read(confounders, T, sample_weight), asked, self._is_refit, outcomes=[Y])
            folds = int(self.cv) if isinstance(self.cv, Integral) else 5
            analysis = model._analysis(
                Y,
                outcome_model=self.model_regression,
                cluster=groups,
                folds=folds,
                repeats=self.mc_iters or 1,
                random_state=self.random_state,
            )
            if not isinstance(self.cv, Integral) and analysis.cross_fitting:
                cross_fitting = analysis.cross_fitting.with_split(_split(self.cv, model, T, groups))
                analysis = replace(analysis, cross_fitting=cross_fitting)
            try:
                estimate = model._estimate(Y, analysis)
            except DataError as error:
                if REMEDY not in str(error):
                    raise
                raise DataError(
                    f"{error} RieszDML takes it as model_riesz=BalancingWeights(missing=...)."
                ) from None
            if found.estimates and estimate.model:
                estimate = replace(estimate, model=found.estimates[0].model)
            if self.cross_fit_riesz:
                if estimate.model is None:
                    raise ValueError("cross_fit_riesz needs a model_regression, and a target that is a mean.")
                weighting, capped = cross_fitted(estimate.weighting, estimate.model.splits[0])
                estimate, found.capped = replace(estimate, weighting=weighting), found.capped + capped
            found.models.append(model)
            found.estimates.append(estimate)
        return found

    def _fit_final(self, *arguments: Any, **keywords: Any) -> None:
        self._ortho_learner_model_final.estimates = self._core.estimates
        super()._fit_final(*arguments, **keywords)

    def _get_inference_options(self) -> dict[str, Any]:
        return {**super()._get_inference_options(), "auto": PopulationInference}

    def ate(self, X: Any = None, *, T0: Any = 0, T1: Any = 1) -> Any:
        """The mean effect over the rows of X or, without X, the effect for the fit's own target."""
        if X is not None or self._first_row is None:
            return super().ate(X, T0=T0, T1=T1)
        _, low, high = self._expand_treatments(None, T0, T1)
        return np.full(self._d_y, np.ravel(high - low) @ [each.value for each in self._core.estimates])[()]

    def score(self, Y: Any, T: Any, X: Any = None, W: Any = None, sample_weight: Any = None) -> float:
        """The mean squared error of the fitted effects against the doubly robust scores of these rows."""
        confounders, y = Inputs.of(Y, T, X, W, sample_weight).confounders, np.ravel(Y).astype(float)
        found = [new_row_scores(estimate, confounders, T, y) for estimate in self._core.estimates]
        nuisances = (
            np.column_stack([each.scores for each in found]),
            np.column_stack([each.mass for each in found]),
        )
        table = None if X is None else np.asarray(X, dtype=float)
        return self._ortho_learner_model_final.score(
            y, T, table, nuisances=nuisances, sample_weight=sample_weight
        )

    def cate_feature_names(self, feature_names: Any = None) -> Any:
        if self._d_x is None:
            return None
        names, featurizer = (
            super().cate_feature_names(feature_names),
            self._ortho_learner_model_final.featurizer.featurizer,
        )
        return names if featurizer is None else get_feature_names_or_default(featurizer, names)

    @property
    def _core(self) -> Nuisances:
        return self.models_nuisance_[0][0]

    @property
    def model_final_(self) -> Any:
        return self.ortho_learner_model_final_.model

    @property
    def featurizer_(self) -> Any:
        return self.ortho_learner_model_final_.featurizer

    @property
    def effects_(self) -> list[Any]:
        return self.ortho_learner_model_final_.effects

    @property
    def balancing_(self) -> list[BalancingWeights]:
        return self._core.models

    @property
    def n_capped_(self) -> int:
        return self._core.capped

    @property
    def dowhy(self) -> Any:
        """This estimator, with DoWhy's graph and refuters."""
        from .wrapper import RieszDoWhy

        return RieszDoWhy(self)

    def __dir__(self) -> list[str]:
        """scikit-learn's would read every property, and some of those compute."""
        return list(object.__dir__(self))


def _stand_in(like: Any, values: Array) -> Any:
    """`values`, with the shape and the name of `like`."""
    like = as_pandas(like)
    if isinstance(like, pd.DataFrame):
        return pd.DataFrame(values, columns=like.columns)
    return (
        pd.Series(values, name=like.name) if isinstance(like, pd.Series) else values.reshape(np.shape(like))
    )


def _split(cv: Any, model: BalancingWeights, T: Any, groups: Any) -> Array:
    """The fold of each row, from a splitter."""
    sample, folds = model._sample, np.full(len(T), -1)
    for fold, (_, held) in enumerate(check_cv(cv).split(np.zeros(len(T)), np.ravel(T), groups)):
        folds[held] = np.where(folds[held] == -1, fold, -2)
    if folds.min() < 0:
        raise ValueError("cv must hold out every row exactly once.")
    return folds if sample.kept is None else folds[sample.kept]
