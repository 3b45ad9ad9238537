"""Cross-fitting folds that respect arms and clusters, and do not depend on the order of the rows."""

import numpy as np

from .._types import Array
from ..data import TreatedSample
from ..features.reference import Reference


def canonical_order(reference: Reference, sample: TreatedSample, y: Array) -> Array:
    """The rows, arm by arm, in an order that their values alone decide."""
    assert sample.covariates.treatment is not None
    squared_distance = reference.squared_distance.astype(
        np.float32
    )  # Rounded, so that equal rows tie in any units.
    responded = np.ones(len(y)) if sample.responded is None else sample.responded
    signature = reference.signature.astype(np.float32)
    return np.lexsort(
        (
            sample.weights,
            responded,
            signature,
            y,
            sample.covariates.treatment,
            squared_distance,
            sample.treatment.codes,
        )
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
