"""The Bayesian bootstrap (Rubin, 1981): refits under random weights for rows or clusters."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import delayed

from .._types import Array
from ..errors import RELAXED_DRAWS, BalanceWarning
from ..inference.estimates import Errors
from ..inference.influence import covariance
from ..progress import in_parallel
from ..weighting.arms import reweigh
from ..weighting.weighting import Weighting
from .folds import canonical_order
from .moments import Moment
from .options import Options

_DRAWS_PER_JOB = 20
#: In strata, draws have this share of the design's variance, so that no cluster's weight is zero (as in Fay's
#: method).
_SHARE_OF_VARIANCE = 0.25


def bootstrapped(
    errors: Errors, moment: Moment, weighting: Weighting, y: Array, options: Options
) -> tuple[Errors, int]:
    """`errors` with the sampling covariance of the draws, and how many of those had to be relaxed.

    The influence values are scaled to give that covariance, so that they still relate these estimates to
    others. Bias, and the sampling of an outside population, stay as they were.
    """
    units = options.codes
    if units is None:
        units = np.argsort(canonical_order(weighting.basis.reference, weighting.sample, y))
    seeds = np.random.SeedSequence(options.random_state).spawn(options.draws)
    batches = [seeds[start : start + _DRAWS_PER_JOB] for start in range(0, len(seeds), _DRAWS_PER_JOB)]
    strata = (
        None
        if options.cluster is None or options.cluster.strata is None
        else pd.factorize(options.cluster.strata)[0]
    )
    jobs = [delayed(_draws)(moment, weighting, units, strata, batch) for batch in batches]
    values, relaxed = zip(
        *(draw for batch in in_parallel(jobs, options.n_jobs, "Bootstrap") for draw in batch), strict=True
    )
    drawn = np.atleast_2d(np.cov(np.transpose(values)))
    if strata is not None:
        drawn /= _SHARE_OF_VARIANCE
    elif options.cluster is not None:
        drawn *= (options.cluster.count + 1) / (
            options.cluster.count - 1
        )  # Dirichlet weights vary too little.
    if count := sum(relaxed):
        warnings.warn(RELAXED_DRAWS.format(count, options.draws), BalanceWarning, stacklevel=2)

    influence = errors.rows()
    own = replace(influence, outside=None)
    analytic = covariance([own])
    unit = np.sqrt(analytic.diagonal().clip(min=1e-300))
    roots = (_power(each / np.outer(unit, unit), power) for each, power in ((drawn, 0.5), (analytic, -0.5)))
    influence = replace(own.mapped(np.matmul(*roots) * unit[:, None] / unit), outside=influence.outside)
    return replace(errors, influence=influence, sampling=covariance([influence])), count


def _power(matrix: Array, power: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-14 * values[-1]
    return (vectors[:, kept] * values[kept] ** power) @ vectors[:, kept].T


def _draws(
    moment: Moment,
    weighting: Weighting,
    units: Array,
    strata: Array | None,
    seeds: list[np.random.SeedSequence],
) -> list[tuple[Array, bool]]:
    """Any outcome model stays as fitted: the estimate does not depend on it, to first order."""
    found = []
    for seed in seeds:
        multipliers = _multipliers(np.random.default_rng(seed), units.max() + 1, strata)[units]
        refit = reweigh(weighting, replace(weighting.sample, weights=weighting.sample.weights * multipliers))
        arms = {arm.arm: arm for arm in refit.arms}
        found.append((moment.solve([arms[arm.arm] for arm in weighting.arms]), refit.relaxed))
    return found


def _multipliers(rng: np.random.Generator, count: int, strata: Array | None) -> Array:
    """Dirichlet weights, within any strata."""
    if strata is None:
        return rng.exponential(size=count)
    sizes = np.bincount(strata)[strata]
    drawn = rng.gamma(((sizes - 1) / _SHARE_OF_VARIANCE - 1) / sizes)
    return sizes * drawn / np.bincount(strata, drawn)[strata]
