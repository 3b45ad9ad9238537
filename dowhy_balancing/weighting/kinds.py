"""The kinds of weights. Each knows how its own estimation enters the error of a weighted sum.

For weights w, a target population with shares q, and the regression m of a score s on the covariates,

    error of Σ w s  =  Σ w (s − m)  +  (Σ q m − E m)  +  (Σ w m − Σ q m)
                          noise     sampling of covariates    imbalance

(Ben-Michael, Feller, Hirshberg and Zubizarreta, 2021, equation 7). The first two make up each row's
influence.
"""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np

from .._types import Array
from ..data import Covariates, Population
from ..features.design import CentredDesign
from ..solver import Capped, Problem, Solution
from ..solver.loss import gram

W = TypeVar("W", bound="Weights")

#: A ridge that only settles collinear features.
_JITTER = 1e-12


@dataclass(frozen=True)
class Linearisation:
    """The three terms of the error."""

    #: On the rows of the weights.
    noise: Array
    #: On the population's rows.
    sampling: Array
    bias: float = 0.0
    bias_variance: float = 0.0
    #: Degrees of freedom of the sum of squared noise.
    dof: float = np.inf


@dataclass(frozen=True)
class Dual:
    """The problem that gave a set of weights, and its solution."""

    problem: Problem
    solution: Solution

    @property
    def curvature(self) -> Array:
        """Each row's weight in the regression that balancing implicitly runs."""
        return self.problem.base * self.solution.curvature

    def regression(self, scores: Array) -> tuple[Array, Array]:
        """The coefficients and fitted values by which balancing adjusts `scores`, to first order."""
        penalty, theta = self.problem.penalty, self.solution.theta
        ridge = penalty.ridge.copy()
        for norm in penalty.norms:
            if norm.order != 2:
                raise ValueError(
                    'variance="sandwich" supports only the default norms and "l2". Use variance="auto".'
                )
            length = np.linalg.norm(theta[norm.columns])
            ridge[norm.columns] = norm.ridge + (norm.tolerance / length if length else 1 / _JITTER)
        binding = np.flatnonzero((penalty.tolerance == 0) | (theta != 0))
        coefficients = np.zeros(len(ridge))
        coefficients[binding], fitted = _regress(
            self.problem.design.view(binding), self.curvature, scores, ridge[binding]
        )
        return coefficients, fitted

    def on(self, kept: Array, design: CentredDesign) -> "Dual":
        """For some of the rows, whose design this is."""
        problem, solution, dispersion = self.problem, self.solution, self.problem.dispersion
        if isinstance(dispersion, Capped):
            dispersion = Capped(dispersion.inner, dispersion.cap[kept])
        return Dual(
            replace(problem, design=design, base=problem.base[kept], dispersion=dispersion),
            replace(solution, weights=solution.weights[kept], curvature=solution.curvature[kept]),
        )


def _regress(matrix: Any, weights: Array, scores: Array, ridge: Array) -> tuple[Array, Array]:
    coefficients = np.linalg.solve(
        gram(matrix, weights) + np.diag(ridge + _JITTER), (weights * scores) @ matrix
    )
    return coefficients, matrix @ coefficients


@dataclass(frozen=True, kw_only=True, eq=False)
class Weights:
    """Weights with no estimating equations, which are taken as fixed. The other kinds refine this one."""

    #: None where the rows are those of every arm together.
    arm: int | None
    #: The factor on their weighted mean in the estimate.
    coefficient: float
    population: Population
    rows: Array
    #: They sum to one, unless they are signed.
    values: Array
    #: The features on these rows, measured from the population's means.
    design: CentredDesign
    #: The problem that gave these weights and no others, if there was one.
    dual: Dual | None = None
    #: Each row's influence on `coefficient`, where that is estimated.
    coefficient_influence: Array | None = None
    #: The size of the functional, which the solver saw at unit size.
    unit: float = 1.0

    is_reweighted: ClassVar[bool] = True
    is_normalised: ClassVar[bool] = True

    def as_kind(self, kind: type[W], **changes: Any) -> W:
        return kind(**{**{field.name: getattr(self, field.name) for field in fields(Weights)}, **changes})

    @property
    def is_solved(self) -> bool:
        """Whether the weights have the balance that was asked of them."""
        return self.dual is None or self.dual.solution.solved

    @property
    def regression_weights(self) -> Array:
        """How much each row matters to a regression that is to correct these weights."""
        return np.abs(self.values) if self.dual is None else self.dual.curvature

    def centred(self, scores: Array) -> Array:
        return scores - self.values @ scores if self.is_normalised else scores

    def linearise(self, scores: Array) -> Linearisation:
        """The sandwich's error of Σ values × scores: each row's derivative in its own sampling weight."""
        return Linearisation(self.values * self.centred(scores), np.zeros_like(self.population.shares))

    def sampling(self, values: Array) -> Array:
        """The error of the target's mean of `values`, on its rows."""
        return self.population.influence(values)

    def residuals(self, scores: Array) -> Array:
        """What the features leave of `scores`."""
        basis, weights = self.design.basis, self.regression_weights
        columns = np.flatnonzero(basis.factor)
        ridge = basis.limits.penalty[columns] * (self.values @ self.values)
        return scores - _regress(self.design.view(columns), weights, scores, ridge)[1]

    def predict(self, covariates: Covariates, rows: Array) -> tuple[Array, int]:
        """The weights, averaging one, that other rows would have; and how many of those were capped."""
        raise NotImplementedError

    def on(self: W, kept: Array) -> W:
        """Without some rows that have no weight."""
        design = replace(self.design, rows=self.rows[kept])
        return replace(
            self,
            rows=design.rows,
            values=self.values[kept],
            design=design,
            dual=self.dual and self.dual.on(kept, design),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Unweighted(Weights):
    """An arm that is its own target, and has only its sampling weights."""

    is_reweighted = False

    def predict(self, covariates: Covariates, rows: Array) -> tuple[Array, int]:
        return np.ones(len(rows)), 0


@dataclass(frozen=True, kw_only=True, eq=False)
class DualWeights(Weights):
    """The solution of one balancing problem."""

    dual: Dual

    def linearise(self, scores: Array) -> Linearisation:
        coefficients, fitted = self.dual.regression(centred := self.centred(scores))
        expected = self.population.apply(partial(self.design.predict, coefficients))
        # What the regression leaves has a weighted mean of its own under a logistic link. It is the target's.
        left = (self.values @ (centred - fitted)) * self.population.shares
        return Linearisation(self.values * (centred - fitted), self.population.influence(expected) - left)

    def predict(self, covariates: Covariates, rows: Array) -> tuple[Array, int]:
        """An exponential link explodes beyond the rows of the fit, so none gets more than its largest."""
        solution, dispersion = self.dual.solution, self.dual.problem.dispersion
        link = dispersion.inner if isinstance(dispersion, Capped) else dispersion
        with np.errstate(over="ignore"):
            weights = link.evaluate(self.design.predict(solution.theta, covariates, rows))[1]
        if link.bounds[0] < 0 and link is dispersion:
            return weights, 0  # A linear link does not explode.
        largest = solution.weights.max()
        return np.minimum(weights, largest), int(np.count_nonzero(weights > largest * (1 + 1e-9)))


@dataclass(frozen=True, kw_only=True, eq=False)
class EnergyWeights(DualWeights):
    """They all but interpolate, so their regression leaves no residuals. Like WeightIt, take them as
    fixed."""

    linearise = Weights.linearise


@dataclass(frozen=True, kw_only=True, eq=False)
class SignedWeights(DualWeights):
    """The Riesz representer of a functional, over all the rows. It need not sum to one."""

    is_normalised = False


@dataclass(frozen=True, kw_only=True, eq=False)
class JointWeights(Weights):
    """One arm's part of a problem that gave both arms their weights."""

    joint: Dual

    @property
    def is_solved(self) -> bool:
        return self.joint.solution.solved


@dataclass(frozen=True, kw_only=True, eq=False)
class PropensityWeights(JointWeights):
    """From one logistic model of the treatment, through which every row of either arm has an influence."""

    def linearise(self, scores: Array) -> Linearisation:
        mass = self.joint.problem.base * self.joint.solution.weights
        spread = np.zeros(len(mass))
        spread[self.rows] = self.centred(scores)
        adjustment = mass * self.joint.regression(spread)[1] / mass[self.rows].sum()
        return Linearisation(self.values * spread[self.rows], -adjustment)

    def sampling(self, values: Array) -> Array:
        """The overlap population comes from the same model, and moves with it."""
        if self.population.influence_shares is None or self.joint.problem.penalty.norms:
            return super().sampling(values)
        centred = values - self.population.shares @ values
        return self.population.shares * (centred - self.joint.regression(centred)[1])
