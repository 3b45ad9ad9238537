"""Bounded nonlinear functions, for testing balance on what the weights were not asked to balance."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .._types import Array
from ..data import Covariates
from .block import Expansion, FeatureBlock, Label
from .reference import Reference


@dataclass(frozen=True, kw_only=True)
class Probes(FeatureBlock):
    """Waves along each covariate's rank, and products of two ranks. Ranks keep outliers from deciding a
    test."""

    def fit(self, reference: Reference) -> Expansion:
        return ProbeExpansion(reference, reference.most_different(reference.distinct(self.columns), 40))


class ProbeExpansion(Expansion):
    standardised = True

    def __init__(self, reference: Reference, columns: Array) -> None:
        self.covariates, binary = reference.sample.covariates, reference.sample.moments.binary[columns]
        self.ranks = reference.ranks(columns)
        self.waves = np.flatnonzero(~binary)
        sources, leading = (
            self.covariates.sources,
            np.flatnonzero(np.isin(columns, reference.most_different(columns, 12))),
        )
        pairs = [(i, j) for i, j in combinations(leading, 2) if sources[columns[i]] != sources[columns[j]]]
        self.pairs = np.array(pairs, dtype=int).reshape(-1, 2).T
        self.width = 3 * len(self.waves) + len(pairs)

    def read(self, covariates: Covariates, rows: Array) -> Array:
        ranks = self.ranks.read(covariates, rows)
        angle = np.pi * (ranks[:, self.waves] / np.sqrt(12) + 0.5)
        return np.hstack(
            [*(np.cos(k * angle) for k in (1, 2, 3)), ranks[:, self.pairs[0]] * ranks[:, self.pairs[1]]]
        )

    def labels(self) -> list[Label]:
        names = [self.covariates.names[j] for j in self.ranks.columns]
        sources = [self.covariates.sources[j] for j in self.ranks.columns]
        shapes = ("high against low {}", "extreme against middling {}", "an S-shape in {}")
        waves: list[Label] = [
            (shape.format(names[at]), (sources[at],)) for shape in shapes for at in self.waves
        ]
        return [*waves, *((f"{names[i]} × {names[j]}", (sources[i], sources[j])) for i, j in self.pairs.T)]
