"""``backdoor.riesz_dml``."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..econml import RieszDML
from ..econml.inputs import read_arms
from ..econml.names import refuse_renamed, registered
from ..estimands import TargetPopulation, resolve_target
from ..weights import METHOD_NAMES, BalancingWeights
from .answer import Answer, BalancingEstimate
from .base import PluginEstimator
from .question import Question

_OPTIONS = tuple(RieszDML().get_params(deep=False))
_FIT_OPTIONS = ("sample_weight", "groups", "inference", "cache_values")


class RieszDmlEstimate(BalancingEstimate):
    """With the attributes that DoWhy's own EconML estimates have."""

    @property
    def _estimator_object(self) -> RieszDML:
        return self.estimator._answer.learner

    @cached_property
    def cate_estimates(self) -> Any:
        """The fitted effect at each row's modifiers: those of a frame that is the target, or else of the
        data."""
        found = self.estimator._answer
        learner, table, target = found.learner, found.modifiers, found.question.target
        if isinstance(target, TargetPopulation) and target.data is not None:
            names = [name for name in found.question.modifiers if name in getattr(target.data, "columns", ())]
            if not names:
                return np.full(len(target.data), self.value)
            # The effect at given modifiers is the same in the sample, where each row has a score.
            question = replace(
                found.question,
                target="ate",
                adjusted=[*found.question.adjusted, *found.question.modifiers],
                modifiers=names,
            )
            learner, table = self.estimator._respond(question).learner, target.data[names]
        return learner.effect(table, T0=found.values[0], T1=found.values[1])


@dataclass
class _Answer(Answer):
    learner: RieszDML = field(kw_only=True)
    modifiers: pd.DataFrame | None = field(kw_only=True)
    #: The control and the treated value.
    values: tuple[Any, Any] = field(kw_only=True)


class RieszDmlEstimator(PluginEstimator):
    """``backdoor.riesz_dml``: `RieszDML`, with the effect modifiers as X and the confounders as W.

    Parameters
    ----------
    identified_estimand
        DoWhy's estimand, which DoWhy itself passes.
    **keywords
        The `method_params`: those of `RieszDML` and its `fit`; `missing`, as in `BalancingWeights`;
        and `cluster`, which is another name for `groups`.

    References
    ----------
    Chernozhukov, Newey and Singh (2022).

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from dowhy import CausalModel
    >>> from sklearn.linear_model import LinearRegression
    >>> rng = np.random.default_rng(0)
    >>> data = pd.DataFrame({"x": rng.normal(size=400)})
    >>> data["t"] = data["x"] + rng.logistic(size=400) > 0
    >>> data["y"] = 2 * data["t"] + data["x"] + rng.normal(size=400)
    >>> model = CausalModel(data, "t", "y", common_causes=["x"])
    >>> options = {"model_regression": LinearRegression(), "model_riesz": "entropy"}
    >>> estimate = model.estimate_effect(
    ...     model.identify_effect(), "backdoor.riesz_dml", method_params=options
    ... )
    >>> round(estimate.value)
    2
    """

    OPTIONS = (*_OPTIONS, *_FIT_OPTIONS, "cluster", "missing")
    ESTIMATE = RieszDmlEstimate

    def __init__(self, identified_estimand: Any, **keywords: Any) -> None:
        refuse_renamed([*keywords, *(keywords.get("init_params") or ())])
        super().__init__(identified_estimand, **keywords)
        if self.options.get("groups") is not None:
            self.options["cluster"] = self.options.pop("groups")

    def _balanced(self, question: Question) -> list[Hashable]:
        return list(self._confounders(question))

    def _confounders(self, question: Question) -> pd.DataFrame:
        """A frame as the target says nothing of the modifiers that it lacks."""
        is_frame = isinstance(question.target, TargetPopulation) and question.target.data is not None
        return (
            question.covariates if is_frame else question.columns([*question.adjusted, *question.modifiers])
        )

    def _respond(self, question: Question) -> _Answer:
        learner = RieszDML(**self._settings(_OPTIONS, question))
        if "missing" in self.options:
            given = registered(learner.model_riesz, "model_riesz", METHOD_NAMES)
            learner.model_riesz = (
                BalancingWeights(given) if isinstance(given, str) else clone(given)
            ).set_params(missing=self.options["missing"])
        treatment = question.treatment
        found = read_arms(
            treatment, learner.discrete_treatment, question.treatment_value, question.control_value
        )
        values = found.control_value, found.treatment_value
        if found.doses is None:
            # The control comes first and the treated second.
            order = [
                *found.compared[::-1],
                *(arm for arm in range(len(found.labels)) if arm not in found.compared),
            ]
            learner.categories = [found.labels[arm] for arm in order]
            values = learner.categories[0], learner.categories[1]

        table, modifiers = question.columns(question.modifiers), None
        # The overall effect needs no X, and EconML's X can have no gaps.
        if (
            table.shape[1]
            and not table.isna().any(axis=None)
            and resolve_target(question.target).varies_by_row
        ):
            modifiers = table
        learner.fit(
            question.outcome,
            treatment,
            X=modifiers,
            W=self._confounders(question),
            sample_weight=question.per_row.get("sample_weight"),
            groups=question.per_row.get("cluster"),
            cache_values=self.options.get("cache_values", False),
            inference=None if self._is_refit else self.options.get("inference", "auto"),
            relax=self._is_refit,
        )
        analysis = learner.analyses_[0]
        if found.doses is not None and resolve_target(question.target).is_average:
            analysis = analysis.comparing(*values[::-1])
        return _Answer(
            question, learner.balancing_[0], analysis, learner=learner, modifiers=modifiers, values=values
        )
