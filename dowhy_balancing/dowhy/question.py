"""Reads DoWhy's estimand and `target_units` into the columns and the target that the core takes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..data import read_sample
from ..data.vectors import in_order_of
from ..errors import DataError
from ..estimands import Estimand, TargetPopulation
from .rows import column_of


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
        return column_of(self.data, self.estimand.treatment_variable[0], "treatment")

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
        chosen, column = _mask(self.data, choose), self.treatment
        arms = column[chosen].dropna().unique()
        if len(arms) != 1:
            return chosen, "ate"
        # A rule such as "treated and over 30" is about one arm. Its comparison group is the rows that the
        # rule would have chosen, had they been in that arm.
        values = self.treatment_value, self.control_value
        treatment = read_sample(np.empty((len(column), 0)), column, None, *values, missing="drop").treatment
        if treatment.doses is not None or (arm := treatment.encode(arms)[0]) not in treatment.compared:
            raise DataError(
                f"The function given as target_units chooses only rows whose treatment is {arms[0]!r}. Name "
                "that arm as treatment_value or control_value, or widen the condition."
            )
        in_arm = self.data.copy()
        in_arm[column.name] = pd.Series(arms[0], index=column.index, dtype=column.dtype)
        return _mask(in_arm, choose), "att" if arm == treatment.treated else "atc"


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
