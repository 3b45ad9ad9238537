"""Solves a moment under a set of weights, and follows each row's influence through both."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._types import Array
from ..data import Sample
from ..data.identity import Rows
from ..data.strata import check_strata
from ..inference.estimates import Errors, Part
from ..inference.influence import Influence, products
from ..partitions import assigned
from ..weighting.kinds import Linearisation, Weights
from .corrected import corrected_linearisation
from .moments import Moment, Score
from .options import Options
from .reach import effective_units, widened


def errors_of(
    moment: Moment, theta: Array, arms: Sequence[Weights], sample: Sample, options: Options
) -> Errors:
    """Of `theta`, which solves `moment`."""
    nothing, count = np.zeros_like(sample.weights), len(theta)
    columns, outside = [nothing] * count, {}  # type: ignore[var-annotated]
    bias, bias_variance, dofs = np.zeros(count), np.zeros(count), np.full(len(arms), np.inf)
    for at, arm in enumerate(arms):
        for equation, score in moment.scores(theta, arms, at).items():
            found = linearised(arm, score, options)
            own, other = arm.population.by_sample(found.sampling)
            column = columns[equation] + assigned(nothing, (arm.rows, found.noise))
            columns[equation] = (
                column if own is None else column + assigned(nothing, (arm.population.rows, own))
            )
            if other is not None:
                outside[equation] = outside.get(equation, 0.0) + other
            bias[equation] += found.bias
            bias_variance[equation] += found.bias_variance
            dofs[at] = min(dofs[at], found.dof)

    influence = influence_on(sample, columns, options)
    if (target := arms[0].population.outside) is not None:
        others = [outside.get(equation, np.zeros(len(target))) for equation in range(count)]
        influence = replace(influence, outside=Influence(others, Rows.of(target)))
    parts = [
        Part(
            (arm.arm, len(arm.rows)),
            products(
                [each[arm.rows] for each in columns],
                None if options.codes is None else options.codes[arm.rows],
            ),
            dof,
            np.diag(np.eye(count)[at] / effective_units(arm, options.codes)) if count == len(arms) else None,
        )
        for at, (arm, dof) in enumerate(zip(arms, dofs, strict=True))
        if np.isfinite(dofs).any()
    ]
    if parts and influence.outside:
        parts.append(Part(None, products(influence.outside.columns), np.inf))
    errors = Errors.of(influence, bias, np.diag(bias_variance), parts)
    spread = np.sqrt(errors.covariance.diagonal())
    mapped = errors.mapped(-np.linalg.inv(moment.jacobian(theta, arms, spread)))
    return (
        mapped
        if options.variance == "sandwich"
        else widened(mapped, moment.reaches(theta, arms, errors, options.codes))
    )


def influence_on(sample: Sample, columns: Sequence[Array], options: Options) -> Influence:
    """The sandwich has R's factor for G clusters. Otherwise their leverage is already in `columns`."""
    clusters = options.cluster
    correction = 1.0
    if clusters and clusters.strata is not None:
        check_strata(clusters)  # Each stratum has a factor of its own.
    elif clusters and options.variance == "sandwich":
        correction = clusters.count / (clusters.count - 1)
    return Influence(columns, sample.identity, clusters, correction)


def linearised(arm: Weights, score: Score, options: Options) -> Linearisation:
    """For the rows at hand, their covariates are not sampled, and only the noise about a regression is
    left."""
    is_population, nothing = options.scope == "population", np.zeros_like(arm.population.shares)
    if options.variance != "sandwich":
        found = corrected_linearisation(
            arm,
            score.values,
            options.codes,
            regress=score.regress and (arm.is_reweighted or not is_population),
        )
    elif is_population:
        found = arm.linearise(score.values)
    else:
        found = Linearisation(arm.values * arm.residuals(score.values), nothing)
    if not is_population:
        return replace(found, sampling=nothing)
    return (
        found
        if score.imputed is None
        else replace(found, sampling=found.sampling + arm.sampling(score.imputed))
    )
