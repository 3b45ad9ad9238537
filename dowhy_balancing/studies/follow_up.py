"""Each arm's distribution of event times, under weights for the treatment and for censoring."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._types import Array
from ..data.events import FollowUp
from ..errors import DataError
from ..estimation.estimate import spare_model
from ..estimation.options import Options
from ..estimation.outcome import OutcomeModel
from ..solver.concentration import effective_size
from ..weighting.censoring import Redistribution, from_each
from ..weighting.kinds import Weights
from ..weighting.missing import answered
from ..weighting.weighting import Weighting

#: σ² for the risk scores, which decide the bias from censoring; and for the covariates that back them up.
_SCORE_PENALTY, _MEAN_PENALTY = 0.15, 3.0
#: Censoring is balanced on the scores of so many causes, and on so many covariates.
_MOST_CAUSES, _MOST_MEANS = 3, 10
#: Features are cut off at so many SDs, so that no one row decides a stage.
_FARTHEST = 4.0
#: Covariates are ranked on at most so many rows.
_RANKING_ROWS = 20_000


@dataclass(frozen=True)
class ArmTimes:
    """One arm's rows in order of time. Those that outlast its follow-up have code 0, but are not censored."""

    rows: Array
    time: Array
    codes: Array
    weights: Array
    redistribution: Redistribution

    @property
    def mass(self) -> Array:
        return self.redistribution.mass

    def ended(self, code: int | None) -> Array:
        """Which rows had an event of this cause, or of any."""
        return self.codes > 0 if code is None else self.codes == code

    def incidence(self, times: Array, code: int | None) -> Array:
        return np.r_[0.0, np.cumsum(self.mass * self.ended(code))][
            np.searchsorted(self.time, times, "right")
        ].clip(max=1.0)

    def sum_at_risk(self, values: Array, times: Array) -> Array:
        return np.r_[from_each(values), 0.0][np.searchsorted(self.time, times)]

    def share_informative(self, time: float) -> float:
        """Peto's effective size at `time`, as a share of the arm's: those at risk, over the survival."""
        first = min(int(np.searchsorted(self.time, time)), int(np.flatnonzero(self.weights)[-1]))
        at_risk = effective_size(self.weights[first:] / self.weights[first:].max())
        return min(at_risk / max(self.mass[first:].sum(), 1e-300) / effective_size(self.weights), 1.0)


class Cohort:
    """Fits each arm's censoring when it is first needed."""

    def __init__(self, weighting: Weighting, follow_up: FollowUp, rebalances: bool, options: Options) -> None:
        if not weighting.by_arm or weighting.statistic != "mean":
            raise ValueError(
                "A survival analysis needs arms, and their mean outcomes, unlike the "
                f"{weighting.estimand.name} here."
            )
        if any(arm.values.min() < 0 for arm in weighting.used):
            raise ValueError(
                'A survival curve needs weights that are not negative. Use method="auto" or "entropy".'
            )
        self.weighting, self.time = answered(weighting, follow_up.time, follow_up.subject)
        self.follow_up, self.options = follow_up, options
        self.codes = np.nan_to_num(follow_up.codes).astype(int)
        self.rebalances = rebalances and len(weighting.basis.reference.distinct()) > 0
        self._arms: dict[int | None, ArmTimes] = {}
        self._scores: dict[int, OutcomeModel] = {}

    def end(self, arm: Weights) -> float:
        """The last time at which the arm has a row with any weight."""
        return float(self.time[arm.rows[arm.values > 0]].max())

    def check_horizon(self, horizon: float) -> None:
        for arm in self.weighting.used:
            if horizon > (end := self.end(arm)):
                raise DataError(
                    f"The {self.weighting.sample.describe(arm.arm)} rows are followed only until "
                    f"{end:g}, so the data say "
                    f"nothing of {horizon:g}. Choose an earlier time, in the same units."
                )

    def arms_until(self, horizon: float) -> list[Weights]:
        """Those of the estimate, and any others that are whole and followed for so long."""
        self.check_horizon(horizon)
        gaps = np.isnan(self.follow_up.time)
        return [
            arm
            for arm in self.weighting.arms
            if not gaps[arm.rows].any() and arm.values.min() >= 0 and self.end(arm) >= horizon
        ]

    def score(self, code: int) -> OutcomeModel:
        """A cross-fitted risk score for one cause, or for censoring: a model of the martingale residuals."""
        if code not in self._scores:
            residuals = np.zeros(len(self.time))
            for rows in map(self.weighting.sample.respondents, range(len(self.weighting.sample.arms))):
                _, places, counts = np.unique(self.time[rows], return_inverse=True, return_counts=True)
                ended = self.codes[rows] == code
                residuals[rows] = ended - np.cumsum(np.bincount(places, ended) / from_each(counts))[places]
            self._scores[code] = spare_model(
                self.weighting.basis.reference, self.weighting.sample, residuals, self.options
            )
        return self._scores[code]

    @cached_property
    def main_causes(self) -> list[int]:
        counts = np.bincount(self.codes)[1:]
        return (
            1 + np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CAUSES)]
        ).tolist()

    def of(self, arm: Weights) -> ArmTimes:
        if arm.arm not in self._arms:
            end, time, codes = self.end(arm), self.time[arm.rows], self.codes[arm.rows]
            codes = np.where(time > end, 0, codes)
            order = np.lexsort((codes == 0, time))
            rows, time, codes, weights = (
                arm.rows[order],
                time[order].clip(max=end),
                codes[order],
                arm.values[order],
            )
            censored = (codes == 0) & (time < end)
            is_tilted = self.rebalances and censored.any() and self.main_causes
            features, penalties = (
                self._features(arm, rows) if is_tilted else (np.ones((len(rows), 1)), np.zeros(1))
            )
            self._arms[arm.arm] = ArmTimes(
                rows, time, codes, weights, Redistribution(time, censored, weights, features, penalties)
            )
        return self._arms[arm.arm]

    def _features(self, arm: Weights, rows: Array) -> tuple[Array, Array]:
        """Censoring leaves no bias if it is balanced on the risk of the event, or else on its own risk."""
        reference, covariates = self.weighting.basis.reference, self.weighting.sample.covariates
        scores = _standardised(
            np.column_stack(
                [self.score(code).predict(arm.arm, covariates, rows) for code in (0, *self.main_causes)]
            )
        )
        columns = reference.distinct()
        if len(columns) > _MOST_MEANS:
            step = len(rows) // _RANKING_ROWS + 1
            ties = np.abs(
                scores[::step].T @ reference.standardiser(columns).read(covariates, rows[::step])
            ).sum(axis=0)
            columns = np.sort(columns[np.argsort(-ties)[:_MOST_MEANS]])
        curves = _standardised(np.c_[scores**2, scores[:, 0] * scores[:, 1]])
        features = np.c_[np.ones(len(rows)), scores, curves, _standardised(covariates.read(rows, columns))]
        counts = [1, scores.shape[1], curves.shape[1] + len(columns)]
        return np.ascontiguousarray(features), np.repeat([0.0, _SCORE_PENALTY, _MEAN_PENALTY], counts)


def _standardised(table: Array) -> Array:
    spread = table.std(axis=0)
    spread[spread <= 1e-9 * np.abs(table).max(axis=0)] = np.inf
    return ((table - table.mean(axis=0)) / spread).clip(-_FARTHEST, _FARTHEST)
