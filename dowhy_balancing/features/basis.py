"""Fitted blocks side by side, and the design that the solver sees for one arm."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .._types import Array
from ..data import Covariates, Population, Sample, chunks, measure
from ..data.covariates import check_size
from .block import Expansion, FeatureBlock, Label
from .limits import Limits
from .means import Identity
from .reference import Reference


@dataclass(frozen=True)
class Part:
    """One block within a basis."""

    block: FeatureBlock
    expansion: Expansion
    #: Where its features sit among the basis's. Position 0 is the constant.
    span: slice

    def read(self, covariates: Covariates, rows: Array, wanted: Array) -> Array:
        """The features at these positions of the basis."""
        wanted = wanted - self.span.start
        if isinstance(self.expansion, Identity):
            return covariates.read(rows, self.expansion.columns[wanted])
        block = self.expansion.read(covariates, rows)
        return block if len(wanted) == block.shape[1] else block[:, wanted]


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
        self.limits = self.limits_of(blocks)
        #: Multiplies a feature to put it in the units of its imbalance. Zero leaves the feature out.
        self.factor = self.limits.scale.copy()
        for part in self.parts:
            self.factor[part.span] /= self._unit(part, focal)

    def on(self, sample: Sample) -> "Basis":
        """The same features and units, for the same rows under other sampling weights."""
        basis = copy.copy(self)
        basis.sample = sample
        return basis

    def limits_of(self, blocks: Sequence[FeatureBlock]) -> Limits:
        """The limits under `blocks`, which differ from the fitted ones only in tolerance or penalty."""
        limits = Limits.exact(self.width)
        for part, block in zip(self.parts, blocks, strict=True):
            limits.set(part.span, block, part.expansion)
        return limits

    def _unit(self, part: Part, focal: int | None) -> Array | float:
        """The largest imbalance is an SMD, as in the table. Sums of imbalances use the overall SD."""
        expansion, sample = part.expansion, self.sample
        if not expansion.standardised:
            return 1.0
        columns: Array | slice = slice(None)
        if isinstance(expansion, Identity):
            moments, columns = sample.moments, expansion.columns
        else:
            read = partial(expansion.read, sample.covariates)
            moments = measure(read, expansion.width, sample.treatment.arms, sample.weights)
        return (moments.unit(focal) if part.block.chosen_norm == "max" else moments.overall_unit)[columns]

    @cached_property
    def labels(self) -> list[Label]:
        return [("constant", ()), *(label for part in self.parts for label in part.expansion.labels())]

    def sums(self, covariates: Covariates, rows: Array, weights: Array) -> Array:
        """The weighted sum of each feature over these rows, before `factor`, for each row of `weights`."""
        total = np.zeros((*weights.shape[:-1], self.width))
        total[..., 0] = weights.sum(axis=-1)
        for part in self.parts:
            if isinstance(part.expansion, Identity):
                total[..., part.span] = covariates.sums(rows, weights)[..., part.expansion.columns]
                continue
            for piece in chunks(len(rows), part.expansion.width):
                total[..., part.span] += weights[..., piece] @ part.expansion.read(covariates, rows[piece])
        return total

    def means(self, population: Population) -> Array:
        first = self.parts[0].expansion
        if population.arm_shares is not None and len(self.parts) == 1 and isinstance(first, Identity):
            return np.concatenate([[1.0], (population.arm_shares @ self.sample.moments.mean)[first.columns]])
        rows, shares = population.rows, population.shares
        return np.sum([self.sums(table, rows, shares * factor) for factor, table in population.terms], axis=0)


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
        matrix[:, : np.searchsorted(columns, 1)] = 1.0
        for part in self.basis.parts:
            first, last = np.searchsorted(columns, (part.span.start, part.span.stop))
            if first == last:
                continue
            wanted = columns[first:last]
            centre, factor = self.centre[wanted], self.basis.factor[wanted, None]
            width = len(wanted) if isinstance(part.expansion, Identity) else part.expansion.width
            for piece in chunks(len(self.rows), width):
                block = part.read(self.covariates, self.rows[piece], wanted)
                block -= centre
                np.multiply(block.T, factor, out=matrix.T[first:last, piece])
        return matrix

    def sums(self, row_weights: Array) -> Array:
        total = self.basis.sums(self.covariates, self.rows, row_weights)
        total[..., 1:] -= total[..., :1] * self.centre[1:]
        return total * self.basis.factor

    def predict(self, coefficients: Array, covariates: Covariates, rows: Array) -> Array:
        """The linear function with these coefficients, on any rows; or one function for each column."""
        slopes = (coefficients.T * self.basis.factor).T
        values = np.zeros((len(rows), *slopes.shape[1:])) + (slopes[0] - self.centre[1:] @ slopes[1:])
        used = np.flatnonzero(slopes.reshape(len(slopes), -1).any(axis=1))
        for part in self.basis.parts:
            wanted = used[(used >= part.span.start) & (used < part.span.stop)]
            for piece in chunks(len(rows), part.expansion.width) if len(wanted) else ():
                values[piece] += part.read(covariates, rows[piece], wanted) @ slopes[wanted]
        return values
