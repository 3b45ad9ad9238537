"""Reads DoWhy's estimand and `target_units` into the columns and the target that the core takes."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..data.labels import key_of
from ..errors import DataError, unknown_name


@dataclass(frozen=True)
class Question:
    """The rows and columns of one estimate. Names are read anew each time, as refuters change them."""

    data: pd.DataFrame
    estimand: Any
    target: Any
    treatment_value: Hashable
    control_value: Hashable

    @property
    def covariates(self) -> pd.DataFrame:
        return self.columns(self.estimand.get_adjustment_set() or [])

    def columns(self, names: list[Any]) -> pd.DataFrame:
        for name in names:
            if name not in self.data.columns:
                self.column(name, "covariate")
        # DoWhy builds the list from a set, so its order changes from one process to the next.
        return self.data[[name for name in self.data.columns if name in names]]

    @property
    def treatment(self) -> pd.Series:
        return self.column(self.estimand.treatment_variable[0], "treatment")

    @property
    def outcome(self) -> pd.Series:
        return self.column(self.estimand.outcome_variable[0], "outcome")

    def column(self, name: Any, role: str) -> Any:
        """The named column, or None for no name."""
        if name is None:
            return None
        if not isinstance(name, Hashable):
            raise DataError(
                f"In DoWhy, give {role} as the name of a column, so that it follows resampled rows."
            )
        if name not in self.data.columns:
            raise DataError(unknown_name(f"{role} column", name, self.data.columns))
        return self.data[name]


def ask(
    data: pd.DataFrame, estimand: Any, treatment_value: Hashable, control_value: Hashable, target_units: Any
) -> Question:
    target = "ate" if target_units is None else target_units
    if isinstance(target, pd.DataFrame) and "w_random" in data and "w_random" not in target:
        # The random common cause is pure noise, so the target population has the same.
        target = target.assign(w_random=np.resize(data["w_random"], len(target)))
    if callable(target):
        rows, target = _select(data, estimand.treatment_variable[0], target, treatment_value)
        data = data[rows]
    return Question(data, estimand, target, treatment_value, control_value)


def _select(
    data: pd.DataFrame, treatment: Hashable, choose: Callable[[pd.DataFrame], Any], treatment_value: Hashable
) -> tuple[Array, str]:
    """The rows that an estimate for the chosen units uses, and their target within those rows."""
    chosen = _mask(data, choose)
    arms = data[treatment][chosen].unique()
    if len(arms) == 1:
        # A rule such as "treated and over 30" is about one arm. Its comparison group is the rows that
        # the rule would have chosen, had they been in that arm.
        in_arm = data.copy()
        in_arm[treatment] = pd.Series(arms[0], index=data.index, dtype=data[treatment].dtype)
        return _mask(in_arm, choose), "att" if key_of(arms[0]) == key_of(treatment_value) else "atc"
    return chosen, "ate"


def _mask(data: pd.DataFrame, choose: Callable[[pd.DataFrame], Any]) -> Array:
    answer = choose(data)
    if np.shape(answer) != (len(data),) or not pd.api.types.is_bool_dtype(pd.Series(answer).dtype):
        raise DataError(
            "A function given as target_units must return True or False for each row of the data."
        )
    if isinstance(answer, pd.Series) and not answer.index.equals(data.index):
        answer = answer.reindex(data.index)
    mask = pd.Series(answer).to_numpy(dtype=bool, na_value=False)
    if not mask.any():
        raise DataError("The function given as target_units chooses no rows. Widen its condition.")
    return mask
