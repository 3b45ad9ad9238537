"""`BalancingWeights`: weights that balance the covariates, in scikit-learn's manner."""

import warnings
from collections.abc import Hashable
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .data import read_sample
from .diagnostics import balance_table
from .errors import BalanceWarning
from .estimands import Estimand, resolve_target
from .features.block import PerFeature
from .inference import Effect
from .inference.effect import Summary
from .methods import resolve_method
from .weighting.arms import weigh
from .weighting.checks import find_fault
from .weighting.estimate import Estimate, details, title
from .weighting.failure import explain


class BalancingWeights(BaseEstimator):
    """Weights that make each arm resemble the target population. They never see the outcome.

    Parameters
    ----------
    method
        "auto" balances means almost exactly, and nonlinear terms and interactions approximately.
        "entropy", "stable" and "calibrated" balance means, exactly unless told otherwise.
    target
        "ate", "att" or "atc".
    treatment_value, control_value
        The labels of the two arms.
    tolerance
        The largest SMD to allow: a number, or a mapping by covariate or level. Covariates that a
        mapping leaves out are balanced exactly.
    penalty
        σ² of equation 11, which trades imbalance against the spread of the weights.

    Attributes
    ----------
    weights_
        One for each row, averaging one within each arm and including the sampling weights. A Series
        on X's index when X is a frame.
    """

    def __init__(
        self,
        method: str = "auto",
        target: str | Estimand = "ate",
        treatment_value: Hashable = 1,
        control_value: Hashable = 0,
        tolerance: PerFeature | None = None,
        penalty: float | None = None,
    ) -> None:
        self.method = method
        self.target = target
        self.treatment_value = treatment_value
        self.control_value = control_value
        self.tolerance = tolerance
        self.penalty = penalty

    def fit(self, X: Any, t: Any, sample_weight: Any = None) -> "BalancingWeights":
        """Find the weights for covariates `X` and treatment `t`.

        Raises
        ------
        DataError
            If the input cannot be read as it stands.
        BalanceError
            If no acceptable weights exist.
        """
        return self._fit(X, t, sample_weight, settle=False)

    def _fit(self, X: Any, t: Any, sample_weight: Any, settle: bool) -> "BalancingWeights":
        """With `settle`, data that cannot be balanced give their closest balance and a warning."""
        for stale in ("weights_", "_weighting"):
            self.__dict__.pop(stale, None)
        estimand = resolve_target(self.target)
        recipe = resolve_method(self.method, self.tolerance, self.penalty)
        sample = read_sample(X, t, sample_weight, self.treatment_value, self.control_value)
        weighting = weigh(sample, estimand, recipe)
        if fault := find_fault(weighting):
            if not settle:
                raise explain(weighting, fault)
            message = "A refit could not be balanced as the original data were, and uses its closest balance."
            warnings.warn(message, BalanceWarning, stacklevel=2)
            if fault.unsolved:
                weighting = weigh(sample, estimand, recipe, closest=True)
        self._weighting = weighting
        self.weights_ = sample.expand(weighting.weights.copy(), "weight")
        return self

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
