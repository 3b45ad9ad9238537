"""Tests balance on functions that the weights were not asked to balance."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri, stdtr

from .._types import Array
from ..features import as_blocks
from ..features.basis import Basis, CentredDesign
from ..features.doses import Crossed, Dose
from ..features.probes import Probes
from ..inference.arm import WeightedArm
from ..inference.concentration import tempered
from ..inference.noise import corrected_noise
from ..inference.outcome import CrossFitting
from ..inference.ridge import RidgeFit
from ..inference.summary import Report, Summary
from ..solver.loss import gram
from .estimate import Estimate
from .quantiles import estimate_for


@dataclass(frozen=True, repr=False)
class BalanceTest(Report):
    """If the weights are the true Riesz representer, they balance every function up to chance."""

    #: For the largest of the statistics, allowing for how many there are and how they correlate.
    p_value: float
    #: Each function's imbalance in SDs and its z statistic, worst first.
    table: pd.DataFrame
    #: The estimate less the augmented estimate: the correction of equation 9.
    bias: float
    std_error: float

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


def run_balance_test(estimate: Estimate, features: Any, std_error: float) -> BalanceTest:
    weighting, clusters = estimate.weighting, estimate.analysis.clusters
    blocks = [Probes()] if features is None else list(as_blocks(features))
    if weighting.arms[0].arm is None:
        blocks = [Crossed(inner=block, dose=Dose()) for block in blocks]
    probes = Basis(blocks, weighting.basis.reference, None)
    gaps, influence = np.zeros(probes.width - 1), np.zeros((len(weighting.sample), probes.width - 1))
    dof = np.inf
    for arm in (arm for arm in weighting.reweighted if arm.coefficient):
        dof = min(dof, _add_arm(arm, probes, gaps, influence))
    if clusters is not None:
        influence = (
            sparse.csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters))))) @ influence
        )
        dof = min(dof, len(np.unique(clusters)) - 1)

    covariance = influence.T @ influence
    spread = np.sqrt(covariance.diagonal())
    tested = np.flatnonzero(spread > 1e-7)  # The others lie in the span of what was balanced.
    z = -np.sign(gaps[tested]) * ndtri(stdtr(dof, -np.abs(gaps[tested]) / spread[tested]).clip(min=1e-300))
    names = pd.Index([probes.labels[j + 1][0] for j in tested], name="function")
    table = pd.DataFrame({"imbalance": gaps[tested], "z": z}, names).sort_values(
        "z", key=np.abs, ascending=False
    )
    correlation = covariance[tested][:, tested] / np.outer(spread[tested], spread[tested])

    analysis = estimate.analysis
    augmented = replace(analysis, cross_fitting=analysis.cross_fitting or CrossFitting("auto"))
    corrected = estimate if estimate.model else estimate_for(weighting, estimate.outcome, augmented)
    plain = estimate_for(weighting, estimate.outcome, replace(analysis, cross_fitting=None))
    return BalanceTest(
        _chance_of_more(np.abs(z), correlation), table, plain.value - corrected.value, std_error
    )


def _add_arm(arm: WeightedArm, probes: Basis, gaps: Array, influence: Array) -> float:
    """Adds the arm's imbalance in what its own features leave of each probe, and its influence values."""
    design, population = arm.design, arm.population
    assert design is not None
    columns, ridge = np.flatnonzero(design.basis.factor), design.basis.limits.penalty
    if len(columns) > len(arm.rows) / 2 and not ridge[columns[1:]].all():
        binding = np.abs(design.sums(arm.shares) if arm.dual is None else arm.dual.solution.theta)
        columns = np.union1d([0], np.argsort(-binding)[: len(arm.rows) // 4])
    columns = columns[:1000]
    matrix = design.take(columns)
    focus = np.abs(arm.shares) if arm.dual is None else arm.dual.curvature
    focus = tempered(focus, min(0.7 * len(focus), 200))
    focus = focus * (focus.sum() / (focus @ focus))
    inverse = np.linalg.inv(gram(matrix, focus) + np.diag(ridge[columns] + 1e-9 * focus.sum()))

    probed, every = (
        CentredDesign(probes, design.covariates, arm.rows, np.zeros(probes.width)),
        np.arange(1, probes.width),
    )
    values = probed.take(every)
    coefficients = np.zeros((design.basis.width, len(every)))
    coefficients[columns] = inverse @ (matrix.T @ (values * focus[:, None]))
    left = values - matrix @ coefficients[columns]
    wanted = sum(
        np.reshape(factor, (-1, 1))
        * (
            replace(probed, covariates=table, rows=population.rows).take(every)
            - design.predict(coefficients, table, population.rows)
        )
        for factor, table in population.terms
    )
    fit = RidgeFit(coefficients, ridge, inverse, 1.0, focus, len(columns))
    scale, dof = corrected_noise(arm.shares, np.ones(len(focus)), fit, matrix, None)
    sign, mean = np.sign(arm.coefficient), population.shares @ wanted
    gaps += sign * (arm.shares @ left - mean)
    influence[arm.rows] += sign * scale[:, None] * left
    if population.internal:
        influence[population.rows] -= sign * population.shares[:, None] * (wanted - mean)
    return dof


def _chance_of_more(statistics: Array, correlation: Array) -> float:
    """The chance that the largest of normal statistics with this correlation is as large as was seen."""
    if not len(statistics):
        return 1.0
    values, vectors = np.linalg.eigh(correlation)
    draws = (
        np.random.default_rng(0).normal(size=(5000, len(values))) @ (vectors * np.sqrt(values.clip(min=0))).T
    )
    simulated = (np.count_nonzero(np.abs(draws).max(axis=1) >= statistics.max()) + 1) / (len(draws) + 1)
    return float(min(simulated, 2 * len(statistics) * stdtr(1e12, -statistics.max())))
