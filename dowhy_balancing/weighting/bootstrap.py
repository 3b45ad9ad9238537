"""The Bayesian bootstrap: refit under random weights for rows or clusters, with the same features."""

from dataclasses import replace

import numpy as np
from joblib import delayed

from ..inference.folds import canonical_order
from ..inference.variance import Uncertainty, count_clusters
from ..progress import in_parallel
from .arms import reweigh
from .estimate import Estimate

_DRAWS_PER_JOB = 20


def bootstrapped(estimate: Estimate) -> Uncertainty:
    """The analytic uncertainty, with its sampling variance replaced by that of the draws."""
    analysis, analytic = estimate.analysis, estimate.uncertainty
    seeds = np.random.SeedSequence(analysis.random_state).spawn(analysis.draws)
    batches = [seeds[start : start + _DRAWS_PER_JOB] for start in range(0, len(seeds), _DRAWS_PER_JOB)]
    jobs = [delayed(_draws)(estimate, batch) for batch in batches]
    values = np.concatenate(in_parallel(jobs, analysis.n_jobs, "Bootstrap"))
    # What the rows' influence does not explain is uncertainty about bias, or about an outside population.
    beyond = analytic.variance - analytic.covariance(analytic)
    spread = float(np.var(values, ddof=1))
    if analysis.clusters is not None:
        count = count_clusters(analysis.clusters)
        spread *= (count + 1) / max(count - 1, 1)
    return replace(analytic, variance=spread + max(beyond, 0.0))


def _draws(estimate: Estimate, seeds: list[np.random.SeedSequence]) -> list[float]:
    weighting, clusters, values = estimate.weighting, estimate.analysis.clusters, []
    units = (
        np.argsort(canonical_order(weighting.basis.reference, estimate.outcome))
        if clusters is None
        else clusters
    )
    for seed in seeds:
        multipliers = np.random.default_rng(seed).exponential(size=units.max() + 1)[units]
        sample = replace(weighting.sample, weights=weighting.sample.weights * multipliers)
        # The outcome model stays as fitted: the estimate does not depend on it, to first order.
        values.append(replace(estimate, weighting=reweigh(weighting, sample)).linear_value)
    return values
