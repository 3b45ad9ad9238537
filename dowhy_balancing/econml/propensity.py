"""A propensity model for EconML's doubly robust learners, whose inverse weights balance the covariates."""

import traceback
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from .._types import Array
from ..errors import unknown_name
from ..estimands import TreatmentMean
from ..riesz import BalancingRiesz

#: EconML's estimators that read a treatment model as the conditional mean of the treatment.
_WANT_THE_MEAN = ("econml.dml", "econml.iv", "econml.panel", "econml.orf", "econml.metalearners")


class BalancingPropensity(ClassifierMixin, BaseEstimator):
    """For each arm, 1/γ for weights γ = 1 + exp(g) that make the arm resemble the whole sample.

    A doubly robust learner reads only the column of a row's own arm, so the columns need not sum to one,
    and making them would lose the balance. No γ exceeds the largest in the fit.

    Parameters
    ----------
    method
        "auto" or "calibrated". Other methods can give a weight below one, which is no inverse probability.
    features, tolerance, penalty, max_weight
        As in `BalancingWeights`. "auto" has a penalty of 10 here, since its weights go to held-out rows.
    use
        "weights" as above, or "mean" for logistic regression, which is what overlap weights come to and
        what DML's `model_t` needs. "auto" is "mean" inside EconML's DML, IV, panel and forest estimators
        and its metalearners, and "weights" everywhere else.

    Attributes
    ----------
    classes_
        The arms.
    use_
        "weights" or "mean", whichever was used.
    models_
        A `BalancingRiesz` for each arm, or the logistic regression.

    References
    ----------
    Tan (2020).

    Examples
    --------
    >>> import numpy as np
    >>> from econml.dr import LinearDRLearner
    >>> from sklearn.linear_model import LinearRegression
    >>> from dowhy_balancing.econml import BalancingPropensity
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> learner = LinearDRLearner(
    ...     model_propensity=BalancingPropensity("calibrated"),
    ...     model_regression=LinearRegression(),
    ...     random_state=0,
    ... )
    >>> round(float(learner.fit(y, t, W=X).ate()))
    2
    """

    def __init__(
        self,
        method: str = "auto",
        features: Any = None,
        tolerance: Any = None,
        penalty: Any = None,
        max_weight: float | None = None,
        use: str = "auto",
    ) -> None:
        self.method = method
        self.features = features
        self.tolerance = tolerance
        self.penalty = penalty
        self.max_weight = max_weight
        self.use = use

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "BalancingPropensity":
        """Balance each arm to the whole sample, or come as close as can be with a `BalanceWarning`.

        Parameters
        ----------
        X
            The covariates, as numbers with no gaps.
        y
            Each row's arm.
        sample_weight
            Sampling weights.

        Returns
        -------
        BalancingPropensity
            This estimator, fitted.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing.econml import BalancingPropensity
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> BalancingPropensity("calibrated").fit(X, t).classes_.tolist()
        [0, 1]
        """
        if self.method not in ("auto", "calibrated"):
            raise ValueError(
                f"method={self.method!r} can give weights that are below one or negative, which EconML would "
                "clip into enormous ones. Use 'auto' or 'calibrated' here, or use RieszDML."
            )
        if self.use not in ("auto", "weights", "mean"):
            raise ValueError(unknown_name("use", self.use, ("auto", "weights", "mean")))
        X, y = validate_data(self, X, y, ensure_min_samples=4, dtype=np.float64)
        check_classification_targets(y)
        weights = _check_sample_weight(sample_weight, X)
        self.classes_, arms = np.unique(y, return_inverse=True)

        # Nothing but the call stack tells a nuisance model which slot it fills.
        callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
        for_the_mean = any(name.startswith(_WANT_THE_MEAN) for name in callers)
        if for_the_mean and self.use == "weights":
            raise ValueError(
                "This estimator needs the treatment's conditional mean, and weights would bias it. Use "
                "use='auto'."
            )
        self.use_ = "mean" if for_the_mean or self.use == "mean" else "weights"
        if self.use_ == "mean":
            self.centre_, self.scale_ = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
            self.models_ = LogisticRegression(C=1e3, solver="newton-cholesky")
            self.models_.fit((X - self.centre_) / self.scale_, arms, sample_weight=weights / weights.mean())
            return self

        penalty = 10.0 if self.method == "auto" and self.penalty is None else self.penalty
        settings = {
            "features": self.features,
            "tolerance": self.tolerance,
            "penalty": penalty,
            "max_weight": self.max_weight,
        }
        self.models_ = []
        for arm in range(len(self.classes_)):
            model = BalancingRiesz(
                self.method, TreatmentMean(arm), dispersion="logistic", treatment_type="discrete"
            )
            # A fold can lack a rare level in one arm. The learner's outcome model then has to bridge the gap.
            self.models_.append(model.set_params(**settings).fit(X, arms, weights, relax=True))
        return self

    def predict_proba(self, X: Any) -> Array:
        """Compute the inverse of the weight that each row would have in each arm.

        Parameters
        ----------
        X
            Covariates, with the columns of the fit.

        Returns
        -------
        ndarray
            A column for each of `classes_`. The rows sum to one only if `use_` is "mean".

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing.econml import BalancingPropensity
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> chance = BalancingPropensity("calibrated").fit(X, t).predict_proba(X)[:, 1]
        >>> bool(np.allclose(t / chance @ X / 400, X.mean(axis=0), atol=1e-4))
        True
        """
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        if self.use_ == "mean":
            return self.models_.predict_proba((X - self.centre_) / self.scale_)
        return np.column_stack([1 / model.predict(X, arm) for arm, model in enumerate(self.models_)]).clip(
            max=1.0
        )

    def predict(self, X: Any) -> Array:
        """Predict each row's likeliest arm.

        Parameters
        ----------
        X
            Covariates, with the columns of the fit.

        Returns
        -------
        ndarray
            One of `classes_` for each row.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing.econml import BalancingPropensity
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> BalancingPropensity("calibrated").fit(X, t).predict([[-2, 0, 0], [2, 0, 0]]).tolist()
        [0, 1]
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
