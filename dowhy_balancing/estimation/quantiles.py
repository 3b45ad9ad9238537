"""The moment of a quantile, and its interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._types import Array
from ..errors import DataError
from ..inference.estimates import QUANTILES, Errors
from ..weighting.kinds import Weights
from ..weighting.weighting import Weighting
from .moments import ArmMeans, Moment, Score
from .outcome import OutcomeModel
from .reach import Reach, effective_units, share_reach

#: A density is measured across this many standard errors on each side of the quantile's level.
_DENSITY_WINDOW = 2.0
#: With fewer rows expected beyond a quantile, the chance that there are none is over 2.5%. Then no outcome
#: in the sample bounds it.
_FEWEST_BEYOND = -np.log(0.025)


@dataclass
class ArmQuantiles(Moment):
    """Each arm's quantile, at which the share of outcomes at or below it is `level`."""

    weighting: Weighting
    y: Array
    level: float
    #: Fits an outcome model to another outcome, or gives None.
    modelled: Callable[[Array], OutcomeModel | None]
    everywhere: bool = False
    _shares: dict[int | None, ArmMeans] = field(default_factory=dict)

    def _below(self, arm: Weights) -> Score:
        """Of being at or below the arm's weighted quantile. A refit keeps the first quantile, and its
        model."""
        if arm.arm not in self._shares:
            below = (self.y <= self._quantile(arm, self.level)).astype(float)
            self._shares[arm.arm] = ArmMeans(self.weighting, below, self.modelled(below), self.everywhere)
        return self._shares[arm.arm].score(arm)

    def _level(self, arm: Weights) -> float:
        """The level to read off the weighted distribution, after any correction by the model."""
        score = self._below(arm)
        return self.level - (
            0.0 if score.explained is None else replace(score, values=-score.explained).total(arm)
        )

    def _quantiles(self, arm: Weights, levels: Any) -> Array:
        """The least outcomes at which the weighted share reaches `levels`. The weights may be negative."""
        y = self.y[arm.rows]
        order = np.argsort(y)
        reached = np.maximum.accumulate(np.cumsum(arm.values[order]))
        return y[order[np.searchsorted(reached, levels - 1e-12).clip(max=len(y) - 1)]]

    def _quantile(self, arm: Weights, level: float) -> float:
        return float(self._quantiles(arm, level))

    def solve(self, arms: Sequence[Weights]) -> Array:
        return np.array([self._quantile(arm, self._level(arm)) for arm in arms])

    def scores(self, theta: Array, arms: Sequence[Weights], at: int) -> dict[int, Score]:
        return {at: self._below(arms[at])}

    def jacobian(self, theta: Array, arms: Sequence[Weights], spread: Array) -> Array:
        """The density, as the rise of the distribution function across its own interval (Woodruff, 1952)."""
        densities = []
        for arm, error in zip(arms, spread, strict=True):
            window = _DENSITY_WINDOW * max(error, 1 / len(arm.rows))
            ends = np.clip(self._level(arm) + np.array([-window, window]), 0.0, 1.0)
            low, high = (self._quantile(arm, end) for end in ends)
            densities.append(max(ends[1] - ends[0], 1e-12) / max(high - low, 1e-150))
        return np.diag(densities)

    def reaches(
        self, theta: Array, arms: Sequence[Weights], errors: Errors, clusters: Array | None
    ) -> list[Reach]:
        """The outcomes at the ends of an interval for the level, which holds with ties too (Woodruff,
        1952)."""
        found, level = [], self.level
        for arm, value, variance in zip(arms, theta, errors.covariance.diagonal(), strict=True):
            # The share below a tied or extreme outcome can be far from the level, and its variance with it.
            size, share = effective_units(arm, None), float(arm.values @ (self.y[arm.rows] <= value))
            seen = share * (1 - share)
            variance = level * (1 - level) * (variance / seen if seen * size > _FEWEST_BEYOND else 1 / size)
            if (beyond := size * min(level, 1 - level)) < _FEWEST_BEYOND:
                raise DataError(
                    f"The {self.weighting.sample.describe(arm.arm)} rows have an effective size of "
                    f"{size:,.0f}, which "
                    f"puts {beyond:.1f} of them beyond the {level:g} quantile. An interval needs "
                    f"{_FEWEST_BEYOND:.1f}. "
                    "Choose a quantile nearer the median."
                )
            reach = np.maximum(share_reach(level, variance, size), QUANTILES * np.sqrt(variance))
            ends = self._quantiles(arm, self._level(arm) + np.array([[-1.0], [1.0]]) * reach)
            found.append(Reach(np.abs(ends - value)))
        return found
