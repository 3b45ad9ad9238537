"""Fitted blocks side by side, and the design that the solver sees for one arm."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .._types import Array
from ..data import Covariates, Population, Sample, chunks, measure
from ..data.covariates import check_size
from ..errors import unknown_name
from .block import Expansion, FeatureBlock, PerFeature
from .means import Identity
from .reference import Reference


@dataclass(frozen=True)
class Part:
    """One block within a basis."""

    block: FeatureBlock
    expansion: Expansion
    #: Where its features sit among the basis's. Position 0 is the constant.
    span: slice


class Basis:
    """A constant, then the features of every block, each with its unit and its allowed imbalance."""

    def __init__(self, blocks: Sequence[FeatureBlock], reference: Reference, focal: int | None) -> None:
        self.reference = reference
        self.sample = reference.sample
        self.parts: list[Part] = []
        self.width = 1
        for block in blocks:
            expansion = block.fit(reference)
            self.parts.append(Part(block, expansion, slice(self.width, self.width + expansion.width)))
            self.width += expansion.width

        #: Multiplies a feature to put it in the units of its imbalance. Zero leaves the feature out.
        self.factor = np.ones(self.width)
        self.tolerance = np.zeros(self.width)
        #: σ² for each feature. The ridge on its dual variable is this over the number of rows.
        self.penalty = np.zeros(self.width)
        for part in self.parts:
            block, expansion, span = part.block, part.expansion, part.span
            self.factor[span] = expansion.scales / _unit(expansion, self.sample, focal)
            if block.tolerance is not None:
                self.tolerance[span] = _per_feature(block.tolerance, expansion, 0.0)
            if block.penalty:
                self.penalty[span] = block.penalty
                if isinstance(expansion, Identity) and block.tolerance is None:
                    # A copy of a column would otherwise halve the penalty on it.
                    self.factor[span] *= np.isin(np.arange(expansion.width), reference.distinct)
        ignored = np.isinf(self.tolerance)
        self.factor[ignored] = self.tolerance[ignored] = 0.0

    @property
    def is_means(self) -> bool:
        return len(self.parts) == 1 and isinstance(self.parts[0].expansion, Identity)

    @cached_property
    def labels(self) -> list[tuple[Hashable, tuple[Hashable, ...]]]:
        return [("constant", ()), *(label for part in self.parts for label in part.expansion.labels())]

    def sums(self, covariates: Covariates, rows: Array, weights: Array) -> Array:
        """The weighted sum of each feature over these rows, before `factor`."""
        total = np.zeros(self.width)
        total[0] = weights.sum()
        for part in self.parts:
            if isinstance(part.expansion, Identity):
                total[part.span] = np.bincount(rows, weights, len(covariates)) @ covariates.values
                continue
            for piece in chunks(len(rows), part.expansion.width):
                total[part.span] += weights[piece] @ part.expansion.read(covariates, rows[piece])
        return total

    def means(self, population: Population) -> Array:
        if population.arm_shares is not None and self.is_means:
            return np.concatenate([[1.0], population.arm_shares @ self.sample.moments.mean])
        return self.sums(population.covariates, population.rows, population.shares)


@dataclass(frozen=True)
class CentredDesign:
    """The basis on some rows, less the target's means and in its units. Balance makes every sum zero."""

    basis: Basis
    covariates: Covariates
    rows: Array
    centre: Array

    def take(self, columns: Array) -> Array:
        check_size(
            len(self.rows), len(columns), "The features", "Balance fewer features, or use a tolerance."
        )
        matrix = np.empty((len(self.rows), len(columns)), order="F")  # Both products are fastest by column.
        matrix[:, 0] = 1.0
        for part in self.basis.parts:
            first, last = np.searchsorted(columns, (part.span.start, part.span.stop))
            if first == last:
                continue
            wanted = columns[first:last]
            centre, factor = self.centre[wanted], self.basis.factor[wanted]
            for piece in chunks(len(self.rows), part.expansion.width):
                block = part.expansion.read(self.covariates, self.rows[piece])
                if len(wanted) < part.expansion.width:
                    block = block[:, wanted - part.span.start]
                block -= centre
                np.multiply(block.T, factor[:, None], out=matrix.T[first:last, piece])
        return matrix

    def sums(self, row_weights: Array) -> Array:
        total = self.basis.sums(self.covariates, self.rows, row_weights)
        total[1:] -= total[0] * self.centre[1:]
        return total * self.basis.factor

    def predict(self, coefficients: Array, population: Population) -> Array:
        """The linear function with these coefficients, on the rows of `population`."""
        slopes = coefficients * self.basis.factor
        values = np.full(len(population.rows), coefficients[0] - slopes[1:] @ self.centre[1:])
        for part in self.basis.parts:
            for piece in chunks(len(values), part.expansion.width):
                block = part.expansion.read(population.covariates, population.rows[piece])
                values[piece] += block @ slopes[part.span]
        return values


def _unit(expansion: Expansion, sample: Sample, focal: int | None) -> Array | float:
    if isinstance(expansion, Identity):
        return sample.moments.unit(focal)
    if not expansion.standardised:
        return 1.0
    read = partial(expansion.read, sample.covariates)
    return measure(read, expansion.width, sample.treatment.arms, sample.weights).unit(focal)


def _per_feature(setting: PerFeature, expansion: Expansion, default: float) -> Array | float:
    """A setting for each feature. In a mapping, a feature's own name goes before its covariate's."""
    if not isinstance(setting, Mapping):
        return setting
    labels = expansion.labels()
    known = dict.fromkeys(key for name, sources in labels for key in (*sources, name))
    for key in setting:
        if key not in known:
            raise ValueError(unknown_name("covariate", key, known))
    by_source = [
        min((setting[each] for each in sources if each in setting), default=default) for _, sources in labels
    ]
    return np.array([setting.get(name, other) for (name, _), other in zip(labels, by_source, strict=True)])
