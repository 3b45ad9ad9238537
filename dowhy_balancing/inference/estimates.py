"""Estimates with their joint uncertainty. Any smooth function of them is another."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._types import Array
from .influence import Influence, covariance

#: Two fits of one estimate may differ by this share of its standard error, which is no evidence of anything.
_SOLVER_PRECISION = 1e-4
#: The normal quantiles at which the two sides of an interval are tabulated.
QUANTILES = np.sort(np.r_[np.arange(0.25, 3.1, 0.25), 3.5, 4, 5, 6, 8, ndtri([0.95, 0.975, 0.995])])


@dataclass(frozen=True)
class Part:
    """One arm's share of a sampling covariance, which is itself estimated on few degrees of freedom."""

    #: Equal for parts that rest on the same residuals.
    key: Hashable
    covariance: Array
    dof: float
    #: What `covariance` would be, up to a factor, if every arm's outcomes were equally noisy.
    expected: Array | None = None

    def mapped(self, matrix: Array) -> "Part":
        expected = None if self.expected is None else matrix @ self.expected @ matrix.T
        return replace(self, covariance=matrix @ self.covariance @ matrix.T, expected=expected)


@dataclass(frozen=True, eq=False)
class Errors:
    """The errors of some estimates that were made together."""

    #: None once they have been saved.
    influence: Influence | None
    #: The covariance that the influence values give.
    sampling: Array
    #: The bias that is estimated, and the covariance of what bias may be left.
    bias: Array
    bias_variance: Array
    parts: Sequence[Part] = ()
    #: A limit on the degrees of freedom, such as the number of clusters less one.
    most_dof: float = np.inf
    #: For each estimate, the variance to add below it and above it, at each of `QUANTILES`.
    sides: Array | None = None

    @classmethod
    def of(
        cls,
        influence: Influence,
        bias: Array | None = None,
        bias_variance: Array | None = None,
        parts: Sequence[Part] = (),
    ) -> "Errors":
        sampling, clusters = covariance([influence]), influence.clusters
        return cls(
            influence,
            sampling,
            np.zeros(len(sampling)) if bias is None else bias,
            np.zeros_like(sampling) if bias_variance is None else bias_variance,
            parts,
            clusters.dof if clusters else np.inf,
        )

    @property
    def covariance(self) -> Array:
        """About the estimated bias."""
        return self.sampling + self.bias_variance

    def mapped(self, matrix: Array) -> "Errors":
        """For the combinations of the estimates that the rows of `matrix` give."""
        return Errors(
            self.influence and self.influence.mapped(matrix),
            matrix @ self.sampling @ matrix.T,
            matrix @ self.bias,
            matrix @ self.bias_variance @ matrix.T,
            [part.mapped(matrix) for part in self.parts],
            self.most_dof,
            None if self.sides is None else self._mapped_sides(matrix, self.sides),
        )

    def _mapped_sides(self, matrix: Array, sides: Array) -> Array:
        """Variances add on the side that each estimate pushes towards (Newcombe, 1998; Zou and Donner,
        2008)."""
        added = np.tensordot(matrix.clip(min=0) ** 2, sides, 1) + np.tensordot(
            matrix.clip(max=0) ** 2, sides[:, ::-1], 1
        )
        return (
            _left((matrix @ self.sampling @ matrix.T).diagonal(), matrix**2 @ self.sampling.diagonal())
            * added
        )

    def rows(self) -> Influence:
        if self.influence is None:
            raise ValueError(
                "This needs the rows behind the estimates, and a saved result keeps only its "
                "numbers, as does a pooled one. "
                "Combine effects before saving or pooling them, or save the fit."
            )
        return self.influence


@dataclass(frozen=True, eq=False)
class Estimates:
    values: Array
    #: The derivatives of `values` in the estimates that each set of errors belongs to.
    terms: Mapping[Errors, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, values: Array, errors: Errors) -> "Estimates":
        return cls(values, {errors: np.eye(len(values))})

    @classmethod
    def join(cls, several: Sequence["Estimates"]) -> "Estimates":
        values, start = np.concatenate([each.values for each in several]), 0
        terms: dict[Errors, Array] = {}
        for each in several:
            for errors, jacobian in each.terms.items():
                whole = terms.setdefault(errors, np.zeros((len(values), jacobian.shape[1])))
                whole[start : start + len(jacobian)] = jacobian
            start += len(each.values)
        return cls(values, terms)

    def transform(self, values: Any, jacobian: Any) -> "Estimates":
        """Functions of these estimates that have these values and derivatives: the delta method."""
        terms = {errors: np.atleast_2d(jacobian) @ own for errors, own in self.terms.items()}
        return Estimates(np.atleast_1d(np.asarray(values, dtype=float)), terms)

    def contrast(self, matrix: Any) -> "Estimates":
        return self.transform(np.asarray(matrix) @ self.values, matrix)

    def each(self, function: Callable[[Array], Array], derivative: Callable[[Array], Array]) -> "Estimates":
        return self.transform(function(self.values), np.diag(derivative(self.values)))

    def __getitem__(self, position: int) -> "Estimates":
        terms = {errors: own[[position]] for errors, own in self.terms.items() if own[position].any()}
        return Estimates(self.values[[position]], terms)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def errors(self) -> Errors:
        """Their own errors, with no rows."""
        mapped = [replace(errors, influence=None).mapped(own) for errors, own in self.terms.items()]
        nothing = np.zeros((len(self), len(self)))
        sampling = sum((each.sampling for each in mapped), nothing)
        floor, apart = nothing, sampling.diagonal()
        if len(mapped) > 1:
            jacobian = np.hstack(list(self.terms.values()))
            sampling = jacobian @ covariance([errors.rows() for errors in self.terms]) @ jacobian.T
            floor = np.diag((_SOLVER_PRECISION**2 * apart - sampling.diagonal()).clip(min=0.0))
        sides = [_left(sampling.diagonal(), apart) * each.sides for each in mapped if each.sides is not None]
        return Errors(
            None,
            sampling,
            sum((each.bias for each in mapped), nothing[0]),
            sum((each.bias_variance for each in mapped), floor),
            [part for each in mapped for part in each.parts],
            min((each.most_dof for each in mapped), default=np.inf),
            np.sum(sides, axis=0) if sides else None,
        )

    @property
    def variance(self) -> Array:
        """Of each estimate, about its estimated bias."""
        return self.errors.covariance.diagonal().clip(min=0.0)

    def cov(self) -> Array:
        """The mean products of their errors, bias included."""
        errors = self.errors
        return errors.covariance + np.outer(errors.bias, errors.bias)

    @cached_property
    def dof(self) -> Array:
        """Welch's (1947) and Satterthwaite's (1946) degrees of freedom, over the arms.

        An arm of few rows or clusters can look quiet by chance. So they are no more than equal noise in the
        arms would give (Imbens and Kolesár, 2016).
        """
        errors = self.errors
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            seen = _pooled_dof([(part, part.covariance) for part in errors.parts])
            expected = _pooled_dof(
                [(part, part.expected) for part in errors.parts if part.expected is not None]
            )
            seen = seen * (self.variance / errors.sampling.diagonal()) ** 2
        return np.fmin(np.fmin(seen, expected), errors.most_dof).clip(min=1.0)

    def influences(self) -> list[Influence]:
        return [errors.rows().mapped(own) for errors, own in self.terms.items()]

    def __reduce__(self) -> tuple[Any, ...]:
        """People share results, so only the numbers are saved."""
        return Estimates.of, (self.values, self.errors)


def _pooled_dof(parts: Sequence[tuple[Part, Array]]) -> Array:
    shares: dict[Hashable, Any] = {}
    dofs: dict[Hashable, float] = {}
    for part, matrix in parts:
        shares[part.key] = shares.get(part.key, 0.0) + matrix.diagonal().clip(min=0.0)
        dofs[part.key] = min(dofs.get(part.key, np.inf), part.dof)
    return np.divide(sum(shares.values()) ** 2, sum(shares[key] ** 2 / dofs[key] for key in shares))


def _left(together: Array, apart: Array) -> Array:
    """The share of the variance that does not cancel. What does takes its lopsidedness with it."""
    return np.divide(together, apart, out=np.ones(len(apart)), where=apart > 0).clip(0.0, 1.0)[:, None, None]
