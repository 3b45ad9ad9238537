"""Cross-fitting folds that respect arms and clusters, and do not depend on the order of the rows."""

import numpy as np

from .._types import Array
from ..data import TreatedSample
from ..features.reference import Reference
from ..features.training import Training
from ..partitions import gathered, looked_up, rowwise, scattered, totals
from .options import Options


def canonical_order(reference: Reference, sample: TreatedSample, y: Array) -> Array:
    """The rows, arm by arm, in an order that their values alone decide."""
    keys = reference.signature, y, sample.assigned, reference.squared_distance
    weights, responded, signature, y, treatment, distance, arms = gathered(
        sample.weights, sample.has_outcome, *keys, sample.treatment.codes
    )
    # Rounded, so that equal rows tie in any units.
    return np.lexsort(
        (weights, responded, signature.astype(np.float32), y, treatment, distance.astype(np.float32), arms)
    )


def splits_of(training: Training, sample: TreatedSample, y: Array, options: Options) -> list[Array]:
    """Each row's fold, for each repeat."""
    if np.ndim(options.folds):
        return list(options.folds.T)
    rng, count, arms, clusters = (
        np.random.default_rng(options.random_state),
        options.folds,
        sample.treatment.codes,
        options.codes,
    )
    repeats = range(options.repeats)
    if training.is_whole:
        order, (own, *codes) = (
            canonical_order(training.reference, sample, y),
            gathered(arms, *([] if clusters is None else [clusters])),
        )
        return [scattered(draw_folds(order, own, next(iter(codes), None), count, rng), y) for _ in repeats]
    if clusters is None:  # So many rows need no dealing out, and to sort them would take long.
        return [_by_lot(training.lots, rng.uniform(1e2, 1e3), count) for _ in repeats]
    order, treated = (
        np.argsort(totals(clusters, training.lots)),
        totals(clusters, arms) / totals(clusters).clip(min=1),
    )
    return [looked_up(draw_folds(order, treated, None, count, rng), clusters) for _ in repeats]


@rowwise()
def _by_lot(lots: Array, stretch: float, count: int) -> Array:
    return (lots * stretch * count).astype(int) % count


def draw_folds(
    order: Array, arms: Array, clusters: Array | None, count: int, rng: np.random.Generator
) -> Array:
    """A fold for each row. Each arm is dealt out evenly, and a cluster stays whole."""
    units = np.empty(len(order), dtype=int)
    if clusters is None:
        units[order] = np.arange(len(order))
    else:
        first = np.unique(clusters[order], return_index=True)[1]
        units = np.argsort(np.argsort(first))[np.unique(clusters, return_inverse=True)[1]]
    stratum = np.round(np.bincount(units, arms) / np.bincount(units))
    dealt = np.lexsort((rng.permutation(len(stratum)), stratum))
    return (np.argsort(dealt) % count)[units]
