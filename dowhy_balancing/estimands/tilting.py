"""Tilts the sample, as little as possible, towards a population that is only partly described."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from .._types import Array
from ..data import Covariates, Population, Sample, TreatedSample
from ..data.population import Tilt
from ..errors import BalanceError, DataError, listing
from ..features import Interactions, Means, Ramps
from ..features.basis import Basis
from ..features.design import CentredDesign
from ..features.reference import Reference
from ..solver import DenseDesign, Entropy, Penalty, Problem, solve
from ..solver.feasibility import shortfalls, smallest_bound
from .descriptions import descriptions

#: The penalty on the shape of a distribution. It is so light that it acts only where no tilt has that shape.
_SHAPE_PENALTY = 0.1
#: Ramps on a target's covariates are this fine, since the target may hold only a few of their values.
_BINS = 20
#: With more columns than this, their products would be too many to match.
_MOST_FOR_PRODUCTS = 30


def tilted_to_means(sample: TreatedSample, means: Mapping[Hashable, Any]) -> Population:
    found = list(descriptions(sample, means))
    # A row with a gap cannot be tilted. Left as it is, it would dilute the population, so it has no part in
    # it.
    known = ~np.any([np.isnan(each.gaps) for each in found], axis=0) if found else True
    features = np.column_stack([np.ones(len(sample)), *(np.nan_to_num(each.gaps) for each in found)])
    labels = [(each.name, each.covariate) for each in found]
    return _tilted(sample, Tilt(features, np.zeros(features.shape[1])), labels, "published means", known)


def tilted_to_rows(sample: TreatedSample, own: Covariates, target: Population) -> Population:
    """To the distribution in `target` of the covariates `own`. Given those, the others stay as they are."""
    blocks = [
        Means(),
        Ramps(bins=_BINS, penalty=_SHAPE_PENALTY),
        *([Interactions(lowest=2, powers=True, penalty=_SHAPE_PENALTY)] * (own.width <= _MOST_FOR_PRODUCTS)),
    ]
    basis = Basis(blocks, Reference(Sample(own, sample.weights, sample.identity)), None)
    basis.factor[1 : own.width + 1][basis.factor[1 : own.width + 1] == 0] = (
        1.0  # A constant can be missed too.
    )
    centre, columns = basis.means(target), np.arange(basis.width)
    features, outside = (
        CentredDesign(basis, table, np.arange(len(table)), centre).take(columns)
        for table in (own, target.covariates)
    )
    shares = sample.weights / sample.weights.sum()
    ridge = basis.limits.for_solver(1.0, shares @ shares).ridge
    tilt = Tilt(features, ridge, outside * target.shares[:, None] * target.sampled, target.covariates)
    return _tilted(sample, tilt, list(zip(own.names, own.sources, strict=True)), "target's means")


def _tilted(
    sample: TreatedSample, tilt: Tilt, labels: list[tuple[Hashable, Hashable]], what: str, known: Any = True
) -> Population:
    """`labels` has the name and the covariate of each feature that must be met exactly. Those come first."""
    base, none = sample.weights * known, np.zeros_like(tilt.ridge)
    if not base.any():
        raise DataError(
            f"No row has all of {listing(dict.fromkeys(covariate for _, covariate in labels))}. Give "
            "fewer means."
        )
    base /= base.sum()
    solution = solve(
        Problem(DenseDesign(tilt.features), base, np.r_[1.0, none[1:]], Entropy(), Penalty(none, tilt.ridge))
    )
    if not solution.solved:
        gaps: Array = tilt.features[:, 1 : len(labels) + 1]
        bounds = 0 * base, np.where(base > 0, np.inf, 0.0), np.nan_to_num(solution.weights)
        excess = shortfalls(gaps, np.zeros(len(labels)), *bounds)
        at_fault = [labels[j] for j in np.argsort(-excess)[: max(np.count_nonzero(excess > 1e-9), 1)]]
        raise BalanceError(
            f"No reweighting of the sample has the {what} of {listing(name for name, _ in at_fault)}. Check "
            "their units, and that they lie within the sample's range.",
            list(dict.fromkeys(covariate for _, covariate in at_fault)),
            smallest_bound(gaps, *bounds),
        )
    shares = base * solution.weights
    return Population(sample.covariates, np.arange(len(sample)), shares / shares.sum(), tilt=tilt)
