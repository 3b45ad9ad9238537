"""Times to an event: how long each row was followed, and how that ended."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..errors import DataError, listing
from .labels import group_labels, level_key
from .leakage import refuse_among_covariates
from .sample import Sample
from .vectors import describe

MAX_CAUSES = 20
#: Labels that mean censored whatever the others are, and those that do so beside just one other.
_CENSORED, _EVENT_FREE = {0, "censored", "censor"}, {"alive", "no event", "none"}
#: Under such a name, 1 may well mean censored.
_REVERSED = re.compile(
    r"(?i)(.*[_. ])?(is)?(censor(ed|ing)?|cnsr|alive|living|surviv(ed|or)|event[_. ]?free)([_. ].*)?"
)


@dataclass(frozen=True)
class FollowUp:
    time: Array
    #: Zero for a censored row, and k for the k-th of `causes`. Both are NaN for a gap.
    codes: Array
    causes: tuple[Hashable, ...]
    subject: str
    #: Whether the times came as timedeltas, and so have a unit.
    in_days: bool

    def take(self, rows: Array) -> "FollowUp":
        return replace(self, time=self.time[rows], codes=self.codes[rows])

    def code_of(self, cause: Hashable) -> int:
        """Where there is one kind of event, it is cause 1 whatever its label."""
        keys = [level_key(each) for each in self.causes]
        if level_key(cause) in keys:
            return keys.index(level_key(cause)) + 1
        if len(keys) == 1 and cause == 1:
            return 1
        raise DataError(
            f"The causes of events are {listing(map(repr, self.causes))}, and not {cause!r}. Name one "
            "with cause=."
        )


def read_follow_up(sample: Sample, time: Any, event: Any, censored: Any) -> FollowUp:
    subject, vector = describe("time", time), sample.own_rows(event, "event")
    given = pd.Series(sample.own_rows(time, "time"))
    if pd.api.types.infer_dtype(given) in ("date", "datetime", "datetime64", "period"):
        raise DataError(f"{subject} holds dates. Subtract each row's date of entry, to give the time since.")
    times = sample.measured(time, "time")
    if negative := np.count_nonzero(times < 0):
        raise DataError(
            f"{subject} is negative in {negative:,} rows. Correct those values, or drop their rows."
        )
    found, labels = group_labels(vector)
    ends = _censored(labels, censored, vector)
    causes = [label for label in labels if level_key(label) not in ends]
    if not causes:
        raise DataError(
            f"{describe('event', vector)} is censored in every row, so there is nothing to estimate."
        )
    codes = np.array([*(causes.index(each) + 1 if each in causes else 0 for each in labels), np.nan])[found]
    refuse_among_covariates("time", given, times, sample.covariates)
    refuse_among_covariates("event", vector, codes, sample.covariates)
    gaps = 0.0 * (times + codes)
    return FollowUp(
        times + gaps,
        codes + gaps,
        tuple(causes),
        f"{subject} or t{describe('event', vector)[1:]}",
        pd.api.types.infer_dtype(given).startswith("timedelta"),
    )


def _censored(labels: list[Hashable], censored: Any, vector: Any) -> set[Hashable]:
    keys, subject = [level_key(each) for each in labels], describe("event", vector)
    values = listing(map(repr, labels))
    if len(keys) > MAX_CAUSES or any(isinstance(key, float) and key % 1 for key in keys):
        raise DataError(
            f"{subject} has the values {values}, which are not the codes of causes. The time comes "
            "first, and then the event."
        )
    if censored is not None:
        ends = {level_key(each) for each in (censored if pd.api.types.is_list_like(censored) else [censored])}
        if any(isinstance(each, str) for each in ends - set(keys)) or (
            ends and len(keys) > 1 and not ends & {0, *keys}
        ):
            raise DataError(f"{subject} has the values {values}, and never {censored!r}.")
        return ends
    is_clear = not _REVERSED.fullmatch(str(getattr(vector, "name", ""))) and not any(
        isinstance(key, Real) and float(key) < 0 for key in keys
    )
    ends = set(keys) & (_CENSORED | _EVENT_FREE)
    is_clear &= not (ends & _EVENT_FREE and len(keys) > 2)
    if (
        len(ends) == 1 and (is_clear or ends & {"censored", "censor"} or (0 not in ends and len(keys) == 2))
    ) or (is_clear and keys == [1]):
        return ends
    guess = " In R's coding, 1 is censored and 2 is the event: pass censored=1." * (set(keys) == {1, 2})
    raise DataError(
        f"{subject} has the values {values}. Say which mean censored with censored=, or pass "
        f"censored=[] if none does.{guess}"
    )
