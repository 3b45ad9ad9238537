"""Two corrections to DoWhy's placebo refuter, which has no hook for them. Other estimators are untouched."""

import copy
from collections.abc import Callable
from typing import Any

import pandas as pd
from dowhy.causal_refuters import placebo_treatment_refuter as placebo
from sklearn.utils import check_random_state

from ..data.treatment import combined

_TEST, _REFIT = placebo.test_significance, placebo._refute_once


class RealisedEstimand(str):
    """The one thing of ours that the refuter hands on to its test. So it says what no effect would be."""

    null: Callable[[], float]


def _test_against_null(estimate: Any, *arguments: Any, **options: Any) -> Any:
    """DoWhy tests against zero. No effect is one for a ratio, and the plain mean for a mean outcome."""
    if isinstance(estimate.realized_estimand_expr, RealisedEstimand):
        estimate = copy.copy(estimate)
        estimate.value = estimate.realized_estimand_expr.null()
    return _TEST(estimate, *arguments, **options)


def _refit_in_step(
    data: pd.DataFrame,
    estimand: Any,
    estimate: Any,
    names: list[Any],
    dtypes: Any,
    kind: Any,
    state: Any = None,
) -> float:
    """DoWhy joins a placebo instrument on a fresh index, and so to the wrong rows of any other. It also has
    room for only one treatment, so several are permuted as one."""
    if isinstance(estimate.realized_estimand_expr, RealisedEstimand):
        if estimand.identifier_method == "iv":
            data = data.reset_index(drop=True)
        if len(names) > 1:
            joined = combined(data[names]).to_numpy()
            data = data.assign(placebo=check_random_state(state).permutation(joined))
            refit = estimate.estimator.get_new_estimator_object(estimand)
            return refit.fit(data, estimate.estimator._effect_modifier_names).estimate_effect(data).value
    return _REFIT(data, estimand, estimate, names, dtypes, kind, state)


def install() -> None:
    placebo.test_significance, placebo._refute_once = _test_against_null, _refit_in_step
