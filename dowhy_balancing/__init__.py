"""Balancing weights for DoWhy and EconML."""

import _dowhy_balancing_finder

from .analysis import Analysis
from .calibration import Calibration
from .diagnostics import balance_table
from .differences import DifferenceInDifferences
from .errors import BalanceError, BalanceWarning, DataError
from .inference.effect import Effect
from .inference.effects import Effects
from .riesz import BalancingRiesz
from .scores import DeconfoundingScore
from .sequential import SequentialWeights
from .studies.imputation import pool
from .survival import Survival
from .weights import BalancingWeights

# `pip --target` and a notebook's `%pip` never run the `.pth` file that does this at start-up.
_dowhy_balancing_finder.install()

__all__ = [
    "Analysis",
    "BalanceError",
    "BalanceWarning",
    "BalancingRiesz",
    "BalancingWeights",
    "Calibration",
    "DataError",
    "DeconfoundingScore",
    "DifferenceInDifferences",
    "Effect",
    "Effects",
    "SequentialWeights",
    "Survival",
    "balance_table",
    "pool",
]
