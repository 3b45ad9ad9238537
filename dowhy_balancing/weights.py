"""`BalancingWeights`: weights that balance the covariates, in scikit-learn's manner."""

import copy
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ._types import Array
from .analysis import Analysis
from .data import TreatedSample, read_sample
from .data.frames import as_pandas, is_dask
from .data.learners import note_features
from .data.partitioned import read_partitioned
from .data.vectors import columns_of, describe, refuse_gaps
from .diagnostics.diagnosed import Diagnosed
from .diagnostics.report import details, dual_table, of_whom, title
from .diagnostics.result import effect_of
from .errors import RELAXED, BalanceWarning
from .estimands import Estimand, resolve_target
from .estimation.estimate import Estimate
from .estimation.options import Options
from .features.block import PerFeature
from .inference.effect import Effect
from .inference.effects import Effects
from .inference.summary import Summary
from .methods import Recipe, resolve_method
from .solver import Dispersion
from .studies.arms import pairwise
from .weighting.fitting import fit_weights
from .weighting.lazy import check_lazy
from .weighting.missing import REMEDY, for_outcomes
from .weighting.path import trace_path
from .weighting.refit import same_rows
from .weighting.tuning import residual_ratio
from .weighting.weighting import Weighting


@dataclass(frozen=True)
class _Settings:
    """The parameters as they stood at `fit`."""

    estimand: Estimand
    recipe: Recipe
    missing: str


class BalancingWeights(Diagnosed, BaseEstimator):
    """Weights that make each arm resemble the target population. They never see the outcome.

    Parameters
    ----------
    method
        "auto" balances means almost exactly, and nonlinear terms and interactions approximately.
        "entropy", "stable", "calibrated", "cbps" and "regression" balance means, exactly unless told
        otherwise. "minimax", "lasso", "kernel", "energy" and "lipschitz" choose their own trade-off.
    target
        "ate", "att", "atc", "ato", or an object from `dowhy_balancing.estimands`.
    treatment_value, control_value
        The two arms, or the two doses, to compare. They are 1 and 0 by default. Of two arms, naming one
        names the other.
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
    treatment_type
        "discrete" or "continuous". By default, numbers with more than ten values are continuous.
    missing
        What to do about rows with no outcome or no treatment. "reweight" balances the rows that have an
        outcome to the whole target. "drop" estimates the effect among complete rows. Both refit the weights
        for each outcome that has gaps, and leave out rows with no treatment. "raise" refuses.

    Attributes
    ----------
    weights_
        One for each row, averaging one within each arm and including the sampling weights. A Series
        on X's index when X is a frame, and lazy when X is from Dask. For a target that needs both signs,
        the Riesz representer.
    tolerance_, penalty_
        The values that were used.
    """

    _weightings: dict[Hashable, Weighting]
    _sample: TreatedSample
    _asked: _Settings

    def __init__(
        self,
        method: str = "auto",
        target: Any = "ate",
        treatment_value: Hashable | None = None,
        control_value: Hashable | None = None,
        features: Any = None,
        dispersion: str | Dispersion | None = None,
        tolerance: PerFeature | str | None = None,
        penalty: float | str | None = None,
        max_weight: float | None = None,
        treatment_type: str = "auto",
        missing: str = "raise",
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
        self.treatment_type = treatment_type
        self.missing = missing

    def fit(
        self,
        X: Any,
        t: Any,
        sample_weight: Any = None,
        base_weight: Any = None,
        *,
        outcomes: Sequence[Any] = (),
        relax: bool = False,
        warm_start: "BalancingWeights | None" = None,
    ) -> "BalancingWeights":
        """DOC fit"""
        for stale in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, stale)
        asked = _Settings(resolve_target(self.target), self._recipe(), self.missing)
        if is_dask(X):
            check_lazy(asked.recipe, asked.estimand, base_weight)
            sample = read_partitioned(X, t, sample_weight, *self._reading)
        else:
            sample = self._read(X, t, sample_weight, base_weight)
        asked = replace(asked, estimand=asked.estimand.fixed_on(sample))
        self._fit(sample, asked, outcomes, relax, warm_start)
        if self.relaxed_:
            warnings.warn(RELAXED, BalanceWarning, stacklevel=2)
        note_features(self, X)
        return self

    def _fit(
        self,
        sample: TreatedSample,
        asked: _Settings,
        outcomes: Sequence[Any] = (),
        relax: bool = False,
        earlier: "BalancingWeights | None" = None,
    ) -> "BalancingWeights":
        parts = asked.estimand.parts(sample) or {None: asked.estimand}
        if len(outcomes):
            sample = for_outcomes(sample, parts.values(), asked.missing, outcomes)
        known = {} if earlier is None else earlier._weightings
        # A user's function may read more than the encoded covariates show.
        alike = (
            earlier
            and not asked.estimand.calls_back
            and earlier._asked == asked
            and (relax or not earlier.relaxed_)
        )
        if earlier and alike and same_rows(earlier._sample, sample):
            self._weightings, sample = known, earlier._sample
        else:
            self._weightings = {
                label: fit_weights(sample, each, asked.recipe, relax, known.get(label))
                for label, each in parts.items()
            }
        self._asked, self._sample, used = asked, sample, next(iter(self._weightings.values())).recipe
        self.tolerance_, self.penalty_ = used.tolerance, used.penalty
        self.relaxed_: bool = any(each.relaxed for each in self._weightings.values())
        weights = {
            label: sample.expand(each.weights.copy(), "weight") for label, each in self._weightings.items()
        }
        self.weights_ = weights[None] if None in weights else pd.DataFrame(weights)
        return self

    def _recipe(self, **changes: Any) -> Recipe:
        settings = {"tolerance": self.tolerance, "penalty": self.penalty, **changes}
        return resolve_method(
            self.method, self.features, self.dispersion, max_weight=self.max_weight, **settings
        )

    @property
    def _reading(self) -> tuple[Hashable, Hashable, str, str]:
        return self.treatment_value, self.control_value, self.treatment_type, self.missing

    def _read(self, X: Any, t: Any, sample_weight: Any = None, base_weight: Any = None) -> TreatedSample:
        sample = read_sample(X, t, sample_weight, *self._reading, getattr(self.target, "calls_back", False))
        return sample if base_weight is None else sample.with_base_weights(base_weight)

    def _complete(self, *outcomes: Any) -> "BalancingWeights":
        """This fit or, if gaps in `outcomes` call for it, a fit that allows for them."""
        check_is_fitted(self, "weights_")
        self._sample.covariates.check_unchanged()
        estimands = [each.estimand for each in self._weightings.values()]
        sample = for_outcomes(self._sample, estimands, self._asked.missing, outcomes)
        return (
            self if sample is self._sample else copy.copy(self)._fit(sample, self._asked, relax=self.relaxed_)
        )

    def _weighting(self) -> Weighting:
        check_is_fitted(self, "weights_")
        self._sample.covariates.check_unchanged()
        if None not in self._weightings:
            raise ValueError(
                "A curve has one set of weights for each dose. Fit DoseResponse(dose) to look at one."
            )
        return self._weightings[None]

    def effect(
        self,
        y: Any,
        outcome_model: Any = None,
        cluster: Any = None,
        variance: str = "auto",
        *,
        scale: str = "difference",
        scope: str = "population",
        folds: Any = 5,
        repeats: int = 1,
        cross_fit_weights: bool = False,
        draws: int = 400,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> Any:
        """DOC effect"""
        options = {
            "outcome_model": outcome_model,
            "cluster": cluster,
            "variance": variance,
            "scale": scale,
            "scope": scope,
            "folds": folds,
            "repeats": repeats,
            "cross_fit_weights": cross_fit_weights,
            "draws": draws,
            "random_state": random_state,
            "n_jobs": n_jobs,
        }
        y = y if is_dask(y) else as_pandas(y)
        if np.ndim(y) == 2 and np.shape(y)[1] > 1:
            effects = {
                name: self.analyse(each, **options).effect for name, each in columns_of(y, "outcome").items()
            }
            return Effects(max((each.title for each in effects.values()), key=len), ["outcome"], effects)
        check_is_fitted(self, "weights_")
        return self.analyse(y, **options).effect if None in self._weightings else self._curve(y, options)

    def _prepared(self, options: dict[str, Any], **outcomes: Any) -> tuple["BalancingWeights", Options]:
        fit = self._complete(*outcomes.values())
        fit._sample.check_rows(**outcomes, cluster=options.get("cluster"))
        return fit, Options.of(fit._sample, options)

    def _curve(self, y: Any, given: dict[str, Any]) -> Effects:
        fit, options = self._prepared(given, outcome=y)
        outcome, model, curve = fit._sample.outcome(y), None, {}
        for dose, weighting in fit._weightings.items():
            estimate = Estimate.of(weighting, outcome, options, describe("outcome", y), model)
            curve[dose], model = effect_of(estimate), estimate.model
        return Effects("Dose-response curve" + of_whom(weighting), ["dose"], curve)

    def analyse(self, y: Any, received: Any = None, **options: Any) -> Analysis:
        """DOC analyse"""
        check_is_fitted(self, "weights_")
        outcomes = {"outcome": y} if received is None else {"outcome": y, "treatment": received}
        self._sample.check_rows(**outcomes)
        # Dropout may depend on the treatment received, which the instrument's weights must not balance.
        imputes = received is not None and self._asked.missing == "reweight"
        fit, read = self._prepared(options, **({"treatment": received} if imputes else outcomes))
        return Analysis(fit._weighting(), y, read, received, imputes)

    def effect_by(self, y: Any, by: Any, bins: int = 5, **options: Any) -> Effects:
        """DOC effect_by"""
        self._single("effect_by").sample.check_rows(outcome=y, subgroup=by)
        return self.analyse(y, **options).by(by, bins)

    def complier_effect(self, y: Any, received: Any, **options: Any) -> Effect:
        """DOC complier_effect"""
        return self.analyse(y, received, **options).effect

    def contrasts(self, y: Any, **options: Any) -> Effects:
        """DOC contrasts"""
        weighting, scale = self._weighting(), options.get("scale", "difference")
        if not (weighting.compares and weighting.by_arm):
            raise ValueError(f"The {weighting.estimand.name} of this treatment has no arms to compare.")
        return pairwise(self.analyse(y, **options).effect.arms, scale)

    def summary(self) -> Summary:
        """The effective sample sizes and the worst imbalance, as text."""
        weighting = self._weighting()
        return Summary.of(title(weighting), details(weighting))

    @property
    def duals_(self) -> pd.DataFrame:
        """The dual variable of each feature, costliest first.

        Its size is how fast the dispersion would fall if that feature were allowed more imbalance.
        """
        return dual_table(self._weighting())

    def path(
        self,
        X: Any,
        t: Any,
        sample_weight: Any = None,
        *,
        tolerances: Sequence[float] | Array | int | None = None,
        penalties: Sequence[float] | Array | int | None = None,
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
        sample = self._read(X, t, sample_weight)
        return trace_path(sample, resolve_target(self.target), recipe, 100 if values is None else values)

    def residual_penalty(self, X: Any, t: Any, y: Any, sample_weight: Any = None) -> float:
        """Section 7.3's σ² for the means: the residual variance, with y scaled so its slopes have length one.

        Unlike `penalty="auto"`, this looks at the outcome.
        """
        sample = self._read(X, t, sample_weight)
        if self.missing != "raise" and (gaps := sample.lacking(y)).any():
            sample = sample.without(gaps, [y])
        outcome = sample.outcome(y)
        refuse_gaps(np.isnan(outcome), describe("outcome", y), REMEDY)
        return residual_ratio(sample, outcome)
