"""`RieszDML().dowhy`."""

from typing import Any

from econml.dowhy import DoWhyWrapper


class RieszDoWhy(DoWhyWrapper):
    """EconML's wrapper, sent to `backdoor.riesz_dml`."""

    def fit(self, *arguments: Any, **keywords: Any) -> "RieszDoWhy":
        # The wrapper builds the method name from its estimator's module and class, and DoWhy resolves
        # "backdoor.dowhy.riesz_dml" as it does "backdoor.riesz_dml". So it fits a twin with those names.
        estimator = self._cate_estimator
        twin = type("riesz_dml", (type(estimator),), {"__module__": "dowhy"})
        self._cate_estimator: Any = twin(**estimator.get_params(deep=False))
        try:
            return super().fit(*arguments, **keywords)
        finally:
            self._cate_estimator = estimator
