"""One term of a weighted estimate, with all that inference needs to know about its weights."""

from dataclasses import dataclass

from .._types import Array
from ..data import Population
from ..features.design import CentredDesign
from ..solver import Problem, Solution


@dataclass(frozen=True)
class Dual:
    """The problem that gave a set of weights, and its solution."""

    problem: Problem
    solution: Solution

    @property
    def curvature(self) -> Array:
        """Each row's weight in the regression that balancing implicitly runs."""
        return self.problem.base * self.solution.curvature


@dataclass(frozen=True)
class WeightedArm:
    """Rows whose weighted mean outcome, times `coefficient`, is a term of the estimate."""

    #: None where the rows are those of every arm together.
    arm: int | None
    coefficient: float
    population: Population
    rows: Array
    #: The weights. They sum to one, unless they are those of a signed functional.
    shares: Array
    #: The features that were balanced. None for an arm that is its own target.
    design: CentredDesign | None = None
    #: None too where the arm had no dual problem of its own.
    dual: Dual | None = None
    #: Each row's influence on `coefficient`, where that is estimated.
    coefficient_influence: Array | None = None
