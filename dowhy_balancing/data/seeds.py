"""Seeds, from whatever a user gives as `random_state`."""

from numbers import Integral
from typing import Any

import numpy as np


def as_seed(random_state: Any) -> int:
    """A whole number stays as it is. A generator is drawn from once, and None gives a fresh seed."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return int(np.random.default_rng(random_state).integers(2**31 - 1))
