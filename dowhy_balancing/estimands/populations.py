"""Contrasts averaged over a population other than the sample (equation 29)."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..data import Population, Sample
from ..data.vectors import aligned, describe, read_weights
from ..errors import BalanceError, DataError, listing, unknown_name
from ..solver import DenseDesign, Entropy, Penalty, Problem, solve
from ..solver.feasibility import shortfalls, smallest_bound
from .average import Contrast


@dataclass(frozen=True, eq=False)
class TargetPopulation(Contrast):
    """The average effect in another population, given by its rows or by published means.

    Parameters
    ----------
    data, weights
        Its covariates, and their sampling weights if any.
    means
        Its means by covariate. A category takes a mapping of levels to shares. The population is then the
        sample, tilted as little as possible to have these means, which are taken as exact.
    sampled
        Whether `data` is a sample from the population, whose sampling error the interval should include.
    """

    data: Any = None
    means: Mapping[Hashable, Any] | pd.Series | None = None
    weights: Any = None
    sampled: bool = True

    def __post_init__(self) -> None:
        if (self.data is None) == (self.means is None):
            raise ValueError("Give a TargetPopulation either data or means.")

    @property
    def name(self) -> str:
        return "effect in the target population"

    def population(self, sample: Sample) -> Population:
        if self.means is not None:
            return _tilted(sample, dict(self.means))
        covariates = sample.covariates.encode(self.data)
        weights = np.ones(len(covariates))
        if self.weights is not None:
            vector = aligned(self.weights, "target's weight", len(covariates), covariates.index)
            weights = read_weights(vector, describe("target's weight", vector))
        if not weights.sum() > 0:
            raise DataError("The target population has no rows with any weight.")
        rows = np.arange(len(covariates))
        return Population(covariates, rows, weights / weights.sum(), internal=False, sampled=self.sampled)


@dataclass(frozen=True, eq=False)
class EffectAt(Contrast):
    """The effect near a point, such as ``{"age": 40}``, averaged over the covariates that it leaves out.

    Rows count by a Gaussian kernel, whose `bandwidth` is in SDs of each covariate. A category's level and a
    two-valued covariate are matched exactly.
    """

    point: Mapping[Hashable, Any]
    bandwidth: float = 0.3

    @property
    def name(self) -> str:
        return f"effect near {listing(f'{name}={value!r}' for name, value in self.point.items())}"

    def population(self, sample: Sample) -> Population:
        if not self.bandwidth > 0:
            raise ValueError(f"bandwidth must be positive, not {self.bandwidth!r}.")
        names = sample.covariates.names
        levels = {name: value if name in names else {value: 1.0} for name, value in self.point.items()}
        columns, gaps = _gaps(sample, levels)
        widths = np.where(sample.moments.binary[columns], 1e-6, self.bandwidth)
        distances = ((gaps / widths) ** 2).sum(axis=1)
        shares = sample.weights * np.exp(-0.5 * distances)
        if distances.min() > 9 or shares.sum() ** 2 < 4 * (shares @ shares):
            raise DataError(
                f"Almost no rows lie near the point of the {self.name}. Move it, or widen the bandwidth."
            )
        return Population(sample.covariates, np.arange(len(sample)), shares / shares.sum())


def _gaps(sample: Sample, values: Mapping[Hashable, Any]) -> tuple[Array, Array]:
    """The columns that `values` names, and each row's distance from those values in SDs."""
    covariates = sample.covariates
    flat: dict[Hashable, Any] = {}
    for name, value in values.items():
        flat.update(
            {f"{name}_{k}": v for k, v in value.items()} if isinstance(value, Mapping) else {name: value}
        )
    for name, value in flat.items():
        if name not in covariates.names:
            raise DataError(unknown_name("covariate or level", name, covariates.names))
        if not (isinstance(value, int | float | np.number | np.bool_) and np.isfinite(value)):
            raise DataError(f"The value for {name!r} must be a number, not {value!r}.")
    columns: Array = np.fromiter(map(covariates.names.index, flat), np.intp)
    found = covariates.read(np.arange(len(sample)))[:, columns] + covariates.origin[columns]
    spread = sample.moments.overall_unit[columns]
    return columns, (found - np.fromiter(flat.values(), np.float64)) / np.where(np.isinf(spread), 1.0, spread)


def _tilted(sample: Sample, means: dict[Hashable, Any]) -> Population:
    columns, gaps = _gaps(sample, means)
    matrix, base = np.c_[np.ones(len(gaps)), gaps], sample.weights / sample.weights.sum()
    none = np.zeros(matrix.shape[1])
    solution = solve(Problem(DenseDesign(matrix), base, np.r_[1.0, none[1:]], Entropy(), Penalty(none, none)))
    if not solution.solved:
        bounds = 0 * base, np.inf * base, np.nan_to_num(solution.weights)
        excess = shortfalls(gaps, none[1:], *bounds)
        at_fault = columns[np.argsort(-excess)[: max(np.count_nonzero(excess > 1e-9), 1)]]
        raise BalanceError(
            f"No reweighting of the sample has the published means of "
            f"{listing(sample.covariates.names[j] for j in at_fault)}. Check their units, and that the "
            "shares of each category add up to one.",
            list(dict.fromkeys(sample.covariates.sources[j] for j in at_fault)),
            smallest_bound(gaps, *bounds),
        )
    shares = base * solution.weights
    return Population(sample.covariates, np.arange(len(sample)), shares / shares.sum(), known=matrix)
