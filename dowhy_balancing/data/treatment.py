"""The treatment: its kind, which arms there are, and which two values are compared."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..errors import DataError, listing, unknown_name
from .columns import refuse_text_that_is_no_category
from .labels import group_labels, key_of
from .vectors import columns_of, numbers_of

#: A numeric treatment with more values than this is taken to be continuous.
MAX_INFERRED_ARMS = 10
KINDS = ("auto", "discrete", "continuous")
#: The kind of a placeholder that puts every row in one arm.
UNTREATED: Any = object()


@dataclass(frozen=True)
class Treatment:
    """Row i is in arm `codes[i]`, whose label is `labels[codes[i]]`. A continuous treatment has one arm."""

    subject: str
    codes: Array
    labels: tuple[Hashable, ...]
    treatment_value: Hashable = 1
    control_value: Hashable = 0
    doses: Array | None = None
    #: Whether the user named each of the two values, and whether one of ours stands in for want of a name.
    named: tuple[bool, bool] = (True, True)
    stands_in: bool = False

    @cached_property
    def arms(self) -> list[Array]:
        """The rows of each arm."""
        return [np.flatnonzero(self.codes == arm) for arm in range(len(self.labels))]

    @property
    def kind(self) -> str:
        if self.doses is not None:
            return "continuous"
        return "binary" if len(self.labels) == 2 else f"{len(self.labels)} arms"

    @cached_property
    def compared(self) -> tuple[int, int]:
        """The treated and the control arm."""
        labels, high, low = self.labels, self.treatment_value, self.control_value
        treated, control = self._find(high), self._find(low)
        if treated is None or control is None or treated == control:
            raise DataError(
                f"{self.subject} has the values {listing(map(repr, labels))}, but "
                f"treatment_value={high!r} and control_value={low!r}. {self.pair_hint}"
            )
        return treated, control

    @property
    def pair_hint(self) -> str:
        example = f"treatment_value={self.labels[-1]!r}, control_value={self.labels[0]!r}"
        return f"Say which arm is which, as in {example}.{self.count_hint}"

    @property
    def is_unpaired(self) -> bool:
        """Whether there are several arms, and no two were singled out."""
        return len(self.labels) > 2 and not all(self.named)

    def with_stand_in(self) -> "Treatment":
        """With the largest arms for any that are neither named nor 1 and 0, so that every arm can be
        weighted."""
        values = self.treatment_value, self.control_value
        found = [self._find(each) for each in values]
        if not self.is_unpaired or (None not in found and found[0] != found[1]):
            return self
        taken = [arm for arm, is_named in zip(found, self.named, strict=True) if is_named]
        others = iter(sorted(set(range(len(self.labels))) - set(taken), key=lambda arm: -len(self.arms[arm])))
        high, low = (
            value if is_named else self.labels[next(others)]
            for value, is_named in zip(values, self.named, strict=True)
        )
        return replace(self, treatment_value=high, control_value=low, stands_in=True)

    @property
    def count_hint(self) -> str:
        """A sentence for the errors about arms that may have been meant as amounts."""
        amounts = len(self.labels) > 2 and isinstance(self.labels[0], Real)
        return ' If the treatment is a count or a dose, set treatment_type="continuous".' * amounts

    def comparing(self, high: Hashable | None, low: Hashable | None) -> "Treatment":
        """With these treated and control values. None is 1 or 0, unless the other names one of two arms."""
        if len(self.labels) == 2 and (high is None) != (low is None):
            arm = self._find(low if high is None else high)
            if arm is not None:
                high, low = (self.labels[1 - arm], low) if high is None else (high, self.labels[1 - arm])
        named = high is not None, low is not None
        high, low = self._whole(1 if high is None else high), self._whole(0 if low is None else low)
        return replace(self, treatment_value=high, control_value=low, named=named, stands_in=False)

    @property
    def is_factorial(self) -> bool:
        """Whether its arms are the combinations of several treatments."""
        return isinstance(self.labels[0], tuple)

    def _whole(self, value: Any) -> Hashable:
        """For several treatments, one value stands for all of them."""
        if not self.is_factorial:
            return value
        return (
            tuple(value)
            if pd.api.types.is_list_like(value)
            else (value,) * np.size(np.array(self.labels[0], dtype=object))
        )

    @property
    def treated(self) -> int:
        return self.compared[0]

    @property
    def control(self) -> int:
        return self.compared[1]

    def describe(self, arm: int) -> str:
        if self.doses is not None or self.labels == (0,):
            return "observed"
        named = {self._find(self.treatment_value), self._find(self.control_value)}
        if len(self.labels) == 2 and named == {0, 1}:
            return "treated" if arm == self.treated else "control"
        label = self.labels[arm]
        return repr(label) if isinstance(label, str) else f"t={label}"

    def after_count(self, arm: int) -> str:
        """What follows a number of the arm's rows."""
        name = self.describe(arm)
        return f"with {name}" if name.startswith("t=") else name

    def encode(self, values: Any) -> Array:
        """Treatments in the user's terms, as doses or as the codes of arms."""
        if self.is_factorial and np.ndim(values) == 2:
            values = combined(pd.DataFrame(values))
        elif isinstance(values, tuple) and self.is_factorial:
            values = pd.Series([values])
        given = np.asarray(values, dtype=None if np.ndim(values) else object).ravel()
        if self.doses is not None:
            return numbers_of(given, "A dose")
        codes, labels = group_labels(given)
        found = [self._find(label) for label in labels]
        if None in found or (codes < 0).any():
            unknown = labels[found.index(None)] if None in found else "a missing value"
            raise DataError(
                f"{self.subject} has the values {listing(map(repr, self.labels))}, and never {unknown!r}."
            )
        return np.array(found, dtype=int)[codes]

    def take(self, rows: Array) -> "Treatment":
        return replace(
            self, codes=self.codes[rows], doses=None if self.doses is None else self.doses[rows]
        ).checked()

    def checked(self) -> "Treatment":
        if self.doses is not None and (len(self.doses) < 3 or np.ptp(self.doses) == 0):
            raise DataError(f"{self.subject} does not vary over three or more rows, so it has no slope.")
        for label, rows in zip(self.labels, self.arms, strict=True):
            if len(rows) < 2:
                found = "a single row" if len(rows) else "no row"
                raise DataError(
                    f"{self.subject} is {label!r} in {found}. Each arm needs at least two rows."
                    + self.count_hint
                )
        return self

    def _find(self, value: Hashable) -> int | None:
        wanted = key_of(self._whole(value))
        for arm, label in enumerate(self.labels):
            if key_of(label) == wanted or (isinstance(label, str) and label == str(value)):
                return arm
        return None


def read_treatment(
    vector: pd.Series | Array, subject: str, treatment_value: Hashable, control_value: Hashable, kind: str
) -> Treatment:
    """Read a treatment that has no gaps."""
    if kind is UNTREATED:
        return Treatment(subject, np.zeros(len(vector), dtype=np.int8), (0,))
    if kind not in KINDS:
        raise ValueError(unknown_name("treatment_type", kind, KINDS))
    found = None if kind == "continuous" else _arms_of(vector, kind == "discrete")
    if found is None:
        doses = numbers_of(vector, subject)
        codes = np.zeros(len(doses), dtype=np.int8)
        return (
            Treatment(subject, codes, (None,), doses=doses)
            .comparing(treatment_value, control_value)
            .checked()
        )
    codes, labels = found
    if len(labels) < 2:
        state = f"is {labels[0]!r} in every row" if labels else "has no rows"
        raise DataError(f"{subject} {state}, so one arm is empty. An effect needs treated and control rows.")
    if (
        len(labels) > MAX_INFERRED_ARMS
        and kind == "auto"
        and not isinstance(vector.dtype, pd.CategoricalDtype)
    ):
        refuse_text_that_is_no_category(subject, labels)
    if len(labels) > len(codes) / 2:
        raise DataError(
            f"{subject} has {len(labels):,} values in {len(codes):,} rows. Each arm needs at least two rows."
            + Treatment(subject, codes, tuple(labels)).count_hint
        )
    return Treatment(subject, codes, tuple(labels)).comparing(treatment_value, control_value).checked()


def combined(table: pd.DataFrame) -> pd.Series:
    """Several treatments as one, whose arms are the tuples that occur. A row that lacks any of them has
    none."""
    columns = columns_of(table, "treatment")
    coded = [group_labels(column) for column in columns.values()]
    for name, (_, labels) in zip(columns, coded, strict=True):
        if len(labels) > MAX_INFERRED_ARMS:
            raise DataError(
                f"The treatment {name!r} has {len(labels):,} values. Each of several treatments may "
                f"have {MAX_INFERRED_ARMS}: cut it into a few levels."
            )
    cells, codes = np.unique(np.column_stack([each for each, _ in coded]), axis=0, return_inverse=True)
    arms = pd.Series(
        [
            None if cell.min() < 0 else tuple(labels[at] for at, (_, labels) in zip(cell, coded, strict=True))
            for cell in cells
        ],
        dtype=object,
    )
    return pd.Series(arms.to_numpy()[codes.ravel()], table.index, name=" and ".join(map(str, columns)))


def missing_treatment(vector: pd.Series | Array) -> Array:
    if vector.dtype.kind in "biuf":
        return np.asarray(pd.isna(vector))
    return group_labels(vector)[0] < 0


def _arms_of(vector: pd.Series | Array, discrete: bool) -> tuple[Array, list[Hashable]] | None:
    """The arms, or None for numbers with too many values to be arms."""
    if isinstance(vector.dtype, np.dtype) and vector.dtype.kind in "biuf" and len(vector):
        values = np.asarray(vector)
        low, high = values.min(), values.max()
        is_high = values == high
        if np.count_nonzero(is_high) + np.count_nonzero(values == low) == len(values):
            return is_high.view(np.int8), [low.item(), high.item()]
    numeric = pd.api.types.infer_dtype(vector) in ("integer", "floating", "mixed-integer-float", "decimal")
    if numeric and not discrete and len(pd.unique(vector)) > MAX_INFERRED_ARMS:
        return None
    return group_labels(vector)
