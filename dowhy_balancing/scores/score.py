"""`DeconfoundingScore`: one number for each row that can stand in for all the covariates."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._types import Array
from ..data import read_sample
from ..data.covariates import check_size
from ..data.learners import note_features
from ..data.seeds import as_seed
from ..diagnostics.diagnosed import Diagnosed
from ..diagnostics.evidence import Evidence
from ..diagnostics.result import EffectSource
from ..errors import DataError, unknown_name
from ..estimands import resolve_target
from ..estimation.estimate import Estimate
from ..estimation.options import Options
from ..features.reference import Reference
from ..inference.effect import Effect
from ..inference.estimates import Estimates
from ..methods import resolve_method
from ..weighting.kinds import Weights
from ..weighting.plan import Plan
from ..weighting.weighting import Weighting
from .direction import blend
from .divergence import confounding_bias, efficiency_bound, overlap_divergence
from .estimators import ESTIMATORS, PointEstimate, from_models, on_the_score
from .indices import Indices
from .interval import arm_estimates

#: For each target, the arms (one is the treated) whose outcomes have to be imputed for the other arm.
_SOURCES = {"att": (0,), "atc": (1,), "ate": (0, 1)}


@dataclass(frozen=True)
class _ScoreEstimate(Estimate):
    """The regression estimate as a weighted difference, with the score's own uncertainty."""

    known: Any = None

    @cached_property
    def by_arm(self) -> tuple[Estimates, int]:
        return self.known, 0


class DeconfoundingScore(Diagnosed, BaseEstimator):
    """A blend of linear outcome and treatment indices that leaves no confounding bias.

    Parameters
    ----------
    position
        From −1 for the prognostic score, through 0 for the equiangular one, to 1 for the balancing
        score.
    target
        "att" or "atc", which need one score, or "ate", which needs one for each arm.
    outcome_model, propensity_model
        "double_selection", cross-validated "lasso" or "ridge", or a linear scikit-learn estimator.
    whiten
        Whether to measure angles between the indices in the data, which allows for correlated
        covariates and any units. False is the published recipe, which measures them between the raw
        slopes.
    treatment_value, control_value
        The labels of the two arms, if they are not 1 and 0.
    random_state
        The seed of the cross-validation folds.

    Attributes
    ----------
    coef_
        The score's slope on each covariate or level, with a column for each score.
    unadjusted_
        The plain difference between the arms' mean outcomes.
    n_features_in_, feature_names_in_
        The number of columns of X and, if they are all strings, their names.

    References
    ----------
    Clivio, D'Amour, Franks, Bruns-Smith, Holmes and Feller (2026), whose w is `position`. Belloni,
    Chernozhukov and Hansen (2014), for double selection.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import DeconfoundingScore
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> score = DeconfoundingScore().fit(X, t, y)
    >>> score.transform(X).shape, round(score.effect().value)
    ((400, 1), 2)
    """

    coef_: pd.DataFrame
    _slopes: dict[int, Array]

    def __init__(
        self,
        position: float = -1,
        target: str = "att",
        outcome_model: Any = "double_selection",
        propensity_model: Any = "double_selection",
        whiten: bool = True,
        treatment_value: Hashable | None = None,
        control_value: Hashable | None = None,
        random_state: int = 0,
    ) -> None:
        self.position = position
        self.target = target
        self.outcome_model = outcome_model
        self.propensity_model = propensity_model
        self.whiten = whiten
        self.treatment_value = treatment_value
        self.control_value = control_value
        self.random_state = random_state

    def fit(self, X: Any, t: Any, y: Any) -> "DeconfoundingScore":
        """Fit the outcome and treatment indices, and place the score between them.

        Parameters
        ----------
        X
            The covariates, which may outnumber the rows.
        t
            A treatment with two arms, each of five rows or more.
        y
            The outcome, with no gaps.

        Returns
        -------
        DeconfoundingScore
            This estimator, fitted.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import DeconfoundingScore
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> score = DeconfoundingScore().fit(X, t, y)
        >>> score.coef_.shape
        (3, 1)
        """
        if not isinstance(self.target, str) or self.target not in _SOURCES:
            raise ValueError(
                unknown_name(
                    "target",
                    type(self.target).__name__ if not isinstance(self.target, str) else self.target,
                    _SOURCES,
                )
            )
        sample = read_sample(X, t, None, self.treatment_value, self.control_value)
        treatment = sample.treatment
        if treatment.kind != "binary":
            raise DataError(
                f"{treatment.subject} is not binary ({treatment.kind}), and a score needs two arms."
            )
        if min(map(len, treatment.arms)) < 5:
            raise DataError(
                f"{treatment.subject} has an arm of fewer than five rows, too few to fit an index."
            )
        check_size(len(sample), sample.covariates.width, "A score's covariates", "Screen them first.")
        reference = Reference(sample)
        # Looking for redundant columns among very many would take longer than the fit.
        few = sample.covariates.width < len(sample) / 2
        columns = reference.distinct() if few else np.flatnonzero(sample.moments.overall_variance)
        self._sample, self._standardiser = sample, reference.standardiser(columns)
        standard = self._standardiser.read(sample.covariates, np.arange(len(sample)))
        arms = (treatment.codes == treatment.treated).astype(int)
        self._indices = Indices(
            standard,
            arms,
            sample.whole_outcome(y),
            self.outcome_model,
            self.propensity_model,
            as_seed(self.random_state),
        )
        self._sample = replace(sample, witness=sample.check_rows(outcome=y))
        # Later calls read these, so that `set_params` changes nothing until the next fit.
        self._target, self._whiten = self.target, self.whiten
        self.unadjusted_ = float(self._indices.y[arms == 1].mean() - self._indices.y[arms == 0].mean())
        note_features(self, X)
        return self._place(self.position)

    def at(self, position: float) -> "DeconfoundingScore":
        """Move the score to another position, without refitting the indices.

        Parameters
        ----------
        position
            From −1 to 1. One in between needs three or more covariates.

        Returns
        -------
        DeconfoundingScore
            A fitted copy. This estimator is left as it is.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import DeconfoundingScore
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> score = DeconfoundingScore().fit(X, t, y)
        >>> score.at(1).position, score.position
        (1, -1)
        """
        check_is_fitted(self, "coef_")
        moved = copy.copy(self)
        moved.position = position
        return moved._place(position)

    def _place(self, position: float) -> "DeconfoundingScore":
        if not (isinstance(position, Real) and -1 <= position <= 1):
            raise ValueError(f"position must be between -1 and 1, not {position!r}.")
        self._position: float = position
        self._slopes = {arm: self._direction(arm) for arm in _SOURCES[self._target]}
        names = self._sample.covariates.names
        slopes = np.zeros((len(names), len(self._slopes)))
        slopes[self._standardiser.columns] = (
            np.column_stack(list(self._slopes.values())) / self._standardiser.spread[:, None]
        )
        self.coef_ = pd.DataFrame(slopes, pd.Index(names, tupleize_cols=False), self.get_feature_names_out())
        return self

    def _direction(self, arm: int) -> Array:
        """Slopes on the standardised covariates. They are all zero where there is no score."""
        X, spread = self._indices.X, self._standardiser.spread
        a = self._indices.outcome(arm).slopes
        if not self._whiten:
            a, b = a / spread, self._indices.treatment.slopes / spread
            if min(np.linalg.norm(a), np.linalg.norm(b)) < 1e-10:
                return np.zeros(len(a))
            other = np.arange(len(a)) == np.random.default_rng(self._indices.seed).integers(
                min(2, len(a) - 1), len(a)
            )
            return blend(a, b, other.astype(float), self._position, None) * spread

        b = a if self._position == -1 else self._indices.treatment.slopes
        has_a, has_b = (
            (X @ a).std() > 1e-10 * self._indices.y.std(),
            (X @ b).std() > 1e-10 * (self._position > -1),
        )
        if not has_a and (self._position == -1 or not has_b):
            return np.zeros(len(a))
        # Either end of the hyperbola is a valid score on its own. The third direction sums every covariate,
        # each turned to have its long tail upwards, so that it is nearly normal and has no units.
        turned = np.where(np.einsum("ij,ij,ij->j", X, X, X) < 0, -1.0, 1.0) if abs(self._position) < 1 else a
        return blend(a if has_a else b, b if has_b else a, turned, self._position, X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns that `transform` returns.

        Parameters
        ----------
        input_features
            Ignored. It is there for scikit-learn.

        Returns
        -------
        ndarray
            A name for each score, after the arm whose outcome it imputes.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import DeconfoundingScore
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> DeconfoundingScore(target="ate").fit(X, t, y).get_feature_names_out().tolist()
        ['control_score', 'treated_score']
        """
        check_is_fitted(self, "unadjusted_")
        return np.array(
            [("control_score", "treated_score")[arm] for arm in _SOURCES[self._target]], dtype=object
        )

    def transform(self, X: Any) -> Array:
        """Compute the scores of any rows.

        Parameters
        ----------
        X
            Covariates, with the columns of the fit.

        Returns
        -------
        ndarray
            One column or, for the ATE, the controls' score and then the treated's.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import DeconfoundingScore
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> score = DeconfoundingScore().fit(X, t, y)
        >>> score.transform(X[:5]).shape
        (5, 1)
        """
        check_is_fitted(self, "coef_")
        covariates = self._sample.covariates.encode(X)
        standard = self._standardiser.read(covariates, np.arange(len(covariates)))
        return standard @ np.column_stack(list(self._slopes.values()))

    def effect(self, estimator: str = "regression", adjust: str = "score", cluster: Any = None) -> Effect:
        """Estimate the effect, adjusting for the score alone.

        Parameters
        ----------
        estimator
            "regression", "ipw", "aipw", or "balancing" for balancing weights.
        adjust
            "score"; or "covariates" for the published baselines, which use the two indices as they
            are.
        cluster
            A label for each row. Rows with the same label may be dependent.

        Returns
        -------
        Effect
            It has an interval only for "regression" at ``position=-1`` with double selection, which
            are the defaults. Otherwise it has a `value` alone.

        References
        ----------
        Clivio, D'Amour, Franks, Bruns-Smith, Holmes and Feller (2026).

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import DeconfoundingScore
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> score = DeconfoundingScore().fit(X, t, y)
        >>> low, high = score.effect().conf_int(0.99)
        >>> low < 2 < high
        True
        """
        value = self.value(estimator, adjust)
        title = f"{self._target.upper()} by {estimator} on " + (
            f"the score at {self._position:g}" if adjust == "score" else "the covariates"
        )
        used = np.count_nonzero(self.coef_.to_numpy().any(axis=1))
        details = {"Covariates in the score": f"{used:,} of {len(self.coef_):,}"}
        if not (estimator == "regression" and self._is_default):
            return PointEstimate(value, title, details)
        options = Options.of(self._sample, {"cluster": cluster})
        if options.cluster is not None:
            self._sample.check_clusters(options.cluster)
        shares = {arm: self._share(arm) for arm in self._slopes}
        # The interval of any weights sees curves. The score's own sees very many weak confounders.
        general = Estimate.of(self._weighting(), self._indices.y, options)
        own = arm_estimates(self._indices, shares, self._sample.identity, options.cluster)
        arms = own
        if general.spare is not None and general.spare.is_curved:
            curved = replace(general.by_arm[0], values=own.values)
            arms = max(own, curved, key=lambda each: each.contrast([1.0, -1.0]).cov().item())
        estimate = _ScoreEstimate(general.weighting, general.outcome, options, known=arms)
        effect = Effect(arms.contrast([1.0, -1.0]), title, details, EffectSource(estimate))
        effect.evidence = Evidence.of(general.weighting, options, "score")
        return effect

    def value(self, estimator: str = "regression", adjust: str = "score") -> float:
        """Compute the point estimate alone, which is cheaper than `effect`.

        Parameters
        ----------
        estimator, adjust
            As in `effect`.

        Returns
        -------
        float
            The estimate.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import DeconfoundingScore
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> score = DeconfoundingScore().fit(X, t, y)
        >>> round(score.value("aipw"))
        2
        """
        check_is_fitted(self, "coef_")
        if estimator not in ESTIMATORS:
            raise ValueError(unknown_name("estimator", estimator, ESTIMATORS))
        if adjust not in ("score", "covariates") or (adjust, estimator) == ("covariates", "balancing"):
            raise ValueError(
                f"adjust must be 'score' or, for the paper's estimators, 'covariates', not {adjust!r}."
            )
        indices, value = self._indices, 0.0
        has_interval = estimator == "regression" and self._is_default
        for arm, slopes in self._slopes.items():
            source, z = indices.arms == arm, indices.X @ slopes
            if has_interval or adjust == "covariates" or (not self._whiten and np.ptp(z[source]) == 0):
                odds = None if estimator == "regression" else (1 - 2 * arm) * indices.treatment(indices.X)
                imputed = from_models(indices.outcome(arm)(indices.X), odds, indices.y, source, estimator)
            else:
                imputed = on_the_score(z, indices.y, source, estimator)
            value += self._share(arm) * (1 - 2 * arm) * (indices.y[~source].mean() - imputed)
        return float(value)

    def _share(self, arm: int) -> float:
        """The share of the target for which this arm's outcome is imputed."""
        return float(np.mean(self._indices.arms != arm)) if self._target == "ate" else 1.0

    @property
    def _is_default(self) -> bool:
        return self._indices.outcome_model == "double_selection" and self._position == -1

    def _weighting(self) -> Weighting:
        """The weights on the outcomes that the regression estimate implies, for the diagnostics."""
        check_is_fitted(self, "coef_")
        self._sample.covariates.check_unchanged()
        indices, estimand = self._indices, resolve_target(self._target)
        terms = estimand.terms(self._sample)
        assert terms is not None
        plan, arms = Plan(self._sample, estimand, resolve_method("minimax"), terms), []
        for term, arm in zip(terms, (1, 0), strict=True):
            weighted = plan.unweighted(term)
            if arm in self._slopes:
                source = indices.arms == arm
                if self._is_default:
                    shares = indices.mixed(arm).implied(indices.X[~source].mean(axis=0))[0]
                else:
                    z = np.c_[np.ones(len(source)), indices.X @ self._slopes[arm]]
                    shares = z[~source].mean(axis=0) @ np.linalg.pinv(z[source])
                own = np.mean(source) if self._target == "ate" else 0.0
                weighted = weighted.as_kind(Weights, values=own * weighted.values + (1 - own) * shares)
            arms.append(weighted)
        return Weighting(self._sample, estimand, plan.recipe, plan.basis, arms)

    def sweep(self, positions: Sequence[float] | None = None, estimator: str = "regression") -> pd.DataFrame:
        """Tabulate the estimate at each position, beside its overlap and its bias.

        The bias and its bound take the fitted indices as true. For the ATE, all but the estimate
        are those of the controls' score.

        Parameters
        ----------
        positions
            By default, 21 from −1 to 1.
        estimator
            As in `effect`.

        Returns
        -------
        DataFrame
            A row for each position.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import DeconfoundingScore
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> score = DeconfoundingScore().fit(X, t, y)
        >>> list(score.sweep([-1, 1]))
        ['position', 'estimate', 'divergence', 'bias', 'bias_bound', 'efficiency_bound']
        """
        check_is_fitted(self, "coef_")
        indices, arm = self._indices, _SOURCES[self._target][0]
        focal, X = indices.arms != arm, indices.X
        outcome, chance = indices.outcome(arm)(X), expit((1 - 2 * arm) * indices.treatment(X))
        rows = []
        for position in np.linspace(-1, 1, 21) if positions is None else positions:
            score = self.at(float(position))
            z = X @ score._slopes[arm]
            bias, bound = confounding_bias(z, focal, outcome, chance)
            rows.append(
                {
                    "position": position,
                    "estimate": score.value(estimator),
                    "divergence": overlap_divergence(z, focal),
                    "bias": (1 - 2 * arm) * bias,
                    "bias_bound": bound,
                    "efficiency_bound": efficiency_bound(z, focal, indices.y),
                }
            )
        return pd.DataFrame(rows)
