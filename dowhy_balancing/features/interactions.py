"""Products of covariates, with less weight on higher orders (section 5.1.3)."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement

import numpy as np

from .._types import Array
from ..data import Covariates
from .block import Expansion, FeatureBlock
from .reference import Reference, Standardiser


@dataclass(frozen=True, kw_only=True)
class Interactions(FeatureBlock):
    """Products of `lowest` to `order` standardised covariates.

    Parameters
    ----------
    decay
        A product of k covariates has the scale `decay` to the power k − 1. None stands for one over
        the number of covariates, which makes every order count about the same in all.
    powers
        Whether a covariate may also multiply itself.
    among
        Use only this many columns: those on which the arms differ most.
    """

    order: int = 2
    lowest: int = 1
    decay: float | None = 0.5
    powers: bool = False
    among: int | None = None

    def fit(self, reference: Reference) -> Expansion:
        sample, columns = reference.sample, reference.distinct
        if self.among is not None and len(columns) > self.among:
            # Columns tied at the cut all go, so that their order has no say.
            gaps = np.abs(reference.contrast[columns])
            columns = columns[gaps > np.sort(gaps)[-self.among - 1] + 1e-12]
        sources = [sample.covariates.sources[j] for j in columns]
        binary = sample.moments.binary[columns]

        def is_new(term: tuple[int, ...]) -> bool:
            """A two-valued column times itself, or times a sister level, is linear in what we have."""
            levels = [sources[at] for at in term if binary[at]]
            return len(set(levels)) == len(levels)

        choose = combinations_with_replacement if self.powers else combinations
        orders = range(self.lowest, self.order + 1)
        terms = [term for order in orders for term in choose(range(len(columns)), order) if is_new(term)]
        decay = 1 / max(len(columns), 1) if self.decay is None else self.decay
        return Products(sample.covariates, reference.standardiser(columns), terms, decay)


class Products(Expansion):
    standardised = True

    def __init__(
        self, covariates: Covariates, standardiser: Standardiser, terms: list[tuple[int, ...]], decay: float
    ) -> None:
        self.covariates = covariates
        self.standardiser = standardiser
        self.terms = terms
        self.width = len(terms)
        self.scales = decay ** (np.array([len(term) for term in terms]) - 1.0)
        # Shorter terms are padded with −1, where `read` puts a column of ones.
        longest = max(map(len, terms), default=1)
        self.factors = np.array([term + (-1,) * (longest - len(term)) for term in terms], int).reshape(
            -1, longest
        )

    def read(self, covariates: Covariates, rows: Array) -> Array:
        columns = np.vstack([self.standardiser.read(covariates, rows).T, np.ones(len(rows))])
        products = columns[self.factors[:, 0]]
        for factor in self.factors.T[1:]:
            products *= columns[factor]
        return products.T

    def labels(self) -> list[tuple[Hashable, tuple[Hashable, ...]]]:
        names, sources, columns = self.covariates.names, self.covariates.sources, self.standardiser.columns
        return [
            (" × ".join(str(names[columns[at]]) for at in term), tuple(sources[columns[at]] for at in term))
            for term in self.terms
        ]
