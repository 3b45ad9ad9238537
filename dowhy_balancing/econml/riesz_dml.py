"""`RieszDML`: double machine learning with a balancing Riesz representer."""

from collections.abc import Iterator
from contextlib import contextmanager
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
from sklearn.utils.validation import check_is_fitted

from .._types import Array
from ..analysis import Analysis
from ..data.frames import as_pandas
from ..data.identity import Clusters
from ..data.learners import note_features
from ..data.seeds import as_seed
from ..data.vectors import aligned, numbers_of
from ..errors import DataError
from ..estimands import ATE, resolve_target
from ..weights import BalancingWeights
from .final import FinalStage, PopulationInference
from .inputs import ArmEncoder, Inputs, read_arms
from .sensitivity import SensitivityMixin


class RieszDML(SensitivityMixin, LinearModelFinalCateEstimatorMixin, _OrthoLearner, BaseEstimator):
    """Solves Σ φ(X) (ψ − d φ(X)·β) = 0, where ψ = h(m) + α (Y − m) and α is found by balancing X and W.

    Parameters
    ----------
    model_regression
        "auto", or a scikit-learn regressor or classifier. It is cross-fitted, and one of your own is
        fitted in each arm for a discrete T.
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

    References
    ----------
    Chernozhukov, Newey and Singh (2022). Semenova and Chernozhukov (2021), for the final stage.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from dowhy_balancing.econml import RieszDML
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
    >>> round(float(learner.ate())), learner.effect(X[:5, :1]).shape
    (2, (5,))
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
    #: Set on the copies that a bootstrap refits, which take their closest balance.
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
        relax: bool = False,
    ) -> "RieszDML":
        """Fit the weights, the outcome regression and the linear model of the effect.

        Parameters
        ----------
        Y, T
            One outcome, and each row's arm or dose.
        X
            Confounders that may also modify the effect, as numbers with no gaps.
        W
            Other confounders. They may have categories and gaps, as for `BalancingWeights`.
        sample_weight
            Sampling weights.
        groups
            Each row's cluster.
        cache_values
            Whether to keep what `refit_final` needs.
        inference
            "auto" for intervals from the influence function, "bootstrap" or an EconML inference
            object, or None for no intervals.
        relax
            Whether to take the closest balance, with a `BalanceWarning`, in place of an error.

        Returns
        -------
        RieszDML
            This estimator, fitted.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> learner.coef_.shape
        (1,)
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
        self._relax, self._is_fresh = relax or self._is_refit, True
        self._arms = read_arms(self._inputs.T, self.discrete_treatment)
        self._modifiers = list(X.columns) if isinstance(X, pd.DataFrame) else None
        self._first_row = None if X is None else np.asarray(X)[:1]
        if groups is not None:
            groups = Clusters.of(aligned(groups, "groups", len(Y), None)).codes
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
            del self._inputs

    def _coded(self, T: Any) -> Any:
        """With one spelling for each arm."""
        arms = self._arms
        return T if arms.doses is not None else _stand_in(T, np.array(arms.labels)[arms.codes])

    def refit_final(self, *, inference: Any = "auto") -> "RieszDML":
        """Fit the final stage again, such as with a new featurizer. It needs ``cache_values=True``.

        Parameters
        ----------
        inference
            As in `fit`.

        Returns
        -------
        RieszDML
            This estimator, with the same weights and outcome regression.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from sklearn.preprocessing import PolynomialFeatures
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X, cache_values=True)
        >>> learner.featurizer = PolynomialFeatures(include_bias=False)
        >>> learner.refit_final().coef_.shape
        (9,)
        """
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
            copy.target = resolve_target(self.target).resampled()
        return copy

    def _gen_ortho_learner_model_nuisance(self) -> None:
        """The core does its own cross-fitting, as α is fitted on the whole sample."""

    def _gen_ortho_learner_model_final(self) -> FinalStage:
        return FinalStage(self.featurizer)

    def _fit_nuisances(self, Y: Array, T: Array, X: Any = None, *_: Any, **__: Any) -> tuple[Any, ...]:
        if self._is_fresh:  # The core averages over `mc_iters` splits, so EconML's loop has one answer.
            self._is_fresh = False
            self._fit_core()
        if X is not None and not resolve_target(self.target).varies_by_row:
            raise ValueError("This target has no effect for each row, so it cannot vary with X. Put X in W.")
        # EconML wants a nuisance for each row. The final stage reads the core's analyses instead.
        return (np.zeros(len(Y)),), [self.balancing_[0]], np.arange(len(Y)), None

    def _fit_core(self) -> None:
        confounders, T, Y, sample_weight, groups = vars(self._inputs).values()
        template = (
            BalancingWeights(self.model_riesz) if isinstance(self.model_riesz, str) else self.model_riesz
        )
        if not isinstance(template, BalancingWeights):
            raise ValueError(
                f"model_riesz must be the name of a method or a BalancingRiesz, not {template!r}."
            )
        if template.target is not self.target and resolve_target(template.target) not in (
            ATE(),
            resolve_target(self.target),
        ):
            raise ValueError("Give the target to RieszDML, not to its model_riesz.")
        kind, arms = "continuous", [0, 1]
        if self._arms.doses is None:
            self.transformer = ArmEncoder(self._arms, self._given["categories"])
            kind, arms = "discrete", self.transformer.categories_[0]
        control, *others = arms
        model = clone(template).set_params(
            target=self.target, treatment_value=others[0], control_value=control, treatment_type=kind
        )
        model.fit(confounders, T, sample_weight, outcomes=[Y], relax=self._relax)
        is_split = not isinstance(self.cv, Integral)
        try:
            first = model.analyse(
                Y,
                outcome_model=self.model_regression,
                cluster=groups,
                folds=_split(self.cv, T, groups) if is_split else self.cv,
                repeats=1 if is_split else self.mc_iters or 1,
                cross_fit_weights=self.cross_fit_riesz,
                random_state=self.random_state,
            )
        except DataError as error:
            hint = " RieszDML takes it as model_riesz=BalancingWeights(missing=...)." * (
                "missing=" in str(error)
            )
            raise DataError(f"{error}{hint}") from None
        # One set of weights serves every contrast, so that they are all about one population.
        compares = resolve_target(self.target).compares
        self.analyses_: list[Analysis] = [
            first,
            *(first.comparing(each, control) if compares else first for each in others[1:]),
        ]
        self.balancing_ = [model] * len(others)
        self.n_capped_ = first.n_capped
        note_features(self, confounders)

    def _fit_final(self, *arguments: Any, **keywords: Any) -> None:
        self._ortho_learner_model_final.analyses = self.analyses_
        super()._fit_final(*arguments, **keywords)

    def _get_inference_options(self) -> dict[str, Any]:
        return {**super()._get_inference_options(), "auto": PopulationInference}

    def _in_order(self, X: Any) -> Any:
        """EconML reads columns by position, whatever their names."""
        check_is_fitted(self, "_modifiers")
        if self._modifiers is None or not isinstance(X, pd.DataFrame) or set(X) != set(self._modifiers):
            return X
        return X[self._modifiers]

    def _expand_treatments(self, X: Any = None, *Ts: Any, **options: Any) -> Any:
        return super()._expand_treatments(self._in_order(X), *Ts, **options)

    def _use_inference_method(self, name: str, *arguments: Any, **options: Any) -> Any:
        return super()._use_inference_method(name, *map(self._in_order, arguments), **options)

    def effect_interval(self, X: Any = None, **options: Any) -> Any:
        """Compute a confidence interval for `effect` at each row of X.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit. None if it had none.
        **options
            `T0` and `T1`, as in `effect`; and `alpha`, which is one less the coverage.

        Returns
        -------
        tuple of ndarray
            The lower ends and the upper ends.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> low, high = learner.effect_interval(X[:5, :1], alpha=0.1)
        >>> low.shape, high.shape
        ((5,), (5,))
        """
        return super().effect_interval(self._in_order(X), **options)

    def effect_inference(self, X: Any = None, **options: Any) -> Any:
        """Compute standard errors, tests and intervals for `effect` at each row of X.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit. None if it had none.
        **options
            `T0` and `T1`, as in `effect`.

        Returns
        -------
        InferenceResults
            EconML's results object.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> len(learner.effect_inference(X[:5, :1]).summary_frame())
        5
        """
        return super().effect_inference(self._in_order(X), **options)

    def const_marginal_effect_interval(self, X: Any = None, **options: Any) -> Any:
        """Compute a confidence interval for `const_marginal_effect` at each row of X.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit. None if it had none.
        **options
            `alpha`, which is one less the coverage.

        Returns
        -------
        tuple of ndarray
            The lower ends and the upper ends.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> low, high = learner.const_marginal_effect_interval(X[:5, :1])
        >>> low.shape, high.shape
        ((5, 1), (5, 1))
        """
        return super().const_marginal_effect_interval(self._in_order(X), **options)

    def const_marginal_effect_inference(self, X: Any = None) -> Any:
        """Compute standard errors, tests and intervals for `const_marginal_effect`.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit. None if it had none.

        Returns
        -------
        InferenceResults
            EconML's results object.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> len(learner.const_marginal_effect_inference(X[:5, :1]).summary_frame())
        5
        """
        return super().const_marginal_effect_inference(self._in_order(X))

    def effect(self, X: Any = None, *, T0: Any = 0, T1: Any = 1) -> Any:
        """Predict the effect of going from `T0` to `T1`, at each row of X.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit. None if it had none.
        T0, T1
            The two treatments: one for all the rows, or one for each.

        Returns
        -------
        ndarray
            The effect at each row.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> learner.effect([[0.0]]).round().tolist()
        [2.0]
        """
        return super().effect(self._in_order(X), T0=T0, T1=T1)

    def const_marginal_effect(self, X: Any = None) -> Any:
        """Predict each arm's effect against the control, or the effect per unit of dose.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit. None if it had none.

        Returns
        -------
        ndarray
            A row for each row of X and, for arms, a column for each but the control.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> learner.const_marginal_effect(X[:5, :1]).shape
        (5, 1)
        """
        return super().const_marginal_effect(self._in_order(X))

    def ate(self, X: Any = None, *, T0: Any = 0, T1: Any = 1) -> Any:
        """Average the effect over the rows of X or, without X, over the fit's own target.

        Parameters
        ----------
        X
            Effect modifiers, with the columns of the fit.
        T0, T1
            The two treatments.

        Returns
        -------
        float
            The average effect. It is an array of one if Y was a column.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> round(float(learner.ate()))
        2
        """
        check_is_fitted(self, "analyses_")
        if X is not None or self._first_row is None:
            return super().ate(X, T0=T0, T1=T1)
        _, low, high = self._expand_treatments(None, T0, T1)
        return np.full(self._d_y, np.ravel(high - low) @ [each.value for each in self.analyses_])[()]

    def score(self, Y: Any, T: Any, X: Any = None, W: Any = None, sample_weight: Any = None) -> float:
        """Compare the fitted effects with the doubly robust scores of these rows.

        Parameters
        ----------
        Y, T, X, W, sample_weight
            As in `fit`, and best of rows that the fit has not seen.

        Returns
        -------
        float
            The mean squared error, so that lower is better.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y[:300], t[:300], X=X[:300])
        >>> learner.score(y[300:], t[300:], X=X[300:]) > 0
        True
        """
        inputs = Inputs.of(Y, T, X, W, sample_weight)
        found = [each.scores(inputs.confounders, inputs.T, inputs.Y) for each in self.analyses_]
        table = None if X is None else np.asarray(self._in_order(X), dtype=float)
        effects = self._ortho_learner_model_final.predict(table).reshape(-1, len(found))
        errors = [
            (each["scores"] - each["mass"] * fitted) ** 2
            for each, fitted in zip(found, np.broadcast_to(effects, (len(Y), len(found))).T, strict=True)
        ]
        return float(np.average(np.mean(errors, axis=0), weights=sample_weight))

    def cate_feature_names(self, feature_names: Any = None) -> Any:
        """Name the features that `coef_` multiplies.

        Parameters
        ----------
        feature_names
            Names for the columns of X. By default, those that it had at `fit`.

        Returns
        -------
        list of str or None
            The names after any featurizer. None if the fit had no X.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> list(learner.cate_feature_names(["age"]))
        ['age']
        """
        if self._d_x is None:
            return None
        names, featurizer = (
            super().cate_feature_names(feature_names),
            self._ortho_learner_model_final.featurizer.featurizer,
        )
        return names if featurizer is None else get_feature_names_or_default(featurizer, names)

    @property
    def model_final_(self) -> Any:
        """The fitted linear model of the effect."""
        return self.ortho_learner_model_final_.model

    @property
    def featurizer_(self) -> Any:
        """The fitted featurizer, which adds the constant."""
        return self.ortho_learner_model_final_.featurizer

    @property
    def effects_(self) -> list[Any]:
        """The `Effect` of each contrast with the control."""
        return [each.effect for each in self.analyses_]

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


def _split(cv: Any, T: Any, groups: Any) -> Array:
    """The fold of each row, from a splitter."""
    folds = np.full(len(T), -1)
    for fold, (_, held) in enumerate(check_cv(cv).split(np.zeros(len(T)), np.ravel(T), groups)):
        folds[held] = np.where(folds[held] == -1, fold, -2)
    if folds.min() < 0:
        raise ValueError("cv must hold out every row exactly once.")
    return folds
