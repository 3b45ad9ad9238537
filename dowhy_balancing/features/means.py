"""The covariates themselves."""

from collections.abc import Hashable
from dataclasses import dataclass

from .._types import Array
from ..data import Covariates
from .block import Expansion, FeatureBlock
from .reference import Reference


@dataclass(frozen=True, kw_only=True)
class Means(FeatureBlock):
    """The mean of each covariate, and the share of each level of a category."""

    def fit(self, reference: Reference) -> Expansion:
        return Identity(reference.sample.covariates)


class Identity(Expansion):
    standardised = True

    def __init__(self, covariates: Covariates) -> None:
        self.covariates = covariates
        self.width = covariates.values.shape[1]

    def read(self, covariates: Covariates, rows: Array) -> Array:
        return covariates.read(rows)

    def labels(self) -> list[tuple[Hashable, tuple[Hashable, ...]]]:
        names, sources = self.covariates.names, self.covariates.sources
        return [(name, (source,)) for name, source in zip(names, sources, strict=True)]
