"""An allowance for bias from the part of the outcome that the features cannot express.

No data can pin that bias down. But where neighbouring rows have similar residuals, such a part
exists; and where the nonlinear features removed bias, it probably hides more. The allowance assumes
that it confounds twice as strongly, for each unit of its SD, as the nonlinear part that was modelled.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._types import Array
from ..features.design import CentredDesign
from ..features.means import Identity
from ..partitions import gathered, largest
from ..solver import DenseDesign, Penalty, solve
from ..solver.loss import gram
from .arm import WeightedArm
from .ridge import RidgeFit

#: Neighbours are sought among this many of the heaviest rows.
_ROWS = 1200
#: Neighbours lie apart, and so share only some of their lack of fit. This assumes half.
_SHARED = 0.5
#: The features fit worst where rows are few, which is also where the arms differ most. Equal strength
#: therefore covers too little, and the margin costs nothing where there is no misfit.
_STRENGTH = 2.0
#: An outcome model is taken to leave this much bias, for each unit that it removes.
UNLEARNT = 0.75


def _goes_beyond_means(arm: WeightedArm) -> bool:
    if arm.design is None or arm.dual is None or arm.arm is None:
        return False
    first, *others = (isinstance(part.expansion, Identity) for part in arm.design.basis.parts)
    return first and not all(others)


def unlearnt_bias(arm: WeightedArm, correction: float) -> float:
    """The likely bias after an outcome model has moved the arm's mean by `correction`.

    What nonlinear features left unbalanced lies where rows are few, so a model learns only part of it.
    Its residuals then show no misfit, although some bias remains.
    """
    return UNLEARNT * abs(correction) if _goes_beyond_means(arm) else 0.0


def unmodelled_bias(
    arm: WeightedArm,
    used: Array,
    matrix: Array,
    y: Array,
    residuals: Array,
    explained: Array | None,
    fit: RidgeFit,
) -> float:
    """The likely size of that bias. It is zero for a basis of means alone, or with no sign of misfit.

    `matrix` holds the columns `used` of the arm's design.
    """
    design, dual, shares = arm.design, arm.dual, arm.shares
    if design is None or dual is None or not _goes_beyond_means(arm):
        return 0.0
    misfit = _lack_of_fit(design, shares, matrix, residuals, fit)
    if misfit == 0:
        return 0.0

    fitted = y - residuals + (0.0 if explained is None else explained)
    columns = used[used < design.basis.parts[0].span.stop]
    linear = design.view(columns)
    on_means = replace(
        dual.problem,
        design=DenseDesign(linear),
        target=dual.problem.target[columns],
        penalty=Penalty(0.0 * columns, 0.03 * (columns > 0) * (dual.problem.base @ dual.problem.base)),
    )
    slopes = np.linalg.lstsq(gram(linear, fit.weights), (fit.weights * fitted) @ linear, rcond=1e-12)[0]
    curved = fitted - linear @ slopes
    removed = (shares - on_means.base * solve(on_means, precision=1e-6).weights) @ curved
    modelled = fit.weights @ curved**2 / fit.weights.sum()
    return float(_STRENGTH * abs(removed) * np.sqrt(misfit / max(modelled, misfit)))


def _lack_of_fit(
    design: CentredDesign, shares: Array, matrix: Array, residuals: Array, fit: RidgeFit
) -> float:
    """The variance of residuals that is shared between nearest neighbours, less one standard error."""
    rows = largest(np.abs(shares), _ROWS)
    reference = design.basis.reference
    ranks = reference.ranks(reference.most_different(reference.distinct(), 100))
    points, block, residuals, weights = gathered(
        ranks.read(design.covariates, design.rows[rows]), matrix[rows], residuals[rows], fit.weights[rows]
    )
    distances = points @ (-2 * points.T)
    distances += np.einsum("ij,ij->i", points, points)
    np.fill_diagonal(distances, np.inf)
    tied = np.flatnonzero(distances <= distances.min(axis=1, keepdims=True) + 1e-9)
    nearest = sparse.csr_array((np.ones(len(tied)), np.divmod(tied, len(points))), distances.shape)
    counts = nearest.sum(axis=1)

    # Fitting makes neighbours' residuals negatively correlated, by their entry in the hat matrix.
    scaled = np.multiply(block, np.sqrt(weights)[:, None], order="C")
    hat = np.einsum("ij,ij->i", scaled @ fit.inverse, nearest @ scaled)
    products = (residuals * (nearest @ residuals) + fit.noise * hat) / counts
    weights = weights / weights.sum()
    shared = weights @ products
    # About 60% of nearest neighbours are mutual, and each such pair is counted twice.
    error = np.sqrt(1.6 * weights**2 @ (products - shared) ** 2)
    return max(shared - error, 0.0) / _SHARED
