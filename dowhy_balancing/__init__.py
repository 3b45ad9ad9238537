"""Balancing weights for DoWhy and EconML."""

import _dowhy_balancing_finder

from .analysis import Analysis
from .diagnostics import balance_table
from .errors import BalanceError, BalanceWarning, DataError
from .inference.effect import Effect
from .inference.effects import Effects
from .riesz import BalancingRiesz
from .scores import DeconfoundingScore
from .weights import BalancingWeights

# `pip --target` and a notebook's `%pip` never run the `.pth` file that does this at start-up.
_dowhy_balancing_finder.install()

__all__ = [
    "Analysis",
    "BalanceError",
    "BalanceWarning",
    "BalancingRiesz",
    "BalancingWeights",
    "DataError",
    "DeconfoundingScore",
    "Effect",
    "Effects",
    "balance_table",
]
