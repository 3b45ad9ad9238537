"""Reads a description of a population: means and shares as papers publish them, or the values at a point."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..data import TreatedSample
from ..data.columns import is_two_valued
from ..data.labels import level_key
from ..data.vectors import numbers_of
from ..errors import DataError, unknown_name

#: The most that rounding a share to two digits moves it.
_ROUNDING = 0.005


@dataclass(frozen=True)
class Description:
    """One number that a population should have, as its mean or at a point."""

    name: Hashable
    covariate: Hashable
    #: Each row's distance from that number, in SDs of the observed values. NaN where the row has a gap.
    gaps: Array
    two_valued: bool


def named_in(keys: Iterable[Hashable], names: Sequence[Hashable]) -> list[Hashable]:
    """The covariates that `keys` may name, themselves or by a level such as "region_north"."""
    texts = list(map(str, keys))
    return [name for name in names if any(text == str(name) or text.startswith(f"{name}_") for text in texts)]


def descriptions(sample: TreatedSample, values: Mapping[Hashable, Any]) -> Iterator[Description]:
    covariates = sample.covariates
    for name, value in values.items():
        if name in covariates.sources:
            covariate, column = name, covariates.observed(name)
        elif name in covariates.names:
            at = covariates.names.index(name)
            covariate, column = covariates.sources[at], pd.Series(covariates.column(at))
        else:
            known = dict.fromkeys([*covariates.sources, *covariates.names])
            raise DataError(unknown_name("covariate or level", name, known))
        if isinstance(value, Mapping | pd.Series):
            yield from _shares(sample, name, column, dict(value.items()))
        elif isinstance(column.dtype, pd.CategoricalDtype):
            yield from _shares(sample, name, column, {value: 1.0})
        else:
            yield _described(sample, name, covariate, column.to_numpy(), _number(name, value))


def _shares(
    sample: TreatedSample, name: Hashable, column: pd.Series, given: dict[Hashable, Any]
) -> Iterator[Description]:
    """Shares are among the rows that have a value, unless "missing" is one of the levels given."""
    codes, labels = pd.factorize(column, sort=True)
    known = {level_key(label): code for code, label in enumerate(labels)}
    if (codes < 0).any():
        known.setdefault("missing", -1)
    shares: dict[Hashable, float] = {}
    for level, value in given.items():
        if (share := _number(f"{name}_{level}", value)) == 0 and level_key(level) not in known:
            continue
        if level_key(level) not in known:
            raise DataError(unknown_name(f"level of {name!r}:", level, labels))
        shares[level] = share
    named = {known[level_key(level)] for level in shares}
    total, is_whole = sum(shares.values()), named >= set(range(len(labels)))
    # All the levels may come as percentages, and rounded. Some of them must be plain shares.
    adds_up = any(abs(total / whole - 1) <= _ROUNDING * len(shares) + 1e-12 for whole in (1, 100))
    if min(shares.values(), default=-1) < 0 or not (
        adds_up if is_whole else total <= 1 + _ROUNDING * len(shares)
    ):
        raise DataError(
            f"The shares of {name!r} add up to {total:.4g}. Give each level's share between 0 and 1, so that "
            "those of all the levels add up to one."
        )
    for level, share in shares.items():
        indicator = np.where((codes < 0) & (-1 not in named), np.nan, codes == known[level_key(level)])
        yield _described(
            sample, f"{name}_{level}", name, indicator, share / (total if is_whole else max(total, 1))
        )


def _number(name: Hashable, value: Any) -> float:
    number = numbers_of(pd.Series([value]), f"The value for {name!r}")[0] if np.ndim(value) == 0 else np.nan
    if np.isnan(number):
        raise DataError(f"The value for {name!r} must be a number, not {value!r}.")
    return number


def _described(
    sample: TreatedSample, name: Hashable, covariate: Hashable, values: Array, target: float
) -> Description:
    seen = ~np.isnan(values)
    if not seen.any():
        raise DataError(f"Covariate {covariate!r} is missing in every one of these rows.")
    own, weights = values[seen], sample.weights[seen]
    spread = np.sqrt(np.average((own - np.average(own, weights=weights)) ** 2, weights=weights))
    return Description(
        name, covariate, (values - target) / (spread if np.ptp(own) else 1.0), is_two_valued(own)
    )
