"""Weights that give one sample a population's margins (Deville and Särndal, 1992)."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Array
from ..data import Population, TreatedSample, read_sample
from ..data.frames import is_dask
from ..data.margins import Margins, Shares
from ..data.partitioned import read_partitioned
from ..data.treatment import UNTREATED
from ..errors import BalanceError, DataError, listing
from ..estimands import TreatmentMean
from ..estimation.equations import influence_on
from ..estimation.options import Options
from ..features import Means
from ..features.basis import Basis
from ..features.design import CentredDesign
from ..features.reference import Reference
from ..inference.influence import Influence
from ..methods import Recipe
from ..partitions import looked_up, totals
from ..solver import Capped, Floored, Penalty, Problem, solve
from ..weighting.kinds import Dual, DualWeights
from ..weighting.weighting import Weighting

#: A ridge that lets the closest weights show which margins cannot be met.
_RIDGE = 1e-3


def read_survey(X: Any, sample_weight: Any, margins: Margins, has_index: bool) -> TreatedSample:
    """The sample, with the margins' features as its covariates."""
    if is_dask(X):
        features = X.map_partitions(
            margins.features, meta={f"margin {at}": float for at in range(len(margins.sources))}
        )
        sample = read_partitioned(
            features,
            (features["margin 0"] * 0).fillna(0).rename(None),
            sample_weight,
            None,
            None,
            UNTREATED,
            None,
        )
    else:
        features = margins.features(X)
        sample = read_sample(
            features if has_index else features.to_numpy(),
            np.zeros(len(X)),
            sample_weight,
            treatment_type=UNTREATED,
        )
    present = {
        str(column.name).removeprefix("margin ").removeprefix("x")
        for column in sample.covariates.columns
        if not column.has_gaps
    }
    if gappy := {source: None for at, source in enumerate(margins.sources) if str(at) not in present}:
        raise DataError(
            f"The column {listing(map(repr, gappy))} is missing in some rows. Fill in those values, "
            "drop those rows, "
            'or give the population\'s share of the level "missing".'
        )
    means, targets = means_of(sample), margins.targets
    categories = [each.name for each in margins.margins if isinstance(each, Shares)]
    for (name, target), mean, source in zip(targets.items(), means, margins.sources, strict=True):
        if source in categories and (mean > 0) != (target > 0):
            where = (
                "sample, but no share of the population" if mean else "population, but no row in the sample"
            )
            raise DataError(
                f"{name} is in the {where}. Check that the margin of {source!r} names each level as "
                "the data do, or merge levels."
            )
    return sample


def means_of(sample: TreatedSample, shares: Array | None = None) -> Array:
    own = sample.moments.overall_mean if shares is None else sample.covariates.sums(sample.rows, shares)
    return own + sample.covariates.origin


def rake(sample: TreatedSample, margins: Margins, recipe: Recipe, bounds: tuple[float, float]) -> Weighting:
    schema, targets = sample.covariates.schema, margins.targets
    centre = targets.to_numpy() - schema.origin
    population = Population(
        replace(schema, values=centre[None]),
        np.zeros(1, dtype=int),
        np.ones(1),
        internal=False,
        sampled=False,
    )
    basis = Basis([Means()], Reference(sample), None)
    # A column that never varies can still be missed.
    basis.factor[1:] = np.where(
        basis.factor[1:] > 0, basis.factor[1:], 1 / np.maximum(np.abs(targets.to_numpy()), 1.0)
    )
    design, dispersion = (
        CentredDesign(basis, sample.covariates, sample.rows, np.r_[1.0, centre]),
        recipe.dispersion_for(0.0),
    )
    dispersion = Floored(dispersion, bounds[0]) if bounds[0] > dispersion.bounds[0] else dispersion
    dispersion = Capped(dispersion, bounds[1]) if np.isfinite(bounds[1]) else dispersion
    target = np.eye(basis.width)[0]
    problem = Problem(design, sample.base(sample.rows), target, dispersion, Penalty(0 * target, 0 * target))
    if not (solution := solve(problem)).solved:
        gaps = np.abs(
            solve(replace(problem, penalty=Penalty(0 * target, _RIDGE * (1 - target)))).imbalance[1:]
        )
        worst = np.argsort(-gaps, kind="stable")[: max(np.count_nonzero(gaps > gaps.max() / 2), 1)]
        within = " within these bounds" * bool(np.isfinite(bounds).any())
        raise BalanceError(
            f"No weights{within} give the sample the margins of {listing(targets.index[worst])}. "
            "Check their units, and that they lie "
            f"within the sample's range; or merge levels{', or widen the bounds' * bool(within)}.",
            list(dict.fromkeys(margins.sources[at] for at in worst)),
        )
    values = problem.base * solution.weights
    arm = DualWeights(
        arm=None,
        coefficient=1.0,
        population=population,
        rows=sample.rows,
        values=values / values.sum(),
        design=design,
        dual=Dual(problem, solution),
    )
    return Weighting(sample, TreatmentMean(0), recipe, basis, [arm])


def size_influence(sample: TreatedSample, size: float, options: Options) -> Influence:
    """Of the sum of the sampling weights. Strata centre their own totals, and otherwise that is done here."""
    column, clusters = size * sample.base(sample.rows), options.cluster
    if clusters is None:
        column = column - size / len(sample)
    elif clusters.strata is None:
        column = column - looked_up(
            size / clusters.count / totals(clusters.codes).clip(min=1), clusters.codes
        )
    return influence_on(sample, [column], options)
