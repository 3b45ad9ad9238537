"""Balance beyond the mean: variance ratios and Kolmogorov–Smirnov distances."""

from collections.abc import Sequence

import numpy as np

from .._types import Array
from ..data import Covariates, Sample, chunks
from ..partitions import is_partitioned, summed
from ..partitions.quantiles import sketched, thinned
from .balance import arm_shares

#: On partitioned data, distribution functions are compared at this many quantiles.
_GRID = 8192


def compare_distributions(sample: Sample, weightings: Sequence[Array]) -> tuple[Array, Array]:
    """Treated against controls, under each set of weights (the first axis), for each column (the second)."""
    covariates, moments = sample.covariates, sample.moments
    shares = arm_shares(sample, weightings)
    sums = _powers(covariates, shares, moments.overall_mean, moments.overall_unit)
    first, second, concentration = (each.reshape(len(weightings), 2, -1) for each in sums)
    variance = (second - first**2) / np.maximum(1 - concentration, 1e-12)
    variance[variance < 1e-12] = 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(variance[:, 0] == variance[:, 1], 1.0, variance[:, 0] / variance[:, 1])

    if is_partitioned(covariates):
        grids = [thinned(*each, _GRID)[0] for each in sketched(covariates.values, sample.weights, _GRID // 4)]
        return ratios, np.abs(_gaps_on(grids, covariates.values, shares)).max(axis=1, initial=0.0).T

    # A two-valued column needs no sorting. Its distance is the gap in the share of one value.
    distances, signed = np.abs(first[:, 0] - first[:, 1]), _signed(shares)
    for column, values in enumerate(covariates.each_column(range(covariates.width))):
        if moments.binary[column]:
            distances[:, column] *= moments.overall_variance[column] ** 0.5 / (np.ptp(values) or 1.0)
            continue
        ordered, gaps = _running_gaps(values, signed)
        gaps[:-1][ordered[1:] == ordered[:-1]] = 0.0
        distances[:, column] = [max(each.max(), -each.min()) for each in gaps.T]
    return ratios, distances


@summed
def _powers(covariates: Covariates, shares: Array, centre: Array, unit: Array) -> tuple[Array, Array, Array]:
    first, second = np.zeros((2, len(shares), covariates.width))
    everyone = np.arange(len(covariates))
    for part in chunks(len(everyone), covariates.width):
        block = covariates.read(everyone[part])
        block -= centre
        first += shares[:, part] @ block
        block *= block
        second += shares[:, part] @ block
    return first / unit, second / unit**2, np.einsum("ij,ij->i", shares, shares)


def _signed(shares: Array) -> Array:
    return np.ascontiguousarray((shares[::2] - shares[1::2]).T)


def _running_gaps(values: Array, signed: Array) -> tuple[Array, Array]:
    """The values in order, and the gap between the arms' distribution functions after each."""
    order = np.argsort(values)
    gaps = signed.take(order, axis=0)
    return values.take(order), np.cumsum(gaps, axis=0, out=gaps)


@summed
def _gaps_on(grids: list[Array], matrix: Array, shares: Array) -> Array:
    signed = _signed(shares)
    found = np.zeros((len(grids), _GRID, signed.shape[1]))
    for table, grid, values in zip(found, grids, matrix.T, strict=True):
        ordered, gaps = _running_gaps(values, signed)
        passed = np.searchsorted(ordered, grid, "right")
        table[: len(grid)][passed > 0] = gaps[passed[passed > 0] - 1]
    return found
