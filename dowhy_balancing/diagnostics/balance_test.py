"""Tests balance on functions that the weights were not asked to balance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, ndtri, stdtr

from .._types import Array
from ..data import Covariates
from ..estimation.estimate import Estimate
from ..estimation.noise import corrected_noise
from ..features import FeatureBlock, as_blocks
from ..features.basis import Basis
from ..features.design import CentredDesign
from ..features.doses import Crossed, Dose
from ..features.probes import Probes
from ..inference.influence import products
from ..inference.summary import Report, Summary
from ..solver.concentration import truncated
from ..solver.loss import gram
from ..solver.ridge import RidgeFit
from ..weighting.kinds import Weights
from ..weighting.weighting import Weighting


@dataclass(frozen=True, repr=False)
class BalanceTest(Report):
    """If the weights are the true Riesz representer, they balance every function up to chance."""

    #: For all the functions together, allowing for how many there are and how they correlate.
    p_value: float
    #: Each function's imbalance in SDs and its z statistic, worst first.
    table: pd.DataFrame
    #: The estimate less the augmented estimate.
    bias: float
    std_error: float
    #: The estimate without that bias.
    corrected: float

    @property
    def worst(self) -> str | None:
        return self.table.index[0] if len(self.table) else None

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def summary(self) -> Summary:
        lines = {"Functions tested": f"{len(self.table):,}", "p-value": f"{self.p_value:.2g}"}
        if len(self.table):
            first = self.table.iloc[0]
            lines["Worst"] = f"{self.worst} (imbalance {first['imbalance']:.2g} SD, z = {first['z']:.1f})"
        lines["Remaining bias"] = f"about {self.bias:.3g}"
        if self.std_error > 0:
            lines["Remaining bias"] += f", or {abs(self.bias) / self.std_error:.2f} standard errors"
        return Summary.of("Balance on functions that were not balanced", lines)


def run_balance_test(estimate: Estimate, features: Any) -> BalanceTest:
    weighting, clusters = estimate.weighting, estimate.options.cluster
    blocks: list[FeatureBlock] = [Probes()] if features is None else list(as_blocks(features))
    if not weighting.by_arm:
        blocks = [Crossed(inner=block, dose=Dose()) for block in blocks]
    probes = Basis(blocks, weighting.basis.reference, None)
    corrected, plain = estimate.augmented, estimate.plain

    def probe(arm: Weights, table: Covariates, rows: Array) -> Array:
        """The outcome model's prediction, which is the function that matters most; then the others."""
        values = CentredDesign(probes, table, rows, np.zeros(probes.width)).take(np.arange(probes.width))
        values[:, 0] = 0.0
        if corrected.model and weighting.by_arm and weighting.statistic == "mean" and features is None:
            own_rows = table.values is weighting.sample.covariates.values
            values[:, 0] = corrected.model.predict(arm.arm, table, rows, own_rows) / (
                estimate.outcome.std() or 1.0
            )
        return values

    gaps, influence = np.zeros((2, probes.width)), np.zeros((len(weighting.sample), probes.width))
    arms = [arm for arm in weighting.reweighted if arm.coefficient]
    dof = min(_add_arm(weighting, arm, partial(probe, arm), gaps, influence) for arm in arms)
    dof = min(dof, clusters.dof) if clusters else dof

    covariance = products(list(influence.T), estimate.options.codes)
    spread = np.sqrt(covariance.diagonal())
    tested = np.flatnonzero(spread > 1e-7)  # The others lie in the span of what was balanced.
    z = -np.sign(gaps[1, tested]) * ndtri(
        stdtr(dof, -np.abs(gaps[1, tested]) / spread[tested]).clip(min=1e-300)
    )
    names = pd.Index([probes.labels[j][0] if j else "the predicted outcome" for j in tested], name="function")
    table = pd.DataFrame({"imbalance": gaps[0, tested], "z": z}, names).sort_values(
        "z", key=np.abs, ascending=False
    )
    correlation = covariance[tested][:, tested] / np.outer(spread[tested], spread[tested])
    p_value = _combined(z, correlation, has_outcome=0 in tested)
    return BalanceTest(
        p_value,
        table,
        plain.value - corrected.value,
        float(np.sqrt(estimate.estimates.variance[0])),
        corrected.value,
    )


def _add_arm(
    weighting: Weighting,
    arm: Weights,
    probe: Callable[[Covariates, Array], Array],
    gaps: Array,
    influence: Array,
) -> float:
    """Adds the arm's imbalance in each probe, its test statistic, and the latter's influence values."""
    design, population = arm.design, arm.population
    columns, ridge = np.flatnonzero(design.basis.factor), design.basis.limits.penalty
    if len(columns) > len(arm.rows) / 2 and not ridge[columns[1:]].all():
        binding = np.abs(design.sums(arm.values) if arm.dual is None else arm.dual.solution.theta)
        columns = np.union1d([0], np.argsort(-binding)[: len(arm.rows) // 4])
    columns = columns[:1000]
    matrix = design.take(columns)
    focus = arm.regression_weights
    focus = truncated(focus, min(0.7 * len(focus), 200))
    focus = focus / focus.mean()
    # A penalty leaves some imbalance in its features on purpose, and that is no evidence against the
    # weights. So the features are taken out of each probe almost whole, under a far lighter ridge.
    prior = np.diag(ridge[columns] / 100 + 1e-9 * focus.sum())
    inverse = np.linalg.inv(gram(matrix, focus) + prior)

    def linear(coefficients: Array, table: Covariates, rows: Array) -> Array:
        padded = np.zeros((design.basis.width, coefficients.shape[1]))
        padded[columns] = coefficients
        return design.predict(padded, table, rows)

    def damping(table: Covariates, rows: Array) -> Array:
        if arm.arm is None or arm.dual is None or weighting.sample.base_weights is not None:
            return np.ones((len(rows), 1))
        return 1 / (1 + np.abs(arm.predict(table, rows)[0]))[:, None]

    def over_target(function: Callable[[Covariates, Array], Array]) -> Array:
        terms = [
            np.reshape(factor, (-1, 1)) * function(table, population.rows)
            for factor, table in population.terms
        ]
        return np.sum(terms, axis=0)

    # A few heavy weights would drown the test. So each probe is shrunk where the weights are large, after
    # taking out what the balanced features say of it. For a logistic model that is the score test.
    values, shrunk = probe(design.covariates, arm.rows), damping(design.covariates, arm.rows)
    mass = (np.abs(arm.values) * shrunk[:, 0]) * len(arm.rows)
    explained = np.linalg.solve(gram(matrix, mass) + prior, matrix.T @ (values * mass[:, None]))
    damped = shrunk * (values - matrix @ explained)
    coefficients = inverse @ (matrix.T @ (damped * focus[:, None]))
    left = damped - matrix @ coefficients
    wanted = over_target(
        lambda *at: damping(*at) * (probe(*at) - linear(explained, *at)) - linear(coefficients, *at)
    )

    fit = RidgeFit(coefficients, prior.diagonal(), inverse, 1.0, focus, len(columns))
    scale, dof = corrected_noise(arm.values, np.ones(len(focus)), fit, matrix, None)
    sign, mean = np.sign(arm.coefficient), population.shares @ wanted
    gaps += sign * np.array(
        [arm.values @ values - population.shares @ over_target(probe), arm.values @ left - mean]
    )
    noise = scale[:, None] * left
    if arm.arm is not None and arm.dual is not None:
        # An arm that happens to lack a rare cell shows no variance there. The target's rows tell what it
        # would be.
        weights = 1 / damping(population.covariates, population.rows)[:, 0] - 1
        expected = (population.shares * weights / len(arm.rows)) @ (wanted - mean) ** 2
        seen = np.einsum("ij,ij->j", noise, noise)
        noise *= np.sqrt(np.clip(expected / np.maximum(seen, 1e-300), 1.0, 100.0))
    influence[arm.rows] += sign * noise
    if population.internal:
        influence[population.rows] -= sign * population.shares[:, None] * (wanted - mean)
    return dof


def _combined(z: Array, correlation: Array, has_outcome: bool) -> float:
    """Cauchy's combination of three tests: of the largest statistic, of all together, and of the
    outcome's."""
    if not len(z):
        return 1.0
    values, vectors = np.linalg.eigh(correlation)
    draws = np.random.default_rng(0).normal(size=(5000, len(z))) @ (vectors * np.sqrt(values.clip(min=0))).T
    simulated = (np.count_nonzero(np.abs(draws).max(axis=1) >= np.abs(z).max()) + 1) / (len(draws) + 1)
    # Heavy weights leave the correlations too noisy to invert. So the squares are summed as they are, and
    # referred to Satterthwaite's (1946) scaled χ².
    scale = values @ values / len(z)
    tests = [
        min(simulated, 2 * len(z) * ndtr(-np.abs(z).max())),
        chdtrc(len(z) / scale, z @ z / scale),
        *([2 * ndtr(-abs(z[0]))] if has_outcome else []),
    ]
    return float(np.arctan2(1, np.mean(1 / np.tan(np.pi * np.clip(tests, 1e-300, 0.99)))) / np.pi)
