"""What is known of a population: shares, totals, means and SDs, or the frame that has them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..errors import DataError, listing
from .columns import MAX_LEVELS, Categorical, learn
from .frames import as_pandas
from .labels import group_labels, level_key
from .vectors import columns_of, numbers_of, refuse_gaps

#: The most that rounding a share to two digits moves it.
_ROUNDING = 0.005


@dataclass(frozen=True)
class Shares:
    """Of a category's levels. Any that are not named have the rest between them."""

    name: Hashable
    shares: dict[Hashable, float]

    @property
    def targets(self) -> dict[str, float]:
        rest = 1 - sum(self.shares.values())
        return {
            **{f"{self.name}_{level}": share for level, share in self.shares.items()},
            f"{self.name} (other levels)": rest * (rest > 1e-9),
        }

    def columns(self, column: pd.Series) -> list[Array]:
        codes, labels = group_labels(column)
        known = {level_key(level): at for at, level in enumerate(self.shares)}
        places = np.array(
            [*(known.get(level_key(label), len(known)) for label in labels), known.get("missing", -1)]
        )[codes]
        return [np.where(places < 0, np.nan, places == at) for at in range(len(known) + 1)]


@dataclass(frozen=True)
class Mean:
    name: Hashable
    mean: float
    sd: float | None = None

    @property
    def targets(self) -> dict[str, float]:
        return {str(self.name): self.mean} | (
            {} if self.sd is None else {f"{self.name} (variance)": self.sd**2}
        )

    def columns(self, column: pd.Series) -> list[Array]:
        values = numbers_of(column, f"The column {self.name!r}, whose margin is a mean,")
        return [values] if self.sd is None else [values, (values - self.mean) ** 2]


@dataclass(frozen=True)
class Margins:
    margins: list[Shares | Mean]
    size: float | None

    @property
    def targets(self) -> pd.Series:
        return pd.concat([pd.Series(each.targets, dtype=float) for each in self.margins])

    @property
    def sources(self) -> list[Hashable]:
        return [each.name for each in self.margins for _ in each.targets]

    def features(self, X: pd.DataFrame) -> pd.DataFrame:
        """The columns whose means are to be `targets`."""
        columns = [column for each in self.margins for column in each.columns(X[each.name])]
        return pd.DataFrame(np.column_stack(columns), X.index).add_prefix("margin ")


def read_margins(given: Any, names: list[Hashable], size: float | None) -> Margins:
    """`names` are the sample's columns."""
    if size is not None and not _number("population_size", size) > 0:
        raise ValueError(f"population_size must be above zero, not {size!r}.")
    if isinstance(frame := as_pandas(given), pd.DataFrame):
        if absent := [repr(name) for name in names if name not in frame.columns]:
            raise DataError(
                f"The population lacks the columns {listing(absent)} of X. Pass only the columns to "
                "calibrate on."
            )
        given, size = (
            {name: _summarised(name, columns_of(frame, "column")[name]) for name in names},
            size or len(frame),
        )
    if not isinstance(given, Mapping | pd.Series) or not len(given):
        raise ValueError(
            "margins must be a frame of the population, or a mapping from columns to their shares, "
            "totals or means."
        )
    if absent := [repr(name) for name, _ in given.items() if name not in names]:
        raise DataError(
            f"There are margins for {listing(absent)}, but X has only {listing(map(repr, names))}."
        )
    entries = {name: _entry(name, value) for name, value in given.items()}
    levels = {
        name: each
        for name, each in entries.items()
        if not (set(each) <= {"mean", "sd"} or set(each) == {"total"})
    }
    sizes = {
        name: total
        for name, each in levels.items()
        if not _are_shares(name, each, total := sum(each.values()))
    }
    size = size or next(iter(sizes.values()), None)
    for name, total in sizes.items():
        if size and abs(total / size - 1) > _ROUNDING:
            raise DataError(
                f"The totals of {name!r} add up to {total:,.6g}, but the population has {size:,.6g}. "
                "Give every level's total, or give shares."
            )
    return Margins(
        [
            _shares(name, each) if name in levels else _mean(name, each, size)
            for name, each in entries.items()
        ],
        size,
    )


def _entry(name: Hashable, value: Any) -> dict[Hashable, float]:
    if isinstance(value, tuple | list):
        raise DataError(
            f"The margin of {name!r} is {value!r}. Name its parts, as {{'mean': 61, 'sd': 9}} or "
            f"{{'north': 0.4, 'south': 0.6}}."
        )
    pairs = list(value.items()) if isinstance(value, Mapping | pd.Series) else [("mean", value)]
    if len({level_key(key) for key, _ in pairs}) < len(pairs) or not 0 < len(pairs) <= MAX_LEVELS:
        raise DataError(
            f"The margin of {name!r} must name each level once, and have 1 to {MAX_LEVELS:,} of them."
        )
    return {key: _number(f"The margin of {name!r}", each) for key, each in pairs}


def _number(subject: str, value: Any) -> float:
    if not (isinstance(value, Real) and np.isfinite(float(value))):
        raise DataError(f"{subject} must be a number, not {value!r}.")
    return float(value)


def _are_shares(name: Hashable, entry: dict[Hashable, float], total: float) -> bool:
    """Shares or percentages, and not totals."""
    slack = 1 + _ROUNDING * len(entry)
    if min(entry.values()) < 0 or total == 0 or (total > slack and max(entry.values()) <= 1):
        raise DataError(
            f"The shares of {name!r} add up to {total:.4g}. Give each between 0 and 1, so that they "
            "add up to one."
        )
    return total <= slack or 1 / slack <= total / 100 <= slack


def _shares(name: Hashable, entry: dict[Hashable, float]) -> Shares:
    total = sum(entry.values())
    whole = total if total >= 1 - _ROUNDING * len(entry) - 1e-12 else 1.0
    return Shares(name, {level: value / whole for level, value in entry.items()})


def _mean(name: Hashable, entry: dict[Hashable, float], size: float | None) -> Mean:
    if "total" in entry:
        if size is None:
            raise DataError(
                f"The total of {name!r} needs the population's size. Pass population_size=, or a "
                "category's totals."
            )
        return Mean(name, entry["total"] / size)
    if "mean" not in entry or entry.get("sd", 1.0) <= 0:
        raise DataError(f"The SD of {name!r} must be above zero, and come with its mean.")
    return Mean(name, entry["mean"], entry.get("sd"))


def _summarised(name: Hashable, column: pd.Series) -> Any:
    found = learn(name, column)
    if found and isinstance(found[0], Categorical):
        labels = (*found[0].levels, *(["missing"] * found[0].has_gaps))
        return dict(zip(labels, np.bincount(found[1] % len(labels)) / len(column), strict=True))
    refuse_gaps(
        np.isnan(found[1]) if found else np.ones(1),
        f"The population's column {name!r}",
        "Fill in those values, or give its mean.",
    )
    return found and found[1].mean()
