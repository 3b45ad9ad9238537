"""Models that are given by name: EconML's own names, and those that packages register."""

from collections.abc import Callable, Collection
from functools import wraps
from importlib.metadata import entry_points
from typing import Any, TypeVar, cast

import numpy as np
from econml.sklearn_extensions.model_selection import get_selector
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import KFold, StratifiedKFold

from .._types import Array
from ..errors import unknown_name

F = TypeVar("F", bound=Callable[..., None])

GROUP = "econml.nuisance_estimators"
ECONML_NAMES = ("linear", "poly", "forest", "gbf", "nnet", "automl")
_OUTCOME, _TREATMENT = (
    "Here it is model_regression.",
    'Here it is model_riesz, which takes "auto" or the name of a balancing method.',
)
_CAP = 'Cap the weights with model_riesz=BalancingWeights(max_weight=...), or use target="ato".'
#: For each of EconML's keywords that `RieszDML` lacks, what takes its place.
RENAMED = {
    "model_y": _OUTCOME,
    "model_t": _TREATMENT,
    "model_propensity": _TREATMENT,
    "min_propensity": _CAP,
    "trimming_threshold": _CAP,
    "allow_missing": 'W may have gaps. For gaps in Y, use model_riesz=BalancingWeights(missing="reweight").',
    "fit_cate_intercept": "The intercept is always fitted, so give a featurizer include_bias=False.",
    "treatment_featurizer": "For a curve in a dose, use BalancingWeights with the target DoseResponse.",
    "mc_agg": "Splits are always averaged.",
    "n_estimators": "Give it to model_final=econml.grf.RegressionForest(...).",
    "multitask_model_final": "model_final is fitted to each arm on its own.",
}


def refuse_renamed(names: Collection[str]) -> None:
    if reasons := [f"RieszDML has no {name}. {RENAMED[name]}" for name in names if name in RENAMED]:
        raise TypeError(" ".join(reasons))


def with_hints(constructor: F) -> F:
    """Its signature stays as it is, which scikit-learn and EconML both read."""

    @wraps(constructor)
    def checked(*arguments: Any, **keywords: Any) -> None:
        refuse_renamed(keywords)
        constructor(*arguments, **keywords)

    return cast(F, checked)


def registered(model: Any, role: str, built_in: Collection[str] = ()) -> Any:
    """A new instance for a registered name. Anything else, and any of the names `built_in`, is returned as it
    is."""
    if isinstance(model, list):
        return [registered(each, role, built_in) for each in model]
    if not isinstance(model, str) or model in built_in:
        return model
    known = entry_points(group=GROUP)
    if model not in known.names:
        raise ValueError(unknown_name(role, model, [*built_in, *sorted(known.names)]))
    return known[model].load()()


def outcome_model(model: Any, role: str, is_discrete: bool = False) -> Any:
    """For the core, which knows only "auto" and estimators."""
    model = registered(model, role, ("auto", *ECONML_NAMES))
    return (
        Selected(model, is_discrete)
        if isinstance(model, list) or (isinstance(model, str) and model != "auto")
        else model
    )


class Selected(RegressorMixin, BaseEstimator):
    """What EconML makes of a name or a list of models. For a 0/1 outcome, it predicts the probability."""

    def __init__(self, model: Any, is_discrete: bool, random_state: int | None = None) -> None:
        self.model, self.is_discrete, self.random_state = model, is_discrete, random_state

    def fit(self, X: Any, y: Array, sample_weight: Array | None = None) -> "Selected":
        X, weights = np.asarray(X), {} if sample_weight is None else {"sample_weight": sample_weight}
        splitter = (StratifiedKFold if self.is_discrete else KFold)(
            2, shuffle=True, random_state=self.random_state
        )
        folds = list(splitter.split(X, y))
        selector = get_selector(self.model, self.is_discrete, random_state=self.random_state)
        selector.train(True, folds, X, y, **weights)
        selector.train(False, None, X, y, **weights)
        self.best_ = selector.best_model
        return self

    def predict(self, X: Any) -> Array:
        X = np.asarray(X)
        return (
            self.best_.predict_proba(X)[:, 1]
            if hasattr(self.best_, "predict_proba")
            else self.best_.predict(X)
        )
