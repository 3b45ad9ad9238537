"""DoWhy's bootstrap and its test by resampling, with clusters kept whole and ratios on the log scale."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from dowhy.causal_estimator import CausalEstimator
from scipy.special import stdtrit
from sklearn.utils import resample

from .._types import Array
from ..data.identity import Clusters
from ..errors import RELAXED_DRAWS, BalanceWarning
from ..estimands import resolve_target
from .answer import Answer
from .question import Question


class Resampling(CausalEstimator, ABC):
    _answer: Answer | None

    @abstractmethod
    def _refit(self, question: Question) -> Answer:
        """For a resample."""

    def _draws(self, questions: Iterable[Question]) -> Array:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BalanceWarning)
            answers = map(self._refit, questions)
            values, relaxed = zip(
                *((each.analysis.value, getattr(each.model, "relaxed_", False)) for each in answers),
                strict=True,
            )
        if count := sum(relaxed):
            warnings.warn(RELAXED_DRAWS.format(count, len(values)), BalanceWarning, stacklevel=2)
        return np.array(values)

    @property
    def _found(self) -> Answer:
        if self._answer is None:
            raise ValueError("Call estimate_effect before asking for intervals or tests.")
        return self._answer

    def _generate_bootstrap_estimates(self, data: pd.DataFrame, count: int, fraction: float) -> Any:
        if "strata" in self._found.question.per_row:
            raise ValueError('DoWhy\'s bootstrap knows no strata. Use variance="bootstrap" in method_params.')
        draws = self._draws(_resampled(self._found.question, fraction) for _ in range(count))
        return self.BootstrapEstimates(draws, {"num_simulations": count, "sample_size_fraction": fraction})

    def _estimate_confidence_intervals_with_bootstrap(
        self, data: pd.DataFrame, value: float, *arguments: Any, **options: Any
    ) -> tuple[float, float]:
        low, high = super()._estimate_confidence_intervals_with_bootstrap(data, value, *arguments, **options)
        # DoWhy reflects the draws about the estimate, which can take a ratio below zero.
        return (
            (value**2 / (2 * value - low), value**2 / (2 * value - high))
            if self._found.is_ratio
            else (low, high)
        )

    def _test_significance_with_bootstrap(
        self, data: pd.DataFrame, value: float, num_null_simulations: int | None = None
    ) -> Any:
        """DoWhy shuffles the outcomes, which would tear clusters apart. So with clusters, the null
        distribution is the cluster bootstrap's, moved to no effect."""
        answer, count = self._found, num_null_simulations or self.num_null_simulations
        known = answer.bootstrap_null and answer.bootstrap_null.params["num_null_simulations"] == count
        if not known:
            question = answer.question
            if not question.per_row.keys() & {"cluster", "strata"}:
                draws = self._draws(_shuffled(question) for _ in range(count))
            else:
                draws = self._generate_bootstrap_estimates(data, count, 1).estimates
                errors = np.log(draws / value) if answer.is_ratio else draws - value
                # Few clusters leave the spread itself uncertain, as a t distribution has it.
                errors *= stdtrit(answer.effect.dof, 0.975) / stdtrit(np.inf, 0.975)
                draws = np.exp(errors) if answer.is_ratio else answer.null() + errors
            answer.bootstrap_null = self.BootstrapEstimates(draws, {"num_null_simulations": count})
        return super()._test_significance_with_bootstrap(data, value, count)

    # DoWhy keeps its draws on the estimator. They belong to one answer, and go when it does.

    @property
    def _bootstrap_estimates(self) -> Any:
        return self._answer and self._answer.bootstrap

    @_bootstrap_estimates.setter
    def _bootstrap_estimates(self, draws: Any) -> None:
        if self._answer:
            self._answer.bootstrap = draws

    @property
    def _bootstrap_null_estimates(self) -> Any:
        return self._answer and self._answer.bootstrap_null

    @_bootstrap_null_estimates.setter
    def _bootstrap_null_estimates(self, draws: Any) -> None:
        if self._answer:
            self._answer.bootstrap_null = draws


# The draws below come from NumPy's global generator, as DoWhy's own do.


def _shuffled(question: Question) -> Question:
    """With the observed outcomes shuffled among the rows that have one."""
    data, outcome = question.data.copy(), question.outcome
    seen, rows = np.flatnonzero(outcome.notna()), np.arange(len(data))
    rows[seen] = resample(seen, replace=False)
    data[outcome.name] = outcome.iloc[rows].set_axis(data.index)
    moved = {
        name: each.iloc[rows].set_axis(data.index)
        for name, each in question.per_row.items()
        if name in ("event", "exposure")
    }
    return replace(question, data=data, per_row=question.per_row | moved)


def _resampled(question: Question, fraction: float) -> Question:
    data, target = question.data, resolve_target(question.target).resampled()
    if "cluster" in question.per_row:
        rows, clusters = _whole_clusters(question.per_row["cluster"], question.treatment, fraction)
    else:
        rows, clusters = resample(np.arange(len(data)), n_samples=int(fraction * len(data))), None
    per_row = {name: values.iloc[rows] for name, values in question.per_row.items()}
    if clusters is not None:
        per_row["cluster"] = pd.Series(clusters, data.index[rows])
    return replace(question, data=data.iloc[rows], per_row=per_row, target=target)


def _whole_clusters(labels: pd.Series, treatment: pd.Series, fraction: float) -> tuple[Array, Array]:
    """The rows of a resample, and a new cluster for each draw.

    Where whole clusters are treated, each arm is drawn on its own. Drawing one cluster fewer than there are
    makes the variance unbiased (Rao and Wu, 1988).
    """
    members = list(pd.RangeIndex(len(labels)).to_series().groupby(Clusters.of(labels).codes).indices.values())
    arms = pd.factorize(treatment)[0]
    strata = np.array([arms[rows[0]] for rows in members])
    if any(np.ptp(arms[rows]) for rows in members) or np.unique(strata, return_counts=True)[1].min() < 2:
        strata[:] = 0
    chosen = [
        members[cluster]
        for own in (np.flatnonzero(strata == each) for each in np.unique(strata))
        for cluster in resample(own, n_samples=max(int(fraction * len(own)) - 1, 2))
    ]
    return np.concatenate(chosen), np.repeat(np.arange(len(chosen)), list(map(len, chosen)))
