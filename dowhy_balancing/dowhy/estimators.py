"""The estimators that DoWhy resolves from a method name."""

from collections.abc import Hashable
from functools import partial
from typing import Any, ClassVar

import pandas as pd

from ..data.treatment import read_treatment
from ..errors import DataError, listing
from ..estimands import TreatmentMean
from ..inference.effects import Effects
from ..weighting.complier import ComplierEstimate
from ..weighting.result import effect_of
from ..weights import EFFECT_OPTIONS, BalancingWeights
from .answer import Answer
from .base import PluginEstimator
from .question import Question, ask

_WEIGHT_OPTIONS = tuple(BalancingWeights().get_params())
_COLUMN_OPTIONS = ("sample_weight", "base_weight", "cluster")
_EFFECT_OPTIONS = tuple(name for name in EFFECT_OPTIONS if name != "cluster")


class BalancingWeightsEstimator(PluginEstimator):
    """``backdoor.balancing_weights``: the options are those of `BalancingWeights`, `fit` and `effect`."""

    OPTIONS: ClassVar[tuple[str, ...]] = (*_WEIGHT_OPTIONS, *_COLUMN_OPTIONS, *_EFFECT_OPTIONS)

    def _respond(self, question: Question) -> Answer:
        model = self._fit_weights(question, question.covariates, question.treatment)
        estimate = model._estimate(question.outcome, model._analysis(**self._effect_options(question)))
        return Answer(question, model, estimate, partial(effect_of, estimate))

    def _fit_weights(
        self, question: Question, X: pd.DataFrame, t: pd.Series, **changes: Any
    ) -> BalancingWeights:
        model = BalancingWeights(**self._settings(_WEIGHT_OPTIONS, question) | changes)
        weights = [question.column(self.options.get(name), name) for name in _COLUMN_OPTIONS[:2]]
        if model.penalty == "residual":
            model.penalty = model.residual_penalty(X, t, question.outcome, weights[0])
        recipe = model._recipe()
        sample = model._read(X, t, *weights)
        if model.missing == "drop":
            sample = sample.observed_on(question.outcome)
        # One failed refit would abort a whole refuter, so a refit settles for its closest balance.
        return model._fit(sample, recipe, self._is_refit, self._earlier)

    def _effect_options(self, question: Question) -> dict[str, Any]:
        return {
            **self._settings(_EFFECT_OPTIONS),
            "cluster": question.column(self.options.get("cluster"), "cluster"),
        }

    def _subgroups(self, question: Question, model: Any, by: pd.DataFrame, bins: int) -> Effects:
        return model.effect_by(question.outcome, by, bins, **self._effect_options(question))

    def _do(self, x: Hashable, data_df: pd.DataFrame | None = None) -> float:
        """The mean outcome if everyone got the treatment `x`."""
        data = self._data if data_df is None else data_df
        return self._respond(ask(data, self._target_estimand, 1, 0, TreatmentMean(x))).estimate.value


class AugmentedBalancingEstimator(BalancingWeightsEstimator):
    """``backdoor.augmented_balancing``: the same, with `outcome_model="auto"` unless another is given."""

    def _effect_options(self, question: Question) -> dict[str, Any]:
        return {"outcome_model": "auto", **super()._effect_options(question)}


class BalancedInstrumentEstimator(BalancingWeightsEstimator):
    """``iv.balanced_instrument``: the effect on compliers, with covariates balanced across the instrument.

    `iv_instrument_name` picks among several instruments, and `covariates` replaces the graph's observed
    common causes. `instrument_value` and `instrument_control` name its arms if they are not 1 and 0.
    """

    OPTIONS = (
        *BalancingWeightsEstimator.OPTIONS,
        "iv_instrument_name",
        "covariates",
        "instrument_value",
        "instrument_control",
    )
    IDENTIFIERS = ("iv",)

    @property
    def estimating_instrument_names(self) -> list[str]:
        """DoWhy's placebo refuter reads this, and then renames the instruments in the estimand."""
        known = self._target_estimand.instrumental_variables
        wanted = self.options.get("iv_instrument_name")
        wanted = [wanted] if isinstance(wanted, str) else wanted or known
        names = [f"placebo_{name}" if f"placebo_{name}" in known else name for name in wanted]
        if len(names) != 1 or names[0] not in known:
            raise ValueError(
                f"Choose one of the instruments {listing(map(repr, known))} with iv_instrument_name."
            )
        return names

    def _respond(self, question: Question) -> Answer:
        estimand, (instrument,) = question.estimand, self.estimating_instrument_names
        sets = estimand.backdoor_variables or {}
        names = list(self.options.get("covariates", sets.get(estimand.default_backdoor_id) or []))
        names += ["w_random"] * ("w_random" in (sets.get("iv") or []))  # Where the refuter puts its column.
        arms = {
            "treatment_value": self.options.get("instrument_value", 1),
            "control_value": self.options.get("instrument_control", 0),
        }
        X = question.columns([name for name in names if name != instrument])
        model = self._fit_weights(question, X, question.column(instrument, "instrument"), **arms)
        analysis = model._analysis(**self._effect_options(question))
        received = _received(question)
        estimate = ComplierEstimate(
            model._estimate(question.outcome, analysis), model._estimate(received, analysis)
        )
        return Answer(question, model, estimate, estimate.effect)

    def _subgroups(self, question: Question, model: Any, by: pd.DataFrame, bins: int) -> None:  # type: ignore[override]
        return None

    def _do(self, x: Hashable, data_df: pd.DataFrame | None = None) -> float:
        raise NotImplementedError("An instrument identifies an effect on compliers, not a mean for everyone.")


def _received(question: Question) -> pd.Series:
    """The treatment, scaled so that going from the control value to the treatment value is one unit."""
    column, high, low = question.treatment, question.treatment_value, question.control_value
    if column.dtype.kind in "iuf" and column.nunique() > 2:
        if high == low:
            raise DataError("treatment_value and control_value are the same. Give two different doses.")
        return column / (high - low)  # type: ignore[operator]
    treatment = read_treatment(column, f"The treatment {column.name!r}", high, low, "discrete")
    if len(treatment.labels) != 2:
        raise DataError(
            f"The treatment {column.name!r} has {treatment.kind}. An instrument needs two, or a dose."
        )
    return pd.Series(treatment.codes == treatment.treated, index=column.index, name=column.name)
