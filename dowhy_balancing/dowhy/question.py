"""Reads DoWhy's estimand and `target_units` into the columns and the target that the core takes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..data import read_sample
from ..data.treatment import combined
from ..data.vectors import in_order_of
from ..errors import DataError
from ..estimands import Estimand, TargetPopulation
from .rows import column_of

#: How many rows test whether a rule reads a column, and how much more often than others they must then move.
_PROBES, _EVIDENT = 100, 5.0


@dataclass(frozen=True)
class Question:
    """The rows and columns of one estimate. Names are read anew each time, as refuters change them."""

    data: pd.DataFrame
    estimand: Any
    target: Any
    #: None where the user left DoWhy's default.
    treatment_value: Hashable | None
    control_value: Hashable | None
    #: The names of the confounders, and of the effect modifiers.
    adjusted: Sequence[Hashable]
    modifiers: Sequence[Hashable]
    #: Sampling weights, clusters and the like, by the name of their option.
    per_row: dict[str, pd.Series]
    #: Whether outcomes may be missing for reasons that any cause of the outcome explains.
    reweights: bool = False

    @property
    def covariates(self) -> pd.DataFrame:
        """The confounders, and the modifiers that the target or the dropout may depend on."""
        needed = self.target.reads(self.modifiers) if isinstance(self.target, Estimand) else []
        if self.reweights and self.outcome.isna().any():
            needed = list(self.modifiers)
        return self.columns([*self.adjusted, *needed])

    def columns(self, names: Sequence[Hashable]) -> pd.DataFrame:
        for name in names:
            if name not in self.data.columns:
                column_of(self.data, name, "covariate")
        # DoWhy builds its lists from sets, so their order changes from one process to the next.
        return self.data[[name for name in self.data.columns if name in names]]

    @property
    def treatment(self) -> pd.Series:
        """Several treatments are one column of tuples."""
        columns = [column_of(self.data, name, "treatment") for name in self.estimand.treatment_variable]
        return columns[0] if len(columns) == 1 else combined(pd.concat(columns, axis=1))

    @property
    def outcome(self) -> pd.Series:
        return column_of(self.data, self.estimand.outcome_variable[0], "outcome")

    def resolved(self) -> "Question":
        """With DoWhy's own kinds of `target_units` as targets of the core."""
        target = TargetPopulation(self.target) if isinstance(self.target, pd.DataFrame) else self.target
        if isinstance(target, TargetPopulation) and isinstance(target.data, pd.DataFrame):
            return replace(self, target=self._population(target))
        if callable(target):
            rows, target = self._select(target)
            per_row = {name: values[rows] for name, values in self.per_row.items()}
            return replace(self, data=self.data[rows], target=target, per_row=per_row)
        return replace(self, target="ate" if target is None else target)

    def _population(self, target: TargetPopulation) -> TargetPopulation:
        """DoWhy's frames hold values of the effect modifiers, and need hold nothing else."""
        frame = target.data
        if "w_random" in self.adjusted and "w_random" not in frame:
            # The random common cause is pure noise, so the target population has the same.
            frame = frame.assign(w_random=np.resize(self.data["w_random"], len(frame)))
        wanted = list(replace(self, target=target).covariates)
        if target.on is not None or all(name in frame for name in wanted):
            return replace(target, data=frame)
        has_confounders = all(name in frame for name in self.adjusted)
        # A column that the data lack may be a misspelt confounder, which the core will then ask for.
        of_modifiers = (
            any(name in frame for name in self.modifiers) and frame.columns.isin(self.data.columns).all()
        )
        on = [name for name in wanted if name in target.data]
        return replace(target, data=frame, on=on if has_confounders or of_modifiers else None)

    def _select(self, choose: Callable[[pd.DataFrame], Any]) -> tuple[Array, str]:
        """The rows that an estimate for the chosen units uses, and their target within those rows."""
        data, column = self.data, self.treatment
        if len(names := self.estimand.treatment_variable) > 1:
            chosen = _mask(data, choose)
            for each in (self.outcome, *(data[name] for name in names)):
                self._refuse_reading(each, each.notna().to_numpy(), choose, chosen)
            return chosen, "ate"
        chosen, values = _mask(data, choose), (self.treatment_value, self.control_value)
        treatment = read_sample(np.empty((len(column), 0)), column, None, *values, missing="drop").treatment
        arms, compared = column[chosen].dropna().unique(), column.notna().to_numpy(copy=True)
        parts = (
            each for name, each in self.per_row.items() if name in ("event", "exposure") and each.name in data
        )
        mediators = self.estimand.mediator_variables if self.estimand.identifier_method == "mediation" else []
        for outcome in (self.outcome, *(data[name] for name in (*mediators, *(each.name for each in parts)))):
            self._refuse_reading(outcome, outcome.notna().to_numpy(), choose, chosen)
        if len(arms) != 1:
            if treatment.doses is None:
                compared[compared] = np.isin(treatment.codes, treatment.compared)
                self._refuse_reading(column, compared, choose, chosen)
            return chosen, "ate"
        if treatment.doses is not None or (arm := treatment.encode(arms)[0]) not in treatment.compared:
            raise DataError(
                f"The function given as target_units chooses only rows whose treatment is {arms[0]!r}. Name "
                "that arm as treatment_value or control_value, or widen the condition."
            )
        # A rule such as "treated and over 30" is about one arm. Its comparison group is the rows that the
        # rule would have chosen, had they been in that arm.
        in_arm = data.copy()
        in_arm[column.name] = pd.Series(arms[0], index=column.index, dtype=column.dtype)
        wider = _mask(in_arm, choose)
        if not np.array_equal(wider & (column == arms[0]).to_numpy(bool, na_value=False), chosen):
            raise DataError(
                "The function given as target_units depends on who else is treated, as an arm's median does, "
                "so it has no comparison group. Work that number out first, and put it in the function."
            )
        return wider, "att" if arm == treatment.treated else "atc"

    def _refuse_reading(
        self, column: pd.Series, among: Array, choose: Callable[[pd.DataFrame], Any], chosen: Array
    ) -> None:
        """Swaps a few values of `column`: too few to move a statistic much, but enough to move those rows."""
        rows, changed = np.flatnonzero(among), self.data.copy()
        rows = rows[:: max(len(rows) // _PROBES, 1)]
        order = np.arange(len(column))
        order[rows] = np.roll(rows, len(rows) // 2)
        changed[column.name] = column.iloc[order].set_axis(column.index)
        moved = _mask(changed, choose) != chosen
        if moved[rows].sum() > 1 and moved[rows].mean() > _EVIDENT * moved[
            order == np.arange(len(order))
        ].sum() / len(order):
            raise DataError(
                f"The function given as target_units chooses rows by {column.name!r}, and the arms of such "
                "rows cannot be compared. Choose by covariates, or by covariates within one arm."
            )


def _mask(data: pd.DataFrame, choose: Callable[[pd.DataFrame], Any]) -> Array:
    answer = in_order_of(data.index, choose(data), "The function given as target_units")
    if np.shape(answer) != (len(data),) or not pd.api.types.is_bool_dtype(pd.Series(answer).dtype):
        raise DataError(
            "A function given as target_units must return True or False for each row of the data."
        )
    mask = pd.Series(answer).to_numpy(dtype=bool, na_value=False)
    if not mask.any():
        raise DataError("The function given as target_units chooses no rows. Widen its condition.")
    return mask
