"""Weights for censoring: over time, the rows still followed take on the weight of those that are censored.

Time is cut into stages. In each, a row that stays has its weight multiplied by 1 + odds × exp(θ·φ), where
`odds` are the Kaplan–Meier odds of being censored before the row's exit. θ makes the weight that is added
match the censored rows on the features φ. With no features this is Efron's (1967) redistribution to the
right, which is Kaplan and Meier's estimate.
"""

from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..partitions import largest
from ..solver import Capped, DenseDesign, Entropy, Penalty, Problem, solve
from ..solver.concentration import effective_size
from ..solver.loss import gram
from .stages import carried_back

#: A stage spans this much of the cumulative hazard of censoring. Beyond so many stages, the last takes the
#: rest.
_STEP, _MOST_STAGES = 0.075, 60
#: Leverage is computed for so many of the heaviest rows, and counts up to so much.
_HEAVIEST, _MAX_LEVERAGE = 1000, 0.5
#: The least limit on a weight's relative growth; and on a tilt, which leaves room to move all the censored
#: weight.
_LEAST_LIMIT, _LEAST_CAP = 5.0, 1.1
_JITTER = 1e-14


@dataclass(frozen=True)
class _Stage:
    """The rows from `start` on are at risk, and those before `stop` end here. Arrays are on the rows at
    risk."""

    start: int
    stop: int
    #: Each row's weight on entering, and the factor on that when it ends or moves on, which is zero if it is
    #: censored.
    weights: Array
    factors: Array
    #: exp(θ·φ) over the chance of still being followed.
    exposure: Array
    #: Each row's weight in the regression that the stage implies, and the inverse Hessian.
    curvature: Array
    inverse: Array
    leverage: Array

    def carried_back(self, scores: Array, features: Array, censored: Array, held_out: bool) -> Array:
        """The derivative of Σ weights × factors × scores in each of `weights`."""
        fitted = features @ (self.inverse @ ((self.curvature * scores) @ features))
        if held_out:
            fitted = scores - (scores - fitted) / (1 - self.leverage)
        # The odds are estimated too: a censored row raises those of every row after it.
        at_risk, rows = from_each(self.weights), np.flatnonzero(censored)
        later = from_each(self.weights * self.exposure * (scores - fitted))[rows + 1]
        own, earlier = np.zeros((2, len(scores)))
        own[rows], earlier[rows + 1] = (
            later / at_risk[rows],
            later / at_risk[rows] - later / at_risk[rows + 1],
        )
        return carried_back(scores, fitted, self.factors) + own + np.cumsum(earlier)


def from_each(values: Array) -> Array:
    """The sum of each value and those after it."""
    return np.cumsum(values[::-1])[::-1]


class Redistribution:
    """For one arm's rows in order of time, with events before censoring at a tie. The last has weight, and is
    not censored.

    `features` start with a constant, and `penalties` are their σ².
    """

    def __init__(
        self, time: Array, censored: Array, weights: Array, features: Array, penalties: Array
    ) -> None:
        self.censored, self.features = censored, features
        #: Each row's weight when it ends.
        self.mass, self._first = weights.copy(), weights
        #: No row's weight grows by more than this, relative to the others', unless it has to.
        self._most_growth = max(np.sqrt(effective_size(weights)), _LEAST_LIMIT)
        self.stages: list[_Stage] = []
        rows = np.flatnonzero(censored & (weights > 0))
        hazard = np.cumsum(weights[rows] / from_each(weights)[rows])
        steps = np.minimum(hazard // _STEP, (_MOST_STAGES - 1) * (len(penalties) > 1))
        cuts = np.unique(time[rows[:-1][np.diff(steps) > 0]])
        stops, start, theta = np.searchsorted(time, cuts[cuts < time[rows].max(initial=0)], "right"), 0, None
        for stop in [*stops, len(time)] if len(rows) else ():
            theta, start = self._add_stage(start, stop, penalties, theta), stop

    def _leaving(self, start: int, stop: int) -> Array:
        return self.censored[start:] & (np.arange(start, len(self.mass)) < stop)

    def _add_stage(self, start: int, stop: int, penalties: Array, theta: Array | None) -> Array | None:
        weights, features, leaving = (
            self.mass[start:].copy(),
            self.features[start:],
            self._leaving(start, stop),
        )
        at_risk = from_each(weights)
        steps = np.where(leaving[:-1], at_risk[:-1] / np.where(leaving[:-1], at_risk[1:], 1.0), 1.0)
        odds = np.r_[1.0, np.cumprod(steps)] - 1
        gone, base = weights * leaving, weights * odds * ~leaving
        moved, tilt = gone.sum(), np.ones(len(weights))
        ridge = penalties * (gone @ gone + base @ base) / moved**2
        curvature = base
        if len(penalties) > 1:
            limit = self._most_growth * self._first[start:] * (at_risk[0] / self._first[start:].sum())
            cap = np.divide(limit - weights, base, out=np.ones(len(base)), where=base > 1e-200).clip(
                _LEAST_CAP, 1e12
            )
            problem = Problem(
                DenseDesign(features),
                base / moved,
                gone @ features / moved,
                Capped(Entropy(), cap),
                Penalty(0 * ridge, ridge),
            )
            found, theta = solve(problem, theta, 1e-8), None
            if found.solved:
                theta, tilt, curvature = found.theta, found.weights, base * found.curvature
        inverse = np.linalg.inv(gram(features, curvature) + np.diag(moved * (ridge + _JITTER)))
        leverage, rows = (
            np.zeros(len(base)),
            largest(curvature, _HEAVIEST)[: _HEAVIEST * (len(penalties) > 1)],
        )
        leverage[rows] = (
            curvature[rows] * np.einsum("ij,ij->i", features[rows] @ inverse, features[rows])
        ).clip(max=_MAX_LEVERAGE)
        stage = _Stage(
            start,
            stop,
            weights,
            (1 + odds * tilt) * ~leaving,
            tilt * (1 + odds) * ~leaving,
            curvature,
            inverse,
            leverage,
        )
        self.stages.append(stage)
        self.mass[start:] *= stage.factors
        return theta

    def pseudo_values(self, scores: Array, held_out: bool = False) -> Array:
        """The derivative of Σ mass × scores in each row's first weight.

        A stage's regression all but interpolates its heaviest rows. With `held_out`, each residual is from
        the fit without its row, as in the jackknife.
        """
        values = np.where(self.censored, 0.0, scores)
        last = np.flatnonzero(values).max(initial=-1)
        for stage in reversed(self.stages):
            if (start := stage.start) <= last:
                values[start:] = stage.carried_back(
                    values[start:], self.features[start:], self._leaving(start, stage.stop), held_out
                )
        return values
