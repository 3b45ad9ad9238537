"""The statement of a balancing problem, and its solution."""

from dataclasses import dataclass
from typing import Any, Protocol

from .._types import Array
from .dispersions import Dispersion
from .penalties import Penalty

#: The violation that still counts as solved, where rounding keeps the solver from its precision.
ACCEPTABLE = 1e-8


class Design(Protocol):
    """Rows × features, built on demand so that features which never bind are never copied."""

    def take(self, columns: Array) -> Array:
        """These columns, which are in increasing order, as a dense matrix."""

    def view(self, columns: Array) -> Any:
        """The same, as anything that multiplies from either side and gives dense rows when indexed."""

    def sums(self, row_weights: Array) -> Array:
        """The weighted sum of every column, for each row of `row_weights` if it is a matrix."""


@dataclass(frozen=True)
class DenseDesign:
    """A design that is already a matrix."""

    matrix: Array

    def take(self, columns: Array) -> Array:
        return self.matrix if len(columns) == self.matrix.shape[1] else self.matrix[:, columns]

    view = take

    def sums(self, row_weights: Array) -> Array:
        return row_weights @ self.matrix


@dataclass(frozen=True)
class Problem:
    """Minimise  Σ_i base_i χ*(φ_i·θ) − target·θ + penalty(θ)  over θ.

    This is the dual of minimising Σ_i base_i χ(w_i) while Σ_i base_i w_i φ_i stays near `target`
    (The Balancing Act, equations 12 and 32). `base` sums to one, and features have about unit scale.
    """

    design: Design
    base: Array
    target: Array
    dispersion: Dispersion
    penalty: Penalty
    #: Column 0 is all ones, with target one and no penalty: the weights average one.
    normalised: bool = True
    #: Whether to give up once the steps stall, as they do when the weights collapse onto a few rows.
    hasty: bool = False


@dataclass(frozen=True)
class Solution:
    """Where the solver stopped. `violation` is measured on `weights`, and is not a convergence flag."""

    theta: Array
    weights: Array
    curvature: Array
    #: Weighted feature means less the target. The penalty's violation follows from it.
    imbalance: Array
    violation: float
    iterations: int
    #: The violation that was aimed for.
    precision: float

    @property
    def solved(self) -> bool:
        return bool(self.violation <= max(self.precision, ACCEPTABLE))
