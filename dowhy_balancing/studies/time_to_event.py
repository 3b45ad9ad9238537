"""What is estimated from times to an event: a risk, the restricted mean, and the hazard ratio."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from .._types import Array
from ..errors import DataError
from ..estimation.estimate import Estimate
from ..estimation.linearised import Linearised, Statistic
from ..estimation.options import Options
from ..estimation.reach import Reach, effective_units, share_reach
from ..estimation.response import Response
from ..weighting.kinds import Weights
from ..weighting.weighting import Weighting
from .follow_up import ArmTimes, Cohort

#: No log hazard ratio that data can support lies beyond this.
_FARTHEST = 40.0


@dataclass(frozen=True)
class TimeToEvent(Response):
    cohort: Cohort
    horizon: float
    #: The cause, or None for any.
    code: int | None
    #: Which rows of `cohort`, for a subgroup.
    rows: Array | None = None

    def take(self, rows: Array) -> "TimeToEvent":
        return replace(self, rows=rows)

    def estimate(self, weighting: Weighting, options: Options) -> Estimate:
        cohort = self.cohort
        if weighting is not cohort.weighting:
            follow_up = cohort.follow_up if self.rows is None else cohort.follow_up.take(self.rows)
            cohort = Cohort(weighting, follow_up, cohort.rebalances, options)
        weighting, pseudo, statistic = self.linearised(cohort)
        details = {
            "Events": ", ".join(
                f"{statistic.events[arm.arm]:,} {weighting.sample.treatment.after_count(arm.arm or 0)}"
                for arm in weighting.used
            ),
            "Censoring": "may depend on the arm and the covariates"
            if cohort.rebalances
            else "taken to depend on the arm alone",
        }
        return Linearised.of(weighting, pseudo, options, statistic=replace(statistic, details=details))

    def comparing(self, known: Estimate, high: Hashable, low: Hashable) -> Estimate:
        return self.estimate(self.cohort.weighting.comparing(high, low), known.options)

    def unadjusted(self, known: Estimate) -> float:
        plain = Cohort(
            replace(known.weighting, arms=known.weighting.unweighted),
            self.cohort.follow_up,
            False,
            known.plain.options,
        )
        return replace(self, cohort=plain).estimate(plain.weighting, plain.options).value

    @abstractmethod
    def linearised(self, cohort: Cohort) -> tuple[Weighting, Array, Statistic]:
        """The arms that have an estimate, and the pseudo-values of their rows."""

    @property
    def _of_cause(self) -> str:
        causes = self.cohort.follow_up.causes
        return "" if self.code is None or len(causes) == 1 else f" of cause {causes[self.code - 1]!r}"

    def _counted(self, times: ArmTimes) -> Array:
        return times.ended(self.code) & (times.time <= self.horizon)

    def _averaged(
        self, cohort: Cohort, name: str, span: float, is_time: bool
    ) -> tuple[Weighting, Array, Statistic]:
        """For the risk by the horizon or, if `is_time`, the time that is left after what events take away."""
        arms, pseudo = cohort.arms_until(self.horizon), np.zeros(len(cohort.time))
        bias, events, sizes = {}, {}, {}
        for arm in arms:
            times = cohort.of(arm)
            scores = self._counted(times) * (times.time - span if is_time else 1.0)
            values = times.redistribution.pseudo_values(scores, cohort.options.variance != "sandwich")
            pseudo[times.rows], bias[arm.arm] = (
                values + span * is_time,
                float(times.mass @ scores - times.weights @ values),
            )
            events[arm.arm] = int(np.count_nonzero(self._counted(times) & (times.weights > 0)))
            # An arm with no events cannot show how much the rows of a cluster share.
            units = effective_units(arm, None if events[arm.arm] else cohort.options.codes)
            sizes[arm.arm] = max(units * times.share_informative(self.horizon / (1 + is_time)), 1.0)
        statistic = Statistic(
            name,
            (0.0, span),
            bias,
            events,
            partial(_wilson, span, sizes) if self.horizon or any(events.values()) else None,
        )
        return replace(cohort.weighting, arms=arms), pseudo, statistic


def _wilson(
    span: float, sizes: Mapping[int | None, float], arm: Weights, value: float, variance: float
) -> Reach:
    size = sizes[arm.arm]
    return Reach(span * share_reach(value / span, variance / span**2, size), (span / size) ** 2)


class Risk(TimeToEvent):
    """The cumulative incidence (Aalen and Johansen, 1978), which is one less the survival if there is one
    cause."""

    def linearised(self, cohort: Cohort) -> tuple[Weighting, Array, Statistic]:
        return self._averaged(cohort, f"Risk{self._of_cause} by time {self.horizon:g}", 1.0, False)


class RestrictedMean(TimeToEvent):
    """The mean time that is free of events, up to the horizon."""

    def linearised(self, cohort: Cohort) -> tuple[Weighting, Array, Statistic]:
        return self._averaged(
            cohort, f"Restricted mean survival to time {self.horizon:g}", self.horizon, True
        )


class HazardRatio(TimeToEvent):
    """The log hazard ratio of Cox's model with Breslow's ties, from each arm's hazard and its weight at
    risk."""

    def linearised(self, cohort: Cohort) -> tuple[Weighting, Array, Statistic]:
        weighting = cohort.weighting
        if not weighting.compares:
            raise ValueError(
                f"A hazard ratio compares two arms, which the {weighting.estimand.name} does not."
            )
        if np.isfinite(self.horizon):
            cohort.check_horizon(self.horizon)
        arms, last = [cohort.of(arm) for arm in weighting.used], min(map(cohort.end, weighting.used))
        counted = [self._counted(each) & (each.time <= last) & (each.weights > 0) for each in arms]
        for arm, own in zip(weighting.used, counted, strict=True):
            if not own.any():
                raise DataError(
                    f"The {weighting.sample.describe(arm.arm)} rows have no event{self._of_cause} "
                    "while both arms are "
                    "followed, so there is no hazard ratio. Use the difference in risk."
                )
        grid = np.unique(np.concatenate([each.time[own] for each, own in zip(arms, counted, strict=True)]))
        at_risk = np.array([each.sum_at_risk(each.weights, grid) for each in arms])
        survival = np.array([each.sum_at_risk(each.mass, grid) for each in arms])
        places = [np.searchsorted(grid, each.time, "right") for each in arms]
        hazards = (
            np.array(
                [
                    np.bincount(at[own] - 1, each.mass[own], len(grid))
                    for each, own, at in zip(arms, counted, places, strict=True)
                ]
            )
            / survival
        )
        events, odds = at_risk * hazards, np.log(at_risk[0] / at_risk[1])
        total = events.sum(axis=0)
        beta = brentq(
            lambda beta: events[0].sum() - total @ expit(beta + odds), -_FARTHEST, _FARTHEST, xtol=1e-13
        )
        chance = expit(beta + odds)
        spread, pseudo, bias = total * chance * (1 - chance), np.zeros(len(cohort.time)), {}
        # Each row's derivative of Cox's score, through its arm's events, survival and weight at risk.
        for a, (arm, each, slope) in enumerate(zip(weighting.used, arms, (1 - chance, chance), strict=True)):
            scores = (
                _until(-slope * events[a] / survival[a], places[a])
                + counted[a] * np.r_[0.0, slope * at_risk[a] / survival[a]][places[a]]
            )
            direct = _until(slope * hazards[a] - spread / at_risk[a], places[a])
            values = (
                each.redistribution.pseudo_values(scores, cohort.options.variance != "sandwich")
                - each.mass @ scores
                + direct
                - each.weights @ direct
            )
            pseudo[each.rows] = values / spread.sum() + beta * (a == 0)
            bias[arm.arm] = -float(each.weights @ values / spread.sum())
        counts = {arm.arm: int(own.sum()) for arm, own in zip(weighting.used, counted, strict=True)}
        until = f" up to time {self.horizon:g}" * bool(np.isfinite(self.horizon))
        return (
            replace(weighting, arms=weighting.used),
            pseudo,
            Statistic(f"Hazard{self._of_cause}{until}", bias=bias, events=counts, by_arm=False),
        )


def _until(values: Array, places: Array) -> Array:
    """For each row, the sum of `values` over the times at which it is at risk."""
    return np.r_[0.0, np.cumsum(values)][places]
