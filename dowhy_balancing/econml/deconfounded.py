"""EconML's linear learners with W replaced by deconfounding scores, fitted inside each training fold."""

from numbers import Integral
from typing import Any

import numpy as np
from econml.dml import LinearDML
from econml.dr import LinearDRLearner
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from .._types import Array
from ..data.learners import note_features
from ..data.seeds import as_seed
from ..scores import DeconfoundingScore
from ..scores.estimators import NO_INTERVAL
from .inputs import Inputs, Modifiers, check_in_step, numeric_modifiers
from .names import ECONML_NAMES, registered

_REFUSAL = f"{NO_INTERVAL} For intervals within EconML, use RieszDML."


class _OnScores:
    """Wraps EconML's nuisance model, which is the only place that sees both the treatment and the outcome."""

    def __init__(self, nuisance: Any, score: DeconfoundingScore) -> None:
        self.nuisance = nuisance
        self.model_score = score

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_model"):  # EconML's `models_*` properties read these.
            return getattr(self.nuisance, name)
        raise AttributeError(name)

    def train(
        self, is_selecting: bool, folds: Any, Y: Array, T: Array, X: Any = None, W: Any = None, **options: Any
    ) -> Any:
        if W is None or np.shape(T)[1:] not in ((), (1,)):
            raise ValueError("A deconfounding score needs the confounders W, and a treatment with two arms.")
        self.model_score.fit(_joined(X, W), np.ravel(T), np.ravel(Y))
        self.nuisance.train(is_selecting, folds, Y, T, X=X, W=self._scores(X, W), **options)
        return self

    def predict(self, Y: Array, T: Array, X: Any = None, W: Any = None, **options: Any) -> Any:
        return self.nuisance.predict(Y, T, X=X, W=self._scores(X, W), **options)

    def score(self, Y: Array, T: Array, X: Any = None, W: Any = None, **options: Any) -> Any:
        return self.nuisance.score(Y, T, X=X, W=self._scores(X, W), **options)

    def _scores(self, X: Any, W: Array) -> Array:
        return self.model_score.transform(_joined(X, W))


def _joined(X: Any, W: Array) -> Array:
    return W if X is None else np.c_[X, W]


class _Deconfounded:
    """Point estimates only. EconML's intervals would treat the score as known, and would not cover."""

    model_score: DeconfoundingScore | None
    random_state: Any
    cv: Any
    #: The names of EconML's models.
    _NUISANCES: tuple[str, str]

    def _start(self, model_score: Any, **settings: Any) -> None:
        super().__init__(**settings)
        # EconML keeps clones, and scikit-learn's `clone` wants the objects themselves.
        vars(self).update(settings, model_score=model_score)

    def _gen_ortho_learner_model_nuisance(self) -> _OnScores:
        score = (
            DeconfoundingScore()
            if self.model_score is None
            else clone(registered(self.model_score, "model_score"))
        )
        return _OnScores(super()._gen_ortho_learner_model_nuisance(), score.set_params(target="ate"))  # type: ignore[misc]

    def fit(self, Y: Any, T: Any, *, X: Any = None, W: Any = None, **options: Any) -> Any:
        """Fit the learner, with the scores fitted on X and W inside each training fold.

        Parameters
        ----------
        Y, T
            The outcome, and a treatment with two arms.
        X
            Effect modifiers, which the nuisance models see beside the scores.
        W
            The confounders that the scores replace. They are required.
        **options
            The other keywords of EconML's `fit`. No `inference` is available.

        Returns
        -------
        self
            This estimator, fitted.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing.econml import DeconfoundedDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> DeconfoundedDML(cv=2).fit(y, t, X=X[:, :1], W=X[:, 1:]).effect(X[:5, :1]).shape
        (5,)
        """
        per_row = {name: options.get(name) for name in ("sample_weight", "groups")}
        check_in_step(Y=Y, T=T, X=X, W=W, **per_row)
        self._confounders = Modifiers(W)
        given = {name: getattr(self, name) for name in ("random_state", "cv", *self._NUISANCES)}
        self.random_state, self.cv = (
            as_seed(self.random_state),
            int(self.cv) if isinstance(self.cv, Integral) else self.cv,
        )
        try:
            vars(self).update(
                {name: registered(given[name], name, ("auto", *ECONML_NAMES)) for name in self._NUISANCES}
            )
            # EconML's own encoders and pipelines expect scikit-learn's defaults.
            with config_context(transform_output="default", enable_metadata_routing=False):
                super().fit(Y, T, X=numeric_modifiers(X), W=self._confounders.transform(W), **options)  # type: ignore[misc]
        finally:
            vars(self).update(given)
        note_features(self, Inputs.of(Y, T, X, W).confounders)
        return self

    def score(self, Y: Any, T: Any, X: Any = None, W: Any = None, *arguments: Any, **options: Any) -> Any:
        """Compute the final stage's mean squared error on these rows.

        Parameters
        ----------
        Y, T, X, W
            As in `fit`.
        *arguments, **options
            As in EconML.

        Returns
        -------
        float
            Smaller is better.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing.econml import DeconfoundedDML
        >>> rng = np.random.default_rng(0)
        >>> W, T = rng.normal(size=(400, 3)), rng.integers(2, size=400)
        >>> Y = 2 * T + W[:, 0] + rng.normal(size=400)
        >>> round(DeconfoundedDML().fit(Y, T, W=W).score(Y, T, W=W))
        1
        """
        return super().score(Y, T, X, self._confounders.transform(W), *arguments, **options)  # type: ignore[misc]

    @property
    def dowhy(self) -> Any:
        """This estimator, with DoWhy's graph and refuters."""
        from .wrapper import DeconfoundedDoWhy

        return DeconfoundedDoWhy(self)

    def _expand_treatments(self, *arguments: Any, **options: Any) -> Any:
        check_is_fitted(self, "_d_x")
        return super()._expand_treatments(*arguments, **options)  # type: ignore[misc]

    def _check_fitted_dims(self, X: Any) -> None:
        check_is_fitted(self, "_d_x")
        super()._check_fitted_dims(X)  # type: ignore[misc]

    def _get_inference(self, inference: Any) -> None:
        if inference not in (None, "auto"):
            raise ValueError(_REFUSAL)

    def _use_inference_method(self, *_: Any, **__: Any) -> None:
        raise ValueError(_REFUSAL)

    summary = sensitivity_summary = sensitivity_interval = robustness_value = _use_inference_method

    def __dir__(self) -> list[str]:
        return list(object.__dir__(self))


class DeconfoundedDRLearner(_Deconfounded, LinearDRLearner, BaseEstimator):
    """EconML's `LinearDRLearner`, on X and deconfounding scores in place of W.

    It gives point estimates only, since intervals that took the scores as known would not cover.

    Parameters
    ----------
    model_score
        By default `DeconfoundingScore()`. Its target is set to "ate".
    model_propensity, model_regression, featurizer, fit_cate_intercept
        As in `LinearDRLearner`.
    min_propensity, categories, cv, mc_iters, random_state
        Likewise.

    Attributes
    ----------
    intercept_, coef_
        Methods that give the linear model of an arm's effect, as in `LinearDRLearner`.

    References
    ----------
    Clivio, D'Amour, Franks, Bruns-Smith, Holmes and Feller (2026).

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing.econml import DeconfoundedDRLearner
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> round(float(DeconfoundedDRLearner(cv=2).fit(y, t, W=X).ate()))
    2
    """

    _NUISANCES = ("model_propensity", "model_regression")

    def __init__(
        self,
        model_score: DeconfoundingScore | None = None,
        *,
        model_propensity: Any = "linear",
        model_regression: Any = "linear",
        featurizer: Any = None,
        fit_cate_intercept: bool = True,
        min_propensity: float = 0.01,
        categories: Any = "auto",
        cv: Any = 5,
        mc_iters: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._start(
            model_score,
            model_propensity=model_propensity,
            model_regression=model_regression,
            featurizer=featurizer,
            fit_cate_intercept=fit_cate_intercept,
            min_propensity=min_propensity,
            categories=categories,
            cv=cv,
            mc_iters=mc_iters,
            random_state=random_state,
        )


class DeconfoundedDML(_Deconfounded, LinearDML, BaseEstimator):
    """EconML's `LinearDML` for a binary treatment, on X and deconfounding scores in place of W.

    It gives point estimates only, since intervals that took the scores as known would not cover.

    Parameters
    ----------
    model_score
        By default `DeconfoundingScore()`. Its target is set to "ate".
    model_y, model_t, featurizer, fit_cate_intercept, categories, cv, mc_iters, random_state
        As in `LinearDML`.

    Attributes
    ----------
    intercept_, coef_
        The linear model of the effect, as in `LinearDML`.

    References
    ----------
    Clivio, D'Amour, Franks, Bruns-Smith, Holmes and Feller (2026).

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing.econml import DeconfoundedDML
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> round(float(DeconfoundedDML(cv=2).fit(y, t, W=X).ate()))
    2
    """

    _NUISANCES = ("model_y", "model_t")

    def __init__(
        self,
        model_score: DeconfoundingScore | None = None,
        *,
        model_y: Any = "linear",
        model_t: Any = "linear",
        featurizer: Any = None,
        fit_cate_intercept: bool = True,
        categories: Any = "auto",
        cv: Any = 5,
        mc_iters: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._start(
            model_score,
            model_y=model_y,
            model_t=model_t,
            featurizer=featurizer,
            fit_cate_intercept=fit_cate_intercept,
            discrete_treatment=True,
            categories=categories,
            cv=cv,
            mc_iters=mc_iters,
            random_state=random_state,
        )
