"""Stratified designs, whose clusters are nested in their strata."""

from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..errors import DataError, listing
from ..partitions import is_partitioned, reduced, refusal, rowwise
from .identity import Clusters
from .sample import Sample
from .vectors import aligned, refuse_gaps


def read_design(sample: Sample, cluster: Any, strata: Any) -> Clusters | None:
    """The independent units, unless those are the rows of one stratum.

    Rows that the analysis leaves out keep their clusters in the design, as a domain's variance needs.
    """
    if strata is None:
        return None if cluster is None else sample.clusters(cluster)
    outer, kept = (
        _on_every_row(sample, strata, "stratum"),
        None if is_partitioned(sample.weights) else sample.kept,
    )
    if cluster is not None:
        inner = _on_every_row(sample, cluster, "cluster")
    elif is_partitioned(sample.weights):
        raise refusal("strata= without cluster=")
    else:
        is_named = sample.index is not None and sample.index.is_unique
        labels = (
            sample.index.to_flat_index()
            if sample.index is not None and is_named
            else pd.RangeIndex(len(outer.codes))
        )
        inner = Clusters(np.arange(len(labels)), labels, outer.subject)
    for each in (outer, inner):
        refuse_gaps(
            (each.codes if kept is None else each.codes[kept]) < 0,
            each.subject,
            "Label those rows, or drop them.",
        )
    pairs = _paired(outer.codes, inner.codes, len(inner.labels))
    found = _distinct(pairs)
    stratum, within = np.divmod(found, len(inner.labels))
    design = Clusters(
        _numbered(found, pairs),
        pd.MultiIndex.from_arrays([outer.labels[stratum], inner.labels[within]]),
        inner.subject,
        (outer.labels if outer.spellings is None else pd.Index(outer.spellings, tupleize_cols=False))[
            stratum
        ],
    )
    return design if kept is None else design.take(kept)


def check_strata(design: Clusters) -> None:
    if design.strata is not None and len(lonely := design.strata.drop_duplicates(keep=False)):
        raise DataError(
            f"The stratum {listing(map(repr, lonely.tolist()))} has only one cluster, which leaves no "
            "way to measure its "
            "variance. Merge it with a similar stratum. For part of a survey, keep every row and "
            "give the others a "
            "sampling weight of zero."
        )


def _on_every_row(sample: Sample, values: Any, role: str) -> Clusters:
    if sample.kept is None or is_partitioned(sample.weights):
        return sample.clusters(values, role)
    sample.check_rows(**{role: values})
    return Clusters.of(aligned(values, role, len(sample.kept), sample.index), role)


@rowwise()
def _paired(outer: Array, inner: Array, count: int) -> Array:
    return np.where((outer < 0) | (inner < 0), -1, outer.astype(np.int64) * count + inner)


@reduced(lambda found: np.unique(np.concatenate(found)))
def _distinct(pairs: Array) -> Array:
    return np.unique(pairs[pairs >= 0])


@rowwise(keep=True)
def _numbered(found: Array, pairs: Array) -> Array:
    return np.searchsorted(found, pairs)
