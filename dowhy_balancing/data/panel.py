"""A long panel with staggered adoption, as a matrix of units by periods."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..errors import DataError, listing
from .columns import as_numbers
from .frames import as_pandas
from .inputs import read_sample
from .labels import group_labels
from .sample import TreatedSample
from .treatment import UNTREATED
from .vectors import aligned, column_or_values, columns_of, numbers_of, refuse_gaps

MAX_PERIODS = 200
#: A cohort within this share of a period's length of its time is that period.
_ROUNDING = 0.02


@dataclass(frozen=True)
class Panel:
    #: Each unit, with its covariates in the first period.
    sample: TreatedSample
    outcomes: Array
    #: Each unit's first treated period, which is the number of periods if it has none.
    starts: Array
    periods: pd.Index
    #: The user's frame, and its row for each unit in each period.
    data: pd.DataFrame
    positions: Array
    units: pd.Index

    def by_unit(self, given: Any, role: str) -> Any:
        return None if given is None else _constant(self.data, given, role, self.positions, self.units)

    def elapsed(self, start: int, period: int) -> Any:
        """In the units of time if those are numbers, and otherwise in periods."""
        return (
            round((self.periods[period] - self.periods[start]).item(), 9)
            if self.periods.dtype.kind in "iuf"
            else period - start
        )


def read_panel(
    data: Any,
    outcome: Hashable,
    unit: Hashable,
    time: Hashable,
    cohort: Hashable,
    covariates: Sequence[Hashable],
    sample_weight: Any,
) -> Panel:
    if not isinstance(data := as_pandas(data), pd.DataFrame):
        raise DataError("data must be a frame, with a row for each unit in each period.")
    columns, data = columns_of(data, "column"), data.copy()
    for role, name in [
        ("outcome", outcome),
        ("unit", unit),
        ("time", time),
        ("cohort", cohort),
        *(("covariate", each) for each in covariates),
    ]:
        column_or_values(data, name if np.isscalar(name) else "…", role)
    if shared := [repr(name) for name in (unit, time, cohort) if name in covariates]:
        raise DataError(f"{listing(shared)} cannot be a covariate as well. Remove it from them.")
    (codes, labels), times = group_labels(data[unit]), _moments(columns[time], f"The time {time!r}")
    refuse_gaps(codes < 0, f"The unit {unit!r}", "Drop those rows.")
    refuse_gaps(np.isnan(times), f"The time {time!r}", "Drop those rows.")
    (moments, first, places), units = (
        np.unique(times, return_index=True, return_inverse=True),
        pd.Index(labels, tupleize_cols=False),
    )
    if not 2 <= len(moments) <= MAX_PERIODS:
        raise DataError(
            f"The time {time!r} has {len(moments):,} values, and needs 2 to {MAX_PERIODS}. Round it "
            "to the periods of the panel."
        )
    periods = pd.Index(
        np.asarray(data[time].iloc[first])
        if isinstance(data[time].dtype, pd.CategoricalDtype)
        else data[time].iloc[first].tolist()
    )
    y, cells, shape = (
        numbers_of(data[outcome], f"The outcome {outcome!r}"),
        codes * len(moments) + places,
        (len(units), len(moments)),
    )
    faults = {
        "more than one row for a period: keep one, or average them": np.bincount(
            cells, minlength=np.prod(shape)
        )
        > 1,
        "no outcome in some period. Drop such units, or the periods that many lack": np.bincount(
            cells, ~np.isnan(y), np.prod(shape)
        )
        == 0,
    }
    for fault, found in faults.items():
        if len(named := np.argwhere(found.reshape(shape))):
            which = listing((f"{labels[at]!r} in {periods[period]}" for at, period in named[:4]), 4)
            raise DataError(f"{len(np.unique(named[:, 0])):,} units, such as {which}, have {fault}.")
    positions = np.argsort(cells).reshape(shape)
    adoption = _constant(
        data, _adoption(data[cohort], columns[time], moments), "cohort", positions, units
    ).to_numpy()
    slack = _ROUNDING * np.diff(moments).min()
    starts = np.searchsorted(moments, adoption - slack)
    if len(between := units[(starts > 0) & (np.r_[moments, -np.inf][starts] > adoption + slack)]):
        raise DataError(
            f"The cohort {cohort!r} lies between two periods for {len(between):,} units, such as "
            f"{listing(map(repr, between[:4].tolist()))}. "
            "Give each unit's first treated period, with the type and the time zone of the time."
        )
    if len(always := units[starts == 0]):
        raise DataError(
            f"{len(always):,} units, such as {listing(map(repr, always[:4].tolist()))}, are treated "
            "from the first period, and so have no baseline. "
            f"Drop them. The cohort {cohort!r} must be the first treated period, or 0, NaN or inf for never."
        )
    weights = (
        None if sample_weight is None else _constant(data, sample_weight, "sampling weight", positions, units)
    )
    table = data[list(covariates)].iloc[positions[:, 0]].set_axis(units)
    sample = read_sample(table, np.zeros(len(units)), weights, treatment_type=UNTREATED)
    kept = slice(None) if sample.kept is None else sample.kept
    return Panel(sample, y[positions][kept], starts[kept], periods, data, positions, units)


def _moments(column: pd.Series, subject: str) -> Array:
    numbers = as_numbers(
        pd.Series(np.asarray(column)) if isinstance(column.dtype, pd.CategoricalDtype) else column, subject
    )
    if numbers is None:
        raise DataError(f"{subject} holds text. Convert it to numbers, or to dates with pandas.to_datetime.")
    return numbers


def _is_dated(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(np.asarray(column.dropna().iloc[:100], dtype=object)) in (
        "date",
        "datetime",
        "datetime64",
        "period",
    )


def _adoption(column: pd.Series, time: pd.Series, moments: Array) -> pd.Series:
    """On the scale of `moments`, and infinite for never."""
    subject, plain = (
        f"The cohort {column.name!r}",
        column.astype(object) if isinstance(column.dtype, pd.CategoricalDtype) else column,
    )
    may_hold_numbers = plain.dtype == object or pd.api.types.is_numeric_dtype(plain.dtype)
    zeros, infinite = (
        plain.isin([each]) if may_hold_numbers else plain.isna() & False for each in (0, np.inf)
    )
    never = plain.isna() | infinite
    if zeros.any() and not _is_dated(time) and moments[0] < 0 <= moments[-1]:
        if not never.any():
            raise DataError(
                f"{subject} is 0 in some rows, which is also a time in the panel. Code the never "
                "treated as NaN or inf."
            )
    elif not (never.any() and moments[0] == 0):
        never |= zeros
    if never.all():
        raise DataError(f"{subject} has no treated unit.")
    if _is_dated(plain[~never]) != _is_dated(time):
        raise DataError(f"{subject} and the time {time.name!r} must both be numbers, or both be dates.")
    adoption = np.full(len(column), np.inf)
    adoption[~never.to_numpy()] = _moments(plain[~never].infer_objects(), subject)
    return pd.Series(adoption, column.index, name=column.name)


def _constant(data: pd.DataFrame, given: Any, role: str, positions: Array, units: pd.Index) -> pd.Series:
    """One value for each unit, from a column that has one for each row."""
    column = pd.Series(aligned(column_or_values(data, given, role), role, len(data), data.index))
    if len(varying := units[np.ptp(pd.factorize(column)[0][positions], axis=1) > 0]):
        raise DataError(
            f"The {role} changes within {len(varying):,} units, such as "
            f"{listing(map(repr, varying[:4].tolist()))}. Give each unit one {role}, in all its rows."
        )
    return column.iloc[positions[:, 0]].set_axis(units)
