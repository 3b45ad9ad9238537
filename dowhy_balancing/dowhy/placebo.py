"""Two corrections to DoWhy's placebo refuter, which has no hook for them. Other estimators are untouched."""

import copy
from collections.abc import Callable
from typing import Any

import pandas as pd
from dowhy.causal_refuters import placebo_treatment_refuter as placebo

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


def _refit_in_step(data: pd.DataFrame, estimand: Any, estimate: Any, *arguments: Any) -> float:
    """DoWhy joins a placebo instrument on a fresh index, and so to the wrong rows of any other."""
    if isinstance(estimate.realized_estimand_expr, RealisedEstimand) and estimand.identifier_method == "iv":
        data = data.reset_index(drop=True)
    return _REFIT(data, estimand, estimate, *arguments)


def install() -> None:
    placebo.test_significance, placebo._refute_once = _test_against_null, _refit_in_step
