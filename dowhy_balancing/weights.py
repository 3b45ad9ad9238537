"""`BalancingWeights`: weights that balance the covariates, in scikit-learn's manner."""

import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .data import Sample, read_sample
from .diagnostics import balance_table
from .errors import BalanceWarning
from .estimands import Estimand, resolve_target
from .features.block import PerFeature
from .inference import Effect
from .inference.effect import Summary
from .methods import Recipe, resolve_method
from .solver import Dispersion
from .weighting.arms import weigh
from .weighting.checks import find_fault
from .weighting.estimate import Estimate
from .weighting.failure import explain
from .weighting.path import trace_path
from .weighting.plan import Plan
from .weighting.report import details, dual_table, title
from .weighting.tuning import residual_ratio


class BalancingWeights(BaseEstimator):
    """Weights that make each arm resemble the target population. They never see the outcome.

    Parameters
    ----------
    method
        "auto" balances means almost exactly, and nonlinear terms and interactions approximately.
        "entropy", "stable", "calibrated", "cbps" and "regression" balance means, exactly unless told
        otherwise. "minimax", "lasso", "kernel", "energy" and "lipschitz" choose their own trade-off.
    target
        "ate", "att", "atc" or "ato".
    treatment_value, control_value
        The labels of the two arms.
    features
        What to balance in place of the method's own choice: a block from `dowhy_balancing.features`, a
        formula, a scikit-learn transformer, or a list of them.
    dispersion
        "entropy", "nonnegative", "quadratic", "logistic" or a `Dispersion`, in place of the method's.
    tolerance
        The largest SMD to allow: a number, or a mapping by covariate or level. Covariates that a
        mapping leaves out are balanced exactly. "auto" chooses by held-out balance.
    penalty
        σ² of equation 11, which trades imbalance against the spread of the weights; or "auto".
    max_weight
        An upper bound on the weights of the reweighted arms.

    Attributes
    ----------
    weights_
        One for each row, averaging one within each arm and including the sampling weights. A Series
        on X's index when X is a frame.
    tolerance_, penalty_
        The values that were used.
    """

    def __init__(
        self,
        method: str = "auto",
        target: str | Estimand = "ate",
        treatment_value: Hashable = 1,
        control_value: Hashable = 0,
        features: Any = None,
        dispersion: str | Dispersion | None = None,
        tolerance: PerFeature | str | None = None,
        penalty: float | str | None = None,
        max_weight: float | None = None,
    ) -> None:
        self.method = method
        self.target = target
        self.treatment_value = treatment_value
        self.control_value = control_value
        self.features = features
        self.dispersion = dispersion
        self.tolerance = tolerance
        self.penalty = penalty
        self.max_weight = max_weight

    def fit(self, X: Any, t: Any, sample_weight: Any = None, base_weight: Any = None) -> "BalancingWeights":
        """Find the weights for covariates `X` and treatment `t`.

        `sample_weight` defines the population. `base_weight` does not: it only moves the point from
        which the spread of the weights is measured.

        Raises
        ------
        DataError
            If the input cannot be read as it stands.
        BalanceError
            If no acceptable weights exist.
        """
        return self._fit(X, t, sample_weight, base_weight, settle=False)

    def _fit(self, X: Any, t: Any, sample_weight: Any, base_weight: Any, settle: bool) -> "BalancingWeights":
        """With `settle`, data that cannot be balanced give their closest balance and a warning."""
        for stale in ("weights_", "tolerance_", "penalty_", "_weighting"):
            self.__dict__.pop(stale, None)
        estimand = resolve_target(self.target)
        recipe = self._recipe()
        sample = self._read(X, t, sample_weight, base_weight)
        weighting = weigh(sample, estimand, recipe)
        if fault := find_fault(weighting):
            if not settle:
                raise explain(weighting, fault)
            message = "A refit could not be balanced as the original data were, and uses its closest balance."
            warnings.warn(message, BalanceWarning, stacklevel=2)
            if fault.unsolved:
                weighting = weigh(sample, estimand, weighting.recipe, closest=True)
        self._weighting = weighting
        self.weights_ = sample.expand(weighting.weights.copy(), "weight")
        self.tolerance_, self.penalty_ = weighting.recipe.tolerance, weighting.recipe.penalty
        return self

    def _recipe(self, **changes: Any) -> Recipe:
        settings = {"tolerance": self.tolerance, "penalty": self.penalty, **changes}
        return resolve_method(
            self.method, self.features, self.dispersion, max_weight=self.max_weight, **settings
        )

    def _read(self, X: Any, t: Any, sample_weight: Any, base_weight: Any = None) -> Sample:
        sample = read_sample(X, t, sample_weight, self.treatment_value, self.control_value)
        return sample if base_weight is None else sample.with_base_weights(base_weight)

    def path(
        self,
        X: Any,
        t: Any,
        sample_weight: Any = None,
        *,
        tolerances: Sequence[float] | int | None = None,
        penalties: Sequence[float] | int | None = None,
    ) -> pd.DataFrame:
        """Imbalance and effective sample sizes over a range of tolerances or of penalties, loosest first.

        Give either as values or as a number of steps. The default is 100 steps of whichever the method
        uses. The frame ends where balance can no longer be had. This estimator is left as it is.
        """
        if tolerances is not None and penalties is not None:
            raise ValueError("A path runs over tolerances or over penalties. Give only one.")
        by_penalty = tolerances is None and (penalties is not None or self._recipe().penalty is not None)
        name, other, values = (
            ("penalty", "tolerance", penalties) if by_penalty else ("tolerance", "penalty", tolerances)
        )
        fixed = None if isinstance(getattr(self, other), str) else getattr(self, other)
        recipe = self._recipe(**{name: "auto", other: fixed})
        plan = Plan(self._read(X, t, sample_weight), resolve_target(self.target), recipe)
        return trace_path(plan, 100 if values is None else values)

    def residual_penalty(self, X: Any, t: Any, y: Any, sample_weight: Any = None) -> float:
        """Section 7.3's σ² for the means: the residual variance, with y scaled so its slopes have length one.

        Unlike `penalty="auto"`, this looks at the outcome.
        """
        sample = self._read(X, t, sample_weight)
        return residual_ratio(sample, sample.outcome(y))

    @property
    def duals_(self) -> pd.DataFrame:
        """The dual variable of each feature, costliest first.

        Its size is how fast the dispersion would fall if that feature were allowed more imbalance.
        """
        check_is_fitted(self)
        return dual_table(self._weighting)

    def balance_table(self) -> pd.DataFrame:
        """One row for each covariate or level: its SMD and each arm's mean, before and after weighting."""
        check_is_fitted(self)
        weighting = self._weighting
        weighting.sample.covariates.check_unchanged()
        return balance_table(weighting.sample, weighting.weights, weighting.focal)

    def effect(self, y: Any, *, variance: str = "auto") -> Effect:
        """The weighted difference in the means of `y`, with its uncertainty.

        Parameters
        ----------
        variance
            "auto" corrects for a small effective sample and for remaining imbalance. "sandwich" is
            plain M-estimation, as in WeightIt.
        """
        return self._estimate(y, variance=variance).effect

    def _estimate(self, y: Any, *, variance: str = "auto") -> Estimate:
        check_is_fitted(self)
        return Estimate(self._weighting, self._weighting.sample.outcome(y), variance)

    def summary(self) -> Summary:
        """The effective sample sizes and the worst imbalance, as text."""
        check_is_fitted(self)
        return Summary.of(title(self._weighting), details(self._weighting))
