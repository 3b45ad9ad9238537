"""Every pair of arms, from one set of weights."""

from collections.abc import Hashable
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import logit

from ..inference.arithmetic import Ratio
from ..inference.effect import Effect
from ..inference.effects import Effects
from ..inference.estimates import Estimates

#: For each ratio, the link that makes it a difference, and that link's derivative.
_LINKS: dict[str, Any] = {
    "risk_ratio": (np.log, np.reciprocal),
    "rate_ratio": (np.log, np.reciprocal),
    "odds_ratio": (logit, lambda risk: 1 / (risk * (1 - risk))),
}


def pairwise(arms: Effects, scale: str) -> Effects:
    """Each arm against each earlier one."""
    results: dict[Hashable, Effect | str] = {}
    for low, high in combinations(arms.index, 2):
        results[high, low] = (
            arms.failures.get(high) or arms.failures.get(low) or _compared(arms[high], arms[low], scale)
        )
    return Effects(
        arms.title.replace("by arm", f"by pair of arms ({scale.replace('_', ' ')})"),
        ["treatment", "control"],
        results,
    )


def _compared(high: Effect, low: Effect, scale: str) -> Effect | str:
    if scale == "difference":
        return high - low
    pair = Estimates.join([high.estimates, low.estimates])
    if (
        pair.values.min() <= 0
        or 0 in (high.events, low.events)
        or (scale == "odds_ratio" and pair.values.max() >= 1)
    ):
        return f"The arms' estimates are {high.value:.3g} and {low.value:.3g}, so there is no such ratio."
    return Ratio(pair.each(*_LINKS[scale]).contrast([1.0, -1.0]), f"({high.title}) against ({low.title})")
