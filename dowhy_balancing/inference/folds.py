"""Cross-fitting folds that respect arms and clusters, and do not depend on the order of the rows."""

import numpy as np

from .._types import Array
from ..features.reference import Reference


def canonical_order(reference: Reference, y: Array) -> Array:
    """The rows, arm by arm, in an order that their values alone decide."""
    sample = reference.sample
    assert sample.covariates.doses is not None
    remoteness = reference.remoteness.astype(np.float32)  # Rounded, so that equal rows tie in any units.
    signature = reference.signature.astype(np.float32)
    return np.lexsort(
        (sample.weights, signature, y, sample.covariates.doses, remoteness, sample.treatment.codes)
    )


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
