"""Additive models: features that follow the shape of one covariate at a time."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..data import Covariates
from .block import Expansion, FeatureBlock
from .reference import Reference


@dataclass(frozen=True, kw_only=True)
class Ramps(FeatureBlock):
    """Linear splines: for each covariate with more than two values, a rise from 0 to 1 across each bin.

    The bins lie between quantiles. Each ramp has the scale 1/√(number of ramps), so
    every covariate counts the same however many bins it has.
    """

    bins: int = 10

    def fit(self, reference: Reference) -> Expansion:
        if self.bins == 10:
            margins = reference.deciles
        else:
            margins = {int(j): reference.margin(j, self.bins) for j in reference.continuous}
        return RampExpansion(reference.sample.covariates, {j: each.knots for j, each in margins.items()})


class RampExpansion(Expansion):
    def __init__(self, covariates: Covariates, knots: dict[int, Array]) -> None:
        counts = np.array([len(each) - 1 for each in knots.values()], dtype=int)
        self.covariates = covariates
        self.columns = np.repeat(np.array(list(knots), dtype=int), counts)
        self.starts = np.concatenate([[], *(each[:-1] for each in knots.values())])
        self.lengths = np.concatenate([[], *map(np.diff, knots.values())])
        self.scales = np.repeat(1 / np.sqrt(counts), counts)
        self.width = len(self.columns)

    def read(self, covariates: Covariates, rows: Array) -> Array:
        block = covariates.read(rows)[:, self.columns]
        block -= self.starts
        block *= 1 / self.lengths
        return block.clip(0.0, 1.0, out=block)

    def labels(self) -> list[tuple[Hashable, tuple[Hashable, ...]]]:
        names, sources = self.covariates.names, self.covariates.sources
        starts = self.starts + self.covariates.origin[self.columns]
        return [
            (f"{names[j]} from {start:.4g} to {start + length:.4g}", (sources[j],))
            for j, start, length in zip(self.columns, starts, self.lengths, strict=True)
        ]
