"""`BalancingWeights`: weights that balance the covariates, in scikit-learn's manner."""

import copy
import inspect
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ._types import Array
from .data import Sample, read_sample
from .data.frames import as_pandas, is_dask
from .data.groups import read_groups
from .data.partitioned import read_partitioned
from .data.vectors import columns_of, describe, refuse_gaps
from .errors import check_names
from .estimands import Estimand, resolve_target
from .features.block import PerFeature
from .inference.effects import Effects
from .inference.instrument import ComplierEffect
from .inference.summary import Summary
from .methods import Recipe, resolve_method
from .solver import Dispersion
from .weighting.complier import ComplierEstimate
from .weighting.diagnosed import Diagnosed
from .weighting.estimate import Analysis, Estimate
from .weighting.fitting import fit_weights
from .weighting.lazy import check_lazy
from .weighting.missing import REMEDY, answered, for_outcomes
from .weighting.path import trace_path
from .weighting.quantiles import estimate_for
from .weighting.refit import same_rows
from .weighting.report import details, dual_table, of_whom, title
from .weighting.result import effect_of
from .weighting.subgroups import subgroup_effects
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
    _sample: Sample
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
        self._forget()
        asked = self._settings()
        if not is_dask(X):
            return self._fit(self._read(X, t, sample_weight, base_weight), asked)
        check_lazy(asked.recipe, asked.estimand, base_weight)
        return self._fit(read_partitioned(X, t, sample_weight, *self._reading), asked)

    def _settings(self) -> _Settings:
        return _Settings(resolve_target(self.target), self._recipe(), self.missing)

    def _forget(self) -> None:
        for stale in ("weights_", "tolerance_", "penalty_", "_weightings"):
            self.__dict__.pop(stale, None)

    def _fit(
        self,
        sample: Sample,
        asked: _Settings,
        settle: bool = False,
        earlier: "BalancingWeights | None" = None,
        outcomes: Sequence[Any] = (),
    ) -> "BalancingWeights":
        """`earlier` is the fit that this repeats on other data. The weights allow for gaps in `outcomes`."""
        estimand, recipe = asked.estimand, asked.recipe
        parts = estimand.parts(sample) or {None: estimand}
        if outcomes:
            sample = for_outcomes(sample, parts.values(), asked.missing, outcomes)
        known = {} if earlier is None else earlier._weightings
        # A user's function may read more than the encoded covariates show.
        alike = earlier and not estimand.calls_back and earlier._asked == asked
        if earlier and alike and same_rows(earlier._sample, sample):
            self._weightings, sample = known, earlier._sample
        else:
            self._weightings = {
                label: fit_weights(sample, each, recipe, settle, known.get(label))
                for label, each in parts.items()
            }
        self._asked = asked
        self._sample, used = sample, next(iter(self._weightings.values())).recipe
        self.tolerance_, self.penalty_ = used.tolerance, used.penalty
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

    def _read(self, X: Any, t: Any, sample_weight: Any = None, base_weight: Any = None) -> Sample:
        sample = read_sample(X, t, sample_weight, *self._reading, getattr(self.target, "calls_back", False))
        return sample if base_weight is None else sample.with_base_weights(base_weight)

    def _complete(self, *outcomes: Any) -> "BalancingWeights":
        """This fit or, if gaps in `outcomes` call for it, a fit that allows for them."""
        check_is_fitted(self, "weights_")
        self._sample.covariates.check_unchanged()
        estimands = [each.estimand for each in self._weightings.values()]
        sample = for_outcomes(self._sample, estimands, self._asked.missing, outcomes)
        return self if sample is self._sample else copy.copy(self)._fit(sample, self._asked)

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
        folds: int = 5,
        repeats: int = 1,
        draws: int = 400,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> Any:
        """The estimate for the outcome `y`: an `Effect`, or `Effects` for a curve or a frame of outcomes.

        Parameters
        ----------
        outcome_model
            None for the plain weighted difference. "auto", or a scikit-learn regressor or classifier, for
            the augmented estimate of equation 9, cross-fitted over `folds`, averaged over `repeats` splits.
        cluster
            A label for each row. Rows with the same label may be dependent.
        variance
            "auto" corrects for a small effective sample and for remaining imbalance. "sandwich" is plain
            M-estimation, as in WeightIt. "bootstrap" refits the weights `draws` times.
        scale
            "difference", "risk_ratio" or "odds_ratio".
        random_state, n_jobs
            The seed of the folds and the bootstrap, and joblib's workers for both.
        """
        options = {name: value for name, value in locals().items() if name in EFFECT_OPTIONS}
        y = y if is_dask(y) else as_pandas(y)
        if np.ndim(y) == 2 and np.shape(y)[1] > 1:
            effects = {name: self._effect(each, options) for name, each in columns_of(y, "outcome").items()}
            self._weighting()
            return Effects(
                min((each.title for each in effects.values()), key=lambda text: -len(text)),
                ["outcome"],
                effects,
            )
        return self._effect(y, options)

    def _effect(self, y: Any, options: dict[str, Any]) -> Any:
        fit = self._complete(y)
        analysis = fit._analysis(y, **options)
        if None in fit._weightings:
            return effect_of(fit._estimate(y, analysis))
        outcome = fit._sample.outcome(y)
        points = {
            dose: answered(each, outcome, describe("outcome", y)) for dose, each in fit._weightings.items()
        }
        model = analysis.outcome_model(*next(iter(points.values())))
        curve = {dose: effect_of(Estimate(*point, analysis, model)) for dose, point in points.items()}
        return Effects("Dose-response curve" + of_whom(next(iter(points.values()))[0]), ["dose"], curve)

    def _analysis(self, y: Any, **given: Any) -> Analysis:
        """From the keywords of `effect`."""
        check_is_fitted(self, "weights_")
        check_names("keyword", given, EFFECT_OPTIONS)
        self._sample.check_rows(outcome=y, cluster=given.get("cluster"))
        return Analysis.of(self._sample, **{**EFFECT_OPTIONS, **given})

    def _estimate(self, y: Any, analysis: Analysis) -> Estimate:
        return estimate_for(
            *answered(self._weighting(), self._sample.outcome(y), describe("outcome", y)), analysis
        )

    def effect_by(self, y: Any, by: Any, bins: int = 5, **options: Any) -> Effects:
        """The effect within each subgroup of `by`, with weights fitted afresh in each.

        `by` is a column or a frame. A number with more than `bins` values is cut at its quantiles.
        `options` are those of `effect`.
        """
        self._single("effect_by")
        fit = self._complete(y)
        fit._sample.check_rows(outcome=y, subgroup=by)
        groups, outcome = read_groups(fit._sample, by, bins), fit._sample.outcome(y)
        answered(fit._single(), outcome, describe("outcome", y))
        return subgroup_effects(fit._single(), outcome, fit._analysis(y, **options), *groups)

    def complier_effect(self, y: Any, received: Any, **options: Any) -> ComplierEffect:
        """The local average treatment effect, from weights that were fitted with an instrument as `t`.

        `received` is the treatment that each row took. `options` are those of `effect`.
        """
        self._single("complier_effect")
        fit = self._complete(y, received)
        fit._sample.check_rows(outcome=y, treatment_received=received)
        analysis = fit._analysis(y, **options)
        return ComplierEstimate(fit._estimate(y, analysis), fit._estimate(received, analysis)).effect()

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


#: The options of `effect`, and their defaults.
EFFECT_OPTIONS = {
    name: each.default
    for name, each in inspect.signature(BalancingWeights.effect).parameters.items()
    if each.default is not each.empty
}
