"""An allowance for bias from the part of the outcome that the features cannot express.

No data can pin that bias down. But where neighbouring rows have similar residuals, such a part
exists; and where the nonlinear features removed bias, it probably hides more. The allowance assumes
that it confounds twice as strongly, for each unit of its SD, as the nonlinear part that was modelled.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from .._types import Array
from ..features.design import CentredDesign
from ..features.means import Identity
from ..partitions import gathered, largest
from ..solver import DenseDesign, Penalty, solve
from ..solver.loss import gram
from ..solver.ridge import RidgeFit
from ..weighting.kinds import Dual, Weights

#: Neighbours are sought among this many of the heaviest rows.
_ROWS = 1200
#: Neighbours lie apart, and so share only some of their lack of fit. This assumes half.
_SHARED = 0.5
#: The features fit worst where rows are few, which is also where the arms differ most. Equal strength
#: therefore covers too little, and the margin costs nothing where there is no misfit.
_STRENGTH = 2.0
#: An outcome model is taken to leave this share of the bias that it removes, and of the allowance without it.
_UNLEARNT = 0.5


def goes_beyond_means(arm: Weights) -> bool:
    if arm.dual is None or arm.arm is None:
        return False
    first, *others = (isinstance(part.expansion, Identity) for part in arm.design.basis.parts)
    return first and not all(others)


@dataclass(frozen=True)
class Misfit:
    """For an arm that goes beyond means. `matrix` holds the columns `used` of its design."""

    design: CentredDesign
    dual: Dual
    shares: Array
    used: Array
    matrix: Array

    def bias(self, outcome: Array, residuals: Array, fit: RidgeFit) -> float:
        """The likely size of the bias. It is zero where the residuals of `fit` show no sign of misfit."""
        misfit = self._lack_of_fit(residuals, fit)
        if misfit == 0:
            return 0.0
        fitted, (linear, on_means) = outcome - residuals, self._on_means
        slopes = np.linalg.lstsq(gram(linear, fit.weights), (fit.weights * fitted) @ linear, rcond=1e-12)[0]
        curved = fitted - linear @ slopes
        modelled = fit.weights @ curved**2 / fit.weights.sum()
        return float(
            _STRENGTH * abs((self.shares - on_means) @ curved) * np.sqrt(misfit / max(modelled, misfit))
        )

    def unlearnt(self, outcome: Array, fit: RidgeFit, correction: float) -> float:
        """The likely bias after an outcome model has moved the mean by `correction`. `fit` is to `outcome`
        itself.

        What nonlinear features left unbalanced lies where rows are few, so a model learns only part of it.
        Its residuals then show no misfit, although some bias remains.
        """
        without = self.bias(outcome, outcome - self.matrix @ fit.coefficients, fit)
        return float(_UNLEARNT * np.hypot(correction, without))

    @cached_property
    def _on_means(self) -> tuple[Array, Array]:
        """The columns of the means, and the shares that balance them alone."""
        problem, columns = self.dual.problem, self.used[self.used < self.design.basis.parts[0].span.stop]
        linear = self.design.view(columns)
        penalty = Penalty(0.0 * columns, 0.03 * (columns > 0) * (problem.base @ problem.base))
        problem = replace(
            problem, design=DenseDesign(linear), target=problem.target[columns], penalty=penalty
        )
        return linear, problem.base * solve(problem, precision=1e-6).weights

    @cached_property
    def _neighbours(self) -> tuple[Array, Array, sparse.csr_array]:
        """The heaviest rows, their part of `matrix`, and which of them lie nearest to each."""
        design, rows = self.design, largest(np.abs(self.shares), _ROWS)
        reference = design.basis.reference
        ranks = reference.ranks(reference.most_different(reference.distinct(), 100))
        points, block = gathered(ranks.read(design.covariates, design.rows[rows]), self.matrix[rows])
        distances = points @ (-2 * points.T)
        distances += np.einsum("ij,ij->i", points, points)
        np.fill_diagonal(distances, np.inf)
        tied = np.flatnonzero(distances <= distances.min(axis=1, keepdims=True) + 1e-9)
        return (
            rows,
            block,
            sparse.csr_array((np.ones(len(tied)), np.divmod(tied, len(points))), distances.shape),
        )

    def _lack_of_fit(self, residuals: Array, fit: RidgeFit) -> float:
        """The variance of residuals that is shared between nearest neighbours, less one standard error."""
        rows, block, nearest = self._neighbours
        residuals, weights = gathered(residuals[rows], fit.weights[rows])
        # Fitting makes neighbours' residuals negatively correlated, by their entry in the hat matrix.
        scaled = np.multiply(block, np.sqrt(weights)[:, None], order="C")
        hat = np.einsum("ij,ij->i", scaled @ fit.inverse, nearest @ scaled)
        products = (residuals * (nearest @ residuals) + fit.noise * hat) / nearest.sum(axis=1)
        weights = weights / weights.sum()
        shared = weights @ products
        # About 60% of nearest neighbours are mutual, and each such pair is counted twice.
        error = np.sqrt(1.6 * weights**2 @ (products - shared) ** 2)
        return max(shared - error, 0.0) / _SHARED
