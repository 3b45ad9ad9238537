"""Rates and ratio metrics: each arm's total outcome over its total exposure."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._types import Array
from ..data import Sample
from ..errors import DataError
from ..estimation.estimate import Estimate
from ..estimation.linearised import Linearised, Statistic
from ..estimation.options import Options
from ..estimation.reach import Reach, mean_reach
from ..estimation.response import Response
from ..partitions import assigned
from ..weighting.kinds import Weights
from ..weighting.missing import answered
from ..weighting.weighting import Weighting


@dataclass(frozen=True)
class Rate(Response):
    y: Array
    exposure: Array
    subject: str

    def take(self, rows: Array) -> "Rate":
        return replace(self, y=self.y[rows], exposure=self.exposure[rows])

    def estimate(self, weighting: Weighting, options: Options) -> Estimate:
        if (
            not weighting.by_arm
            or weighting.statistic != "mean"
            or (len(weighting.used) > 1 and not weighting.compares)
        ):
            raise ValueError(
                f"A rate needs arms, and their mean outcomes, unlike the {weighting.estimand.name} "
                "here. See `regression`."
            )
        if options.scale not in ("difference", "rate_ratio"):
            raise ValueError(
                f'With an exposure, scale is "difference" or "rate_ratio", not {options.scale!r}.'
            )
        gaps = 0.0 * (self.y + self.exposure)
        y, (weighting, exposure) = (
            answered(weighting, self.y + gaps, self.subject)[1],
            answered(weighting, self.exposure + gaps, self.subject),
        )
        if options.scale == "rate_ratio" and y.min() < 0:
            raise DataError("A rate ratio needs an outcome that is never negative. Use the difference.")
        pseudo, means = 0.0 * y, {}
        for arm in weighting.arms:
            own, time = y[arm.rows], exposure[arm.rows]
            means[arm.arm] = mean = float(arm.values @ time)
            if not mean > 0:
                raise DataError(
                    f"The {weighting.sample.describe(arm.arm)} rows have no exposure, and so no rate."
                )
            rate = arm.values @ own / mean
            pseudo = assigned(pseudo, (arm.rows, rate + (own - rate * time) / mean))
        is_count = y.min() >= 0 and not np.count_nonzero(y % 1)
        statistic = Statistic(
            "Rate",
            (0.0 if y.min() >= 0 else -np.inf, np.inf),
            events={
                arm.arm: int(y[arm.rows].sum())
                for arm in weighting.arms
                if is_count or not np.count_nonzero(y[arm.rows])
            },
            reach=partial(_reach, weighting.sample, y, pseudo, means, options.codes),
        )
        return Linearised.of(weighting, pseudo, options, statistic=statistic)


def _reach(
    sample: Sample,
    y: Array,
    pseudo: Array,
    means: dict[int | None, float],
    clusters: Array | None,
    arm: Weights,
    rate: float,
    variance: float,
) -> Reach:
    """That of the mean outcome, in units of the mean exposure."""
    mean = means[arm.arm]
    found = mean_reach(
        arm, y[sample.respondents()], y[arm.rows], rate * mean, variance * mean**2, pseudo[arm.rows], clusters
    )
    return Reach(found.distances / mean, found.unseen / mean**2)


def check_exposure(exposure: Array, y: Array, subject: str) -> None:
    if negative := np.count_nonzero(exposure < 0):
        raise DataError(
            f"{subject} is negative in {negative:,} rows. Correct those values, or drop their rows."
        )
    if idle := np.count_nonzero((exposure == 0) & (np.abs(y) > 0)):
        raise DataError(
            f"{subject} is zero in {idle:,} rows whose outcome is not. Give those rows their "
            "exposure, or drop them."
        )
