"""The treatment: which arms there are, and which two are compared."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .._types import Array
from ..errors import DataError, listing
from .labels import group_labels, key_of


@dataclass(frozen=True)
class Treatment:
    """Row i is in arm `codes[i]`, whose label is `labels[codes[i]]`."""

    name: Hashable
    codes: Array
    labels: tuple[Hashable, ...]
    treated: int
    control: int

    @cached_property
    def arms(self) -> list[Array]:
        """The rows of each arm."""
        return [np.flatnonzero(self.codes == arm) for arm in range(len(self.labels))]

    def describe(self, arm: int) -> str:
        role = {self.treated: "treated", self.control: "control"}.get(arm)
        return role or f"{self.labels[arm]!r}"


def read_treatment(
    vector: pd.Series | Array, subject: str, treatment_value: Hashable, control_value: Hashable
) -> Treatment:
    """Read a treatment that has no gaps."""
    codes, labels = _arms_of(vector)
    if len(labels) < 2:
        found = f"is {labels[0]!r} in every row" if labels else "has no rows"
        raise DataError(f"{subject} {found}, so one arm is empty. An effect needs treated and control rows.")
    if len(labels) > 2:
        raise DataError(
            f"{subject} has {len(labels):,} different values ({listing(map(repr, labels))}), and must have "
            "two. Keep the rows of the two arms that you want to compare."
        )
    treated, control = _find(labels, treatment_value), _find(labels, control_value)
    # With two arms, naming one of them names the other. A default names nothing: in a treatment coded
    # 1 and 2, the default treatment_value=1 may well be the control.
    if treated is not None and control is None and control_value == 0 and treatment_value != 1:
        control = 1 - treated
    if control is not None and treatment_value == 1 and control_value != 0 and treated in (None, control):
        treated = 1 - control
    if treated is None or control is None or treated == control:
        raise DataError(
            f"{subject} has the values {listing(map(repr, labels))}, but treatment_value={treatment_value!r} "
            f"and control_value={control_value!r}. Say which arm is which, as in "
            f"treatment_value={labels[-1]!r}, control_value={labels[0]!r}."
        )
    treatment = Treatment(getattr(vector, "name", None), codes, tuple(labels), treated, control)
    for label, rows in zip(labels, treatment.arms, strict=True):
        if len(rows) < 2:
            raise DataError(f"{subject} is {label!r} in a single row. Each arm needs at least two rows.")
    return treatment


def missing_treatment(vector: pd.Series | Array) -> Array:
    if isinstance(vector.dtype, np.dtype) and vector.dtype.kind in "biuf":
        return np.isnan(np.asarray(vector))
    return group_labels(vector)[0] < 0


def _arms_of(vector: pd.Series | Array) -> tuple[Array, list[Hashable]]:
    if isinstance(vector.dtype, np.dtype) and vector.dtype.kind in "biuf" and len(vector):
        values = np.asarray(vector)
        low, high = values.min(), values.max()
        is_high = values == high
        if np.count_nonzero(is_high) + np.count_nonzero(values == low) == len(values):
            return is_high.view(np.int8), [low.item(), high.item()]
    return group_labels(vector)


def _find(labels: list[Hashable], value: Hashable) -> int | None:
    wanted = key_of(value)
    for arm, label in enumerate(labels):
        if key_of(label) == wanted or (isinstance(label, str) and label == str(value)):
            return arm
    return None
