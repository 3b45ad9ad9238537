"""Weights for a regime: at each period, those who still follow it are balanced to those who did until
then."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..data import Population
from ..data.history import History
from ..data.vectors import aligned, in_order_of, refuse_gaps
from ..errors import BalanceError, DataError
from ..estimands.carried import Carried
from ..estimation.chain import Stage
from ..methods import Recipe
from ..weighting.fitting import fit_weights

#: With fewer followers than this, a period's weights rest on too little for any interval.
FEWEST_FOLLOWERS = 10

Regime = tuple[Hashable | Callable[[pd.DataFrame], Any], ...]


@dataclass(frozen=True)
class Step:
    """A stage, with its period and what the rows that it keeps did."""

    period: int
    reason: str
    stage: Stage


class Follower:
    """Finds each regime's stages. Regimes that begin alike share theirs."""

    def __init__(self, history: History, recipe: Recipe, allows_dropout: bool) -> None:
        self.history, self.recipe, self.allows_dropout = history, recipe, allows_dropout
        self._known: dict[Regime, list[Step]] = {(): []}

    def read(self, regime: Any) -> Regime:
        count = len(self.history)
        found = tuple(regime) if pd.api.types.is_list_like(regime) else (regime,) * count
        if len(found) != count:
            raise ValueError(
                f"A regime needs a treatment or a rule for each of the {count} periods, unlike {regime!r}."
            )
        return found

    def steps(self, regime: Regime) -> list[Step]:
        if regime in self._known:
            return self._known[regime]
        steps, period, history = self.steps(regime[:-1]), len(regime) - 1, self.history
        treatment, rows = history.treatments[period], self._rows(steps)
        if (gone := treatment.codes[rows] < 0).any():
            # Whatever was still measured for those who then dropped out may explain that they did.
            table, own = history.frame(period, rows), history.tables[period]
            unseen = [name for name, column in own.items() if column.iloc[rows[gone]].isna().mean() > 0.5]
            steps = self._extended(steps, period, "remaining", table.drop(columns=unseen), ~gone)
            rows = self._rows(steps)
        table = history.frame(period, rows)
        wanted: Any = regime[-1]
        if callable(wanted):
            wanted = aligned(
                in_order_of(table.index, wanted(table.copy()), "The rule"), "rule's result", len(rows), None
            )
        steps = self._extended(
            steps, period, "following", table, treatment.codes[rows] == treatment.encode(wanted)
        )
        if not any(map(callable, regime)):  # A rule may read something that changes.
            self._known[regime] = steps
        return steps

    def with_outcome(self, regime: Regime, y: Array, subject: str) -> list[Step]:
        steps = self.steps(regime)
        gaps, count = np.isnan(y[rows := self._rows(steps)]), len(self.history)
        if not gaps.any():
            return steps
        if not self.allows_dropout:
            refuse_gaps(
                gaps,
                f"{subject}, among the regime's followers,",
                'If they dropped out, pass missing="reweight".',
            )
        return self._extended(steps, count - 1, "measured", self.history.frame(count, rows, False), ~gaps)

    def _rows(self, steps: list[Step]) -> Array:
        return steps[-1].stage.kept if steps else self.history.sample.rows

    def _extended(
        self, steps: list[Step], period: int, reason: str, table: pd.DataFrame, stays: Array
    ) -> list[Step]:
        rows, count = self._rows(steps), np.count_nonzero(stays)
        if count < FEWEST_FOLLOWERS:
            raise BalanceError(
                f"At period {period + 1}, only {count} of {len(rows):,} rows are still {reason} under "
                "this regime, and "
                f"{FEWEST_FOLLOWERS} are needed. Choose a regime that more rows follow, or stop at an "
                "earlier period."
            )
        if steps and stays.all():
            return steps
        try:
            sample, name = self.history.among(rows, table, stays, reason), "regime's mean"
            arm = len(sample.arms) - 1
            stage = (
                steps[-1].stage.followed_by(sample, rows, arm, self.recipe, name)
                if steps
                else Stage(fit_weights(sample, Carried(arm, Population.of(sample), name), self.recipe), rows)
            )
        except BalanceError as error:
            raise BalanceError(
                f"At period {period + 1}, with {count:,} of {len(rows):,} rows {reason}: {error}",
                error.covariates,
                error.attainable_tolerance,
            ) from None
        except DataError as error:
            raise DataError(f"At period {period + 1}: {error}") from None
        return [*steps, Step(period + 1, reason, stage)]


def label_of(regime: Regime) -> Hashable:
    names = tuple(
        getattr(each, "__name__", "rule").replace("<lambda>", "rule") if callable(each) else each
        for each in regime
    )
    return names[0] if all(each is regime[0] for each in regime) and callable(regime[0]) else names
