"""``balance_refuter`` and ``omitted_variable_refuter``."""

from typing import Any, ClassVar

import pandas as pd
from dowhy.causal_refuter import CausalRefutation, CausalRefuter

from ..errors import check_names
from .answer import ours

_DOWHY_OPTIONS = ("random_seed", "n_jobs", "verbose")


class Refutation(CausalRefutation):
    """DoWhy's refutation, which prints as our `result`."""

    def __init__(self, estimate: Any, new_effect: Any, name: str, result: Any) -> None:
        super().__init__(estimate.value, new_effect, f"Refute: {name}")
        self.result = result

    def to_frame(self) -> pd.DataFrame:
        return self.result.to_frame()

    def __str__(self) -> str:
        return f"Refute: {self.result.summary()}\n"

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self.result._repr_html_()


class _Refuter(CausalRefuter):
    OPTIONS: ClassVar[tuple[str, ...]]

    def __init__(self, data: pd.DataFrame, identified_estimand: Any, estimate: Any, **options: Any) -> None:
        self.options = {name: value for name, value in options.items() if name not in _DOWHY_OPTIONS}
        check_names("keyword", self.options, self.OPTIONS)
        super().__init__(data, identified_estimand, ours(estimate, "This refuter"))


class BalanceRefuter(_Refuter):
    """`new_effect` is the estimate less its remaining bias. A small p-value refutes the weights."""

    OPTIONS = ("features", "significance_level")

    def refute_estimate(self, show_progress_bar: bool = False) -> Refutation:
        estimate = self._estimate
        test = estimate.effect.balance_test(self.options.get("features"))
        refutation = Refutation(estimate, test.corrected, "Balance on other functions", test)
        significant = test.p_value <= self.options.get("significance_level", 0.05)
        refutation.add_significance_test_results(
            {"p_value": test.p_value, "is_statistically_significant": significant}
        )
        refutation.add_refuter(self)
        return refutation


class OmittedVariableRefuter(_Refuter):
    """`new_effect` is the pair of bounds. The options are those of `Effect.omitted_variable`."""

    OPTIONS = ("cf_y", "cf_d", "rho", "level", "null", "benchmarks")

    def refute_estimate(self, show_progress_bar: bool = False) -> Refutation:
        analysis = self._estimate.effect.omitted_variable(**self.options)
        refutation = Refutation(self._estimate, analysis.bounds, "An omitted confounder", analysis)
        refutation.add_refuter(self)
        return refutation
