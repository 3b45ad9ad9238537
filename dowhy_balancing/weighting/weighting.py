"""A set of weights, with everything that went into them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._types import Array
from ..data import Sample
from ..estimands import Estimand
from ..features.basis import Basis
from ..inference.arm import Dual, WeightedArm
from ..methods import Recipe
from ..solver.working_set import ACCEPTABLE


@dataclass(frozen=True)
class Weighting:
    """The weights for one estimand on one sample, not yet checked."""

    sample: Sample
    estimand: Estimand
    recipe: Recipe
    basis: Basis
    arms: list[WeightedArm]
    #: The one problem that gave every arm its weights, where the arms are tied together.
    joint: Dual | None = None

    @property
    def focal(self) -> int | None:
        return self.estimand.focal(self.sample)

    @property
    def reweighted(self) -> list[WeightedArm]:
        return [arm for arm in self.arms if arm.design is not None]

    @property
    def unsolved(self) -> list[WeightedArm]:
        """The arms whose weights miss the balance that was asked of them."""
        duals = ((arm, arm.dual or self.joint) for arm in self.reweighted)
        return [arm for arm, dual in duals if dual and not dual.solution.violation <= ACCEPTABLE]

    @cached_property
    def weights(self) -> Array:
        """One for each row of the sample, averaging one within each arm."""
        weights = np.zeros(len(self.sample))
        for arm in self.arms:
            weights[arm.rows] = arm.shares * len(arm.rows)
        return weights
