"""``backdoor.riesz_dml``."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ..data.groups import read_groups
from ..econml import RieszDML
from ..inference.effects import Effects
from ..weighting.result import effect_of
from ..weighting.subgroups import subgroup_effects
from .answer import Answer, BalancingEstimate
from .base import PluginEstimator
from .question import Question

_OPTIONS = tuple(RieszDML().get_params(deep=False))
_FIT_OPTIONS = ("sample_weight", "groups", "inference", "cache_values")


class RieszDmlEstimate(BalancingEstimate):
    """With the attributes that DoWhy's own EconML estimates have."""

    @property
    def _estimator_object(self) -> RieszDML:
        return self.estimator._answer.estimate.learner

    @cached_property
    def cate_estimates(self) -> Any:
        """The fitted effect at each row's modifiers."""
        found = self.estimator._answer.estimate
        return found.learner.effect(found.modifiers, T0=found.values[0], T1=found.values[1])


@dataclass
class _Found:
    learner: RieszDML
    modifiers: pd.DataFrame | None
    values: tuple[Any, Any]
    estimate: Any

    @property
    def value(self) -> float:
        return self.estimate.value

    @property
    def unadjusted(self) -> float:
        return self.estimate.unadjusted


class RieszDmlEstimator(PluginEstimator):
    """The options are those of `RieszDML` and its `fit`. Effect modifiers are X, and other confounders W."""

    OPTIONS = (*_OPTIONS, *_FIT_OPTIONS, "cluster")
    ESTIMATE = RieszDmlEstimate

    def _respond(self, question: Question) -> Answer:
        learner = RieszDML(**self._settings(_OPTIONS, question))
        learner._is_refit = self._is_refit
        treatment, values = question.treatment, (question.control_value, question.treatment_value)
        found = learner._treatment(treatment, *values[::-1])
        if found.doses is None:
            # The control comes first and the treated second, each under one spelling.
            order = [found.control, found.treated]
            order += [arm for arm in range(len(found.labels)) if arm not in order]
            labels = np.array(found.labels, dtype=object if isinstance(found.labels[0], str) else None)
            treatment = pd.Series(labels[found.codes], index=treatment.index, name=treatment.name)
            learner.categories, values = labels[order].tolist(), tuple(labels[order[:2]].tolist())

        confounders, names = question.covariates, self._effect_modifier_names
        table = question.columns(names)
        modifiers = pd.get_dummies(table, drop_first=True, dtype=float).astype(float) if names else None
        if isinstance(question.target, pd.DataFrame) or (
            modifiers is not None and modifiers.isna().any(axis=None)
        ):
            modifiers = None  # The overall effect needs no X, and EconML's X cannot be had here.
            confounders = question.columns([*confounders, *names])
        else:
            confounders = confounders.drop(columns=names, errors="ignore")
        learner.fit(
            question.outcome,
            treatment,
            X=modifiers,
            W=confounders,
            sample_weight=self._per_row(question, "sample_weight"),
            groups=self._groups(question),
            cache_values=self.options.get("cache_values", False),
            inference=None if self._is_refit else self.options.get("inference", "auto"),
        )
        estimate = (
            learner._core.estimates[0].between(*values)
            if found.doses is not None
            else learner._core.estimates[0]
        )
        result = _Found(learner, modifiers, values, estimate)
        return Answer(question, learner.balancing_[0], result, partial(effect_of, estimate))

    def _groups(self, question: Question) -> Any:
        return self._per_row(question, "groups" if "groups" in self.options else "cluster")

    def _per_row(self, question: Question, option: str) -> Any:
        """A column's name or, as EconML's wrapper gives it, an array by the row numbers of the first fit."""
        given: Any = self.options.get(option)
        if np.ndim(given) == 0:
            return question.column(given, option)
        return np.asarray(given)[question.data.index]

    def _subgroups(self, question: Question, model: Any, by: pd.DataFrame, bins: int) -> Effects:
        assert self._answer is not None
        estimate = self._answer.estimate.estimate
        groups = read_groups(estimate.weighting.sample, by, bins)
        return subgroup_effects(estimate.weighting, estimate.outcome, estimate.analysis, *groups)
