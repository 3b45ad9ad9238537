"""Products of functions of single covariates, with less weight on higher orders (sections 5.1.3 and 5.2)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from math import comb
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial

from .._types import Array
from ..data import Covariates, Sample, chunks
from ..partitions import summed
from . import loops
from .block import Expansion, FeatureBlock, Label, check_counts
from .operator import Operator
from .reference import Reference, Standardiser

#: A product, as pairs of a position among the block's columns and the degree that it enters with.
Term = tuple[tuple[int, int], ...]


@dataclass(frozen=True, kw_only=True)
class Interactions(FeatureBlock):
    """Products of standardised covariates.

    Parameters
    ----------
    order, lowest
        The most and the fewest factors in a product. With ``lowest=1`` the means are included.
    decay
        A product of k covariates has the scale `decay` to the power k − 1. None stands for one over
        the number of covariates, which makes every order count about the same in all.
    powers
        Whether a covariate may also multiply itself.
    among
        Use only this many columns: those on which the arms differ most.
    columns, scale, tolerance, penalty, norm
        As in `FeatureBlock`.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.features import Interactions
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> fit = BalancingWeights("entropy", features=Interactions(order=2)).fit(X, t)
    >>> fit.duals_["feature"].nunique()
    6
    """

    order: int = 2
    lowest: int = 1
    decay: float | None = 0.5
    powers: bool = False
    among: int | None = None

    def fit(self, reference: Reference) -> Expansion:
        check_counts(order=self.order, lowest=self.lowest)
        columns = reference.most_different(reference.distinct(self.columns), self.among)
        terms = _terms(reference, columns, self.order, self.order if self.powers else 1, self.order)
        terms = [term for term in terms if _degree(term) >= self.lowest]
        decay = 1 / max(len(columns), 1) if self.decay is None else self.decay
        expansion = Products(reference, reference.standardiser(columns), terms, _powers, "{}^{}")
        expansion.scales = decay ** (np.array([_degree(term) for term in terms]) - 1.0)
        expansion.standardised = True
        return expansion


@dataclass(frozen=True, kw_only=True)
class Hermite(FeatureBlock):
    """Orthonormal Hermite polynomials of the standardised covariates.

    Parameters
    ----------
    degree
        The largest total of a term's degrees j.
    order
        The most covariates in a term.
    smoothness
        A term's scale is Π (1 + j)^(−smoothness / 2), which is that of a Sobolev ball under the
        normal distribution.
    columns, scale, tolerance, penalty, norm
        As in `FeatureBlock`.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.features import Hermite
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> fit = BalancingWeights("entropy", features=Hermite(degree=2, penalty=1.0)).fit(X, t)
    >>> fit.duals_["feature"].nunique()
    9
    """

    degree: int = 3
    order: int = 2
    smoothness: float = 1.0

    def fit(self, reference: Reference) -> Expansion:
        check_counts(degree=self.degree, order=self.order)
        columns = reference.distinct(self.columns)
        terms = _terms(reference, columns, self.order, self.degree, self.degree)
        expansion = Products(reference, reference.standardiser(columns), terms, _hermite, "He{1}({0})")
        expansion.scales = _sobolev_scales(terms, 1, self.smoothness)
        return expansion


@dataclass(frozen=True, kw_only=True)
class Fourier(FeatureBlock):
    """Products of √2 cos(j x), with each covariate's range mapped to [0, π].

    Parameters
    ----------
    frequency
        The largest total of a term's frequencies j.
    order
        The most covariates in a term.
    smoothness
        A term's scale is Π (1 + j²)^(−smoothness / 2).
    columns, scale, tolerance, penalty, norm
        As in `FeatureBlock`.

    References
    ----------
    Ben-Michael, Feller, Hirshberg and Zubizarreta (2021), equation 22.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.features import Fourier
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> fit = BalancingWeights("entropy", features=Fourier(frequency=2, penalty=1.0)).fit(X, t)
    >>> fit.duals_["feature"].nunique()
    9
    """

    frequency: int = 4
    order: int = 2
    smoothness: float = 1.0

    def fit(self, reference: Reference) -> Expansion:
        check_counts(frequency=self.frequency, order=self.order)
        columns = reference.distinct(self.columns)
        terms = _terms(reference, columns, self.order, self.frequency, self.frequency)
        expansion = Products(reference, reference.unit_range(columns), terms, _cosines, "cos({1} {0})")
        expansion.scales = _sobolev_scales(terms, 2, self.smoothness)
        return expansion


def _powers(values: Array, degree: int) -> Array:
    powers = np.empty((degree, *values.shape))
    powers[0] = values
    for k in range(1, degree):
        np.multiply(powers[k - 1], powers[0], out=powers[k])
    return powers


def _hermite(values: Array, degree: int) -> Array:
    norms = np.sqrt(factorial(np.arange(degree + 1)))
    return np.moveaxis(hermevander(values, degree) / norms, -1, 0)[1:]


def _cosines(values: Array, degree: int) -> Array:
    return np.sqrt(2) * np.cos(np.multiply.outer(np.pi * np.arange(1, degree + 1), values))


def _degree(term: Term) -> int:
    return sum(degree for _, degree in term)


def _sobolev_scales(terms: list[Term], power: int, smoothness: float) -> Array:
    return np.array([np.prod([1.0 + degree**power for _, degree in term]) for term in terms]) ** (
        -smoothness / 2
    )


def _terms(reference: Reference, columns: Array, order: int, each: int, total: int) -> list[Term]:
    """Products over at most `order` columns, with degrees up to `each` that sum to at most `total`."""
    sizes = range(1, min(order, total, len(columns)) + 1)
    binary = reference.sample.moments.binary[columns]
    each = 1 if binary.all() else each
    reference.check_width(sum(comb(len(columns), k) * (comb(total, k) if each > 1 else 1) for k in sizes))
    sources = [reference.sample.covariates.sources[j] for j in columns]
    terms: list[Term] = []
    for size in sizes:
        for chosen in combinations(range(len(columns)), size):
            # A two-valued column times itself, or times a sister level, is linear in what we have.
            if len({sources[at] for at in chosen}) == size:
                ranges = (range(1, 2 if binary[at] else min(each, total - size + 1) + 1) for at in chosen)
                terms += [tuple(zip(chosen, ds, strict=True)) for ds in product(*ranges) if sum(ds) <= total]
    return terms


class Products(Expansion):
    def __init__(
        self,
        reference: Reference,
        standardiser: Standardiser,
        terms: list[Term],
        family: Callable[..., Array],
        pattern: str,
    ) -> None:
        self.covariates = reference.sample.covariates.schema
        self.standardiser = standardiser
        self.terms = terms
        self.pattern = pattern
        self.width = len(terms)
        if family is _powers and all(_degree(term) <= 2 for term in terms):
            # A square is a product too, and then no powers need be held.
            terms = [tuple((at, 1) for at, each in term for _ in range(each)) for term in terms]
        degree = max((each for term in terms for _, each in term), default=1)
        self.family = partial(family, degree=degree)
        # Shorter terms are padded with the last function, which is one.
        self.factors = np.full((max([2, *map(len, terms)]), len(terms)), -1)
        for k, term in enumerate(terms):
            self.factors[: len(term), k] = [(each - 1) * len(standardiser.columns) + at for at, each in term]
        self._count = degree * len(standardiser.columns) + 1
        self.factors %= self._count
        self.compact = reference.is_large and len(self.factors) == 2 and self.width > self._count

    def _functions(self, covariates: Covariates, rows: Array) -> Array:
        functions = np.ones((self._count, len(rows)))
        for part in chunks(len(rows), self._count):
            values = self.family(self.standardiser.read(covariates, rows[part]).T)
            functions[:-1, part] = values.reshape(-1, values.shape[-1])
        return functions

    def operator(self, covariates: Covariates, rows: Array) -> Any:
        if not self.compact:
            return self.read(covariates, rows)
        functions = self._functions(covariates, rows)
        return Operator(
            partial(loops.pair_values, functions, self.factors),
            partial(loops.pair_sums, functions, self.factors),
            lambda some: self._products(functions[:, some]),
        )

    def spread(self, sample: Sample) -> Array:
        if not self.compact:
            return super().spread(sample)
        mean, square = self._moments(sample.covariates, sample.weights) / sample.weights.sum()
        return np.sqrt(np.where(square - mean**2 > 1e-12 * square, square - mean**2, np.inf))

    @summed
    def _moments(self, covariates: Covariates, weights: Array) -> Array:
        sums, rows = np.zeros((2, self.width)), np.arange(len(weights))
        for part in chunks(len(rows), self._count):
            functions = self._functions(covariates, rows[part])
            sums += [loops.pair_sums(each, self.factors, weights[part]) for each in (functions, functions**2)]
        return sums

    def read(self, covariates: Covariates, rows: Array) -> Array:
        return self._products(self._functions(covariates, rows))

    def _products(self, functions: Array) -> Array:
        functions = np.ascontiguousarray(functions)
        products = functions[self.factors[0]]
        for factor in self.factors[1:]:
            products *= functions[factor]
        return products.T

    def labels(self) -> list[Label]:
        names, sources, columns = self.covariates.names, self.covariates.sources, self.standardiser.columns
        return [
            (
                " × ".join(
                    self.pattern.format(names[columns[at]], degree).removesuffix("^1") for at, degree in term
                ),
                tuple(sources[columns[at]] for at, _ in term),
            )
            for term in self.terms
        ]
