"""The features on one arm's rows, as the solver and the outcome regression see them."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._types import Array
from ..data import Covariates
from ..data.chunks import over_chunks
from ..data.covariates import check_size
from ..partitions import is_partitioned, rowwise
from .basis import Basis, Part, feature_sums
from .means import Identity

#: With no more rows than this for each feature, the solver's Hessians write out every row anyway.
_FEW_ROWS = 64
_REMEDY = "Balance fewer features, or use a tolerance."


@dataclass(frozen=True)
class Centred:
    """The features of any rows, less `centre` and times `factor`. It holds no data, and so is light to
    send."""

    parts: list[Part]
    centre: Array
    factor: Array

    @rowwise(ndim=2)
    def dense(self, covariates: Covariates, rows: Array, columns: Array) -> Array:
        check_size(len(rows), len(columns), "The features", _REMEDY)
        matrix = np.empty((len(rows), len(columns)), order="F")  # Both products are fastest by column.
        matrix[:, : np.searchsorted(columns, 1)] = 1.0
        for part in self.parts:
            span = part.among(columns)
            if len(wanted := columns[span]):
                width = len(wanted) if isinstance(part.expansion, Identity) else part.expansion.width
                fill = partial(self._fill, part, covariates, rows, wanted, matrix[:, span])
                over_chunks(fill, len(rows), width)
        return matrix

    def _fill(
        self, part: Part, covariates: Covariates, rows: Array, wanted: Array, out: Array, piece: slice
    ) -> None:
        self.write(part.read(covariates, rows[piece], wanted), wanted, out[piece])

    def write(self, block: Array, columns: Array, out: Array) -> None:
        block -= self.centre[columns]
        np.multiply(block.T, self.factor[columns, None], out=out.T)

    def matrix(self, covariates: Covariates, rows: Array, columns: Array) -> Any:
        compact = [
            part for part in self.parts if part.expansion.compact and len(columns[part.among(columns)])
        ]
        if not compact or len(rows) <= _FEW_ROWS * len(columns):
            return self.dense(covariates, rows, columns)
        return CompactMatrix(self, covariates, rows, columns, compact)

    @rowwise(ndim=2)
    def streamed(self, covariates: Covariates, rows: Array, columns: Array) -> Any:
        return StreamedMatrix(self, covariates, rows, columns)

    def sums(self, covariates: Covariates, rows: Array, weights: Array) -> Array:
        total = feature_sums(self.parts, len(self.factor), covariates, rows, weights)
        total[..., 1:] -= total[..., :1] * self.centre[1:]
        return total * self.factor

    @rowwise(keep=True)
    def predict(self, coefficients: Array, covariates: Covariates, rows: Array) -> Array:
        slopes = (coefficients.T * self.factor).T
        values = np.zeros((len(rows), *slopes.shape[1:])) + (slopes[0] - self.centre[1:] @ slopes[1:])
        used = np.flatnonzero(slopes.reshape(len(slopes), -1).any(axis=1))
        for part in self.parts:
            wanted = used[part.among(used)]
            for piece in part.chunks(len(rows)) if len(wanted) else ():
                if isinstance(part.expansion, Identity):
                    values[piece] += part.read(covariates, rows[piece], wanted) @ slopes[wanted]
                else:
                    values[piece] += part.expansion.operator(covariates, rows[piece]) @ slopes[part.span]
        return values


class StreamedMatrix:
    """A design that is never held whole. Each product builds it again, and indexing writes out some rows."""

    __array_ufunc__ = None  # Makes an array on the left of `@` defer to this class.

    def __init__(self, centred: Centred, covariates: Covariates, rows: Array, columns: Array) -> None:
        self.shape = len(rows), len(columns)
        self.centred, self.covariates, self.rows, self.columns = centred, covariates, rows, columns

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Array | slice) -> Array:
        return self.centred.dense(self.covariates, self.rows[rows], self.columns)

    def held(self, rows: slice) -> Any:
        """Some of the rows, built once for several products."""
        return self.centred.matrix(self.covariates, self.rows[rows], self.columns)

    def _padded(self, coefficients: Array) -> Array:
        padded = np.zeros(len(self.centred.factor))
        padded[self.columns] = coefficients
        return padded

    def __matmul__(self, coefficients: Array) -> Array:
        return self.centred.predict(self._padded(coefficients), self.covariates, self.rows)

    def __rmatmul__(self, weights: Array) -> Array:
        return self.centred.sums(self.covariates, self.rows, weights)[self.columns]


class CompactMatrix(StreamedMatrix):
    """A design that is held in memory, with its `compact` parts in their short form."""

    def __init__(
        self, centred: Centred, covariates: Covariates, rows: Array, columns: Array, compact: list[Part]
    ) -> None:
        super().__init__(centred, covariates, rows, columns)
        self.compact = compact
        self.plain = np.ones(len(columns), dtype=bool)
        for part in compact:
            self.plain[part.among(columns)] = False

    @cached_property
    def dense(self) -> Array:
        """The columns that have no short form."""
        return self.centred.dense(self.covariates, self.rows, self.columns[self.plain])

    @cached_property
    def _operators(self) -> list[tuple[Part, Any]]:
        return [(part, part.expansion.operator(self.covariates, self.rows)) for part in self.compact]

    def __getitem__(self, rows: Array | slice) -> Array:
        plain = self.dense[rows]
        matrix = np.empty((len(plain), len(self.columns)), order="F")
        matrix[:, self.plain] = plain
        for part, operator in self._operators:
            span = part.among(self.columns)
            self.centred.write(
                part.pick(operator[rows], self.columns[span]), self.columns[span], matrix[:, span]
            )
        return matrix

    def __matmul__(self, coefficients: Array) -> Array:
        slopes = self._padded(coefficients) * self.centred.factor
        values = self.dense @ coefficients[self.plain]
        for part, operator in self._operators:
            values += operator @ slopes[part.span]
        values -= self.centred.centre[self.columns[~self.plain]] @ slopes[self.columns[~self.plain]]
        return values

    def __rmatmul__(self, weights: Array) -> Array:
        whole = np.zeros(len(self.centred.factor))
        for part, operator in self._operators:
            whole[part.span] = weights @ operator
        sums = ((whole - weights.sum() * self.centred.centre) * self.centred.factor)[self.columns]
        sums[self.plain] = weights @ self.dense
        return sums


@dataclass(frozen=True)
class CentredDesign:
    """The basis on some rows, less the target's means and in its units. Balance makes every sum zero."""

    basis: Basis
    covariates: Covariates
    rows: Array
    centre: Array

    @property
    def _centred(self) -> Centred:
        return Centred(self.basis.parts, self.centre, self.basis.factor)

    def take(self, columns: Array) -> Array:
        return self._shaped(self._centred.dense(self.covariates, self.rows, columns), columns)

    def view(self, columns: Array) -> Any:
        build = self._centred.streamed if is_partitioned(self.rows) else self._centred.matrix
        return self._shaped(build(self.covariates, self.rows, columns), columns)

    def _shaped(self, matrix: Any, columns: Array) -> Any:
        if is_partitioned(matrix):
            matrix.shape = len(self.rows), len(columns)  # To find it out would take a pass.
        return matrix

    def sums(self, row_weights: Array) -> Array:
        return self._centred.sums(self.covariates, self.rows, row_weights)

    def predict(self, coefficients: Array, covariates: Covariates, rows: Array) -> Array:
        """The linear function with these coefficients, on any rows; or one function for each column."""
        return self._centred.predict(coefficients, covariates, rows)
