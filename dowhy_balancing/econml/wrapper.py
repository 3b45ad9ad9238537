"""The learners' `dowhy` attribute. EconML's wrapper takes only numbers."""

from typing import Any

from econml.dowhy import DoWhyWrapper

from .inputs import ArmEncoder, Modifiers, as_binary, numeric_modifiers, read_arms


class RieszDoWhy(DoWhyWrapper):
    """EconML's wrapper, sent to `backdoor.riesz_dml`."""

    def fit(
        self, Y: Any, T: Any, X: Any = None, W: Any = None, *arguments: Any, **keywords: Any
    ) -> "RieszDoWhy":
        estimator = self._cate_estimator
        modifiers = Modifiers(X)
        Y, arms = (
            as_binary(Y) if estimator.discrete_outcome else Y,
            read_arms(T, estimator.discrete_treatment),
        )
        if arms.doses is None:
            first = ArmEncoder(arms, estimator.categories).categories_[0]
            keywords = {"control_value": first[0], "treatment_value": first[1], **keywords}
        # The wrapper builds the method name from its estimator's module and class, and DoWhy resolves
        # "backdoor.dowhy.riesz_dml" as it does "backdoor.riesz_dml". So it fits a twin with those names.
        twin = type("riesz_dml", (type(estimator),), {"__module__": "dowhy"})
        self._cate_estimator: Any = twin(**estimator.get_params(deep=False))
        try:
            super().fit(Y, T, modifiers.transform(X), Modifiers(W).transform(W), *arguments, **keywords)
        finally:
            self._cate_estimator = estimator
        if modifiers.names:
            self.estimate_._estimator_object._modifiers = modifiers
        return self


class DeconfoundedDoWhy(DoWhyWrapper):
    def fit(self, Y: Any, T: Any, X: Any = None, W: Any = None, *arguments: Any, **keywords: Any) -> Any:
        return super().fit(Y, T, numeric_modifiers(X), Modifiers(W).transform(W), *arguments, **keywords)
