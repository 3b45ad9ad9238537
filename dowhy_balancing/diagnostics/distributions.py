"""Balance beyond the mean: variance ratios and Kolmogorov–Smirnov distances."""

from collections.abc import Sequence

import numpy as np

from .._types import Array
from ..data import Sample, chunks


def compare_distributions(sample: Sample, weightings: Sequence[Array]) -> tuple[Array, Array]:
    """Treated against controls, under each set of weights (the first axis), for each column (the second)."""
    covariates, moments = sample.covariates, sample.moments
    shares = np.zeros((len(weightings), 2, len(sample)))
    for at, arm in enumerate(sample.treatment.compared):
        rows = sample.treatment.arms[arm]
        for each, weights in zip(shares, weightings, strict=True):
            each[at, rows] = weights[rows] / weights[rows].sum()

    first, second = np.zeros((2, len(weightings), 2, covariates.width))
    flat, everyone = shares.reshape(-1, len(sample)), np.arange(len(sample))
    for part in chunks(len(sample), covariates.width):
        block = (covariates.read(everyone[part]) - moments.overall_mean) / moments.overall_unit
        first += (flat[:, part] @ block).reshape(first.shape)
        second += (flat[:, part] @ (block * block)).reshape(first.shape)
    variance = (second - first**2) / np.maximum(1 - np.einsum("kai,kai->ka", shares, shares), 1e-12)[
        :, :, None
    ]
    variance[variance < 1e-12] = 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(variance[:, 0] == variance[:, 1], 1.0, variance[:, 0] / variance[:, 1])

    # A two-valued column needs no sorting. Its distance is the gap in the share of one value.
    distances = np.abs(first[:, 0] - first[:, 1])
    signed = np.ascontiguousarray((shares[:, 0] - shares[:, 1]).T)
    for column in range(covariates.width):
        values = np.ascontiguousarray(covariates.column(column))
        if moments.binary[column]:
            distances[:, column] *= moments.overall_variance[column] ** 0.5 / (np.ptp(values) or 1.0)
            continue
        order = np.argsort(values)
        gaps = np.cumsum(signed.take(order, axis=0), axis=0)
        values = np.sort(values)
        gaps[:-1][values[1:] == values[:-1]] = 0.0
        distances[:, column] = [max(each.max(), -each.min()) for each in gaps.T]
    return ratios, distances
