"""Overlap divergence, confounding bias and the efficiency bound of any representation, from data."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._types import Array
from ..data import TreatedSample, read_sample
from ..data.vectors import numbers_of, refuse_gaps
from ..estimands import ATT
from ..features import Means, Splines
from ..features.basis import Basis
from ..features.design import CentredDesign
from ..features.reference import Reference
from ..methods import resolve_method
from ..solver.ridge import fit_ridge
from ..weighting.arms import weigh


class ConfoundingBias(NamedTuple):
    #: Lemma 3.1: the ATT adjusted for the representation, less the ATT adjusted for X.
    bias: float
    #: Lemma 4.1: a bound on its size.
    bound: float


def overlap_divergence(Z: Any, t: Any) -> float:
    """O(Z) = E[(treated density / control density)² | control], which is one under perfect overlap.

    The density ratio is estimated by balancing weights, so O is the controls' number over their effective
    number. A sample cannot show a divergence much above its own size, and large values come out too small.
    """
    return float(np.mean(_density_ratio(read_sample(Z, t)) ** 2))


def confounding_bias(Z: Any, t: Any, control_outcome: Any, propensity: Any) -> ConfoundingBias:
    """From m₀(X) and e(X) for each row: E Cov(m₀, density ratio | Z) over the controls, and its bound."""
    sample = read_sample(Z, t)
    rows = sample.treatment.arms[sample.treatment.control]
    outcome, chance = (
        _column(sample, each, role)[rows]
        for each, role in ((control_outcome, "control outcome"), (propensity, "propensity"))
    )
    odds = chance / np.maximum(1 - chance, np.finfo(float).eps)
    left = [
        each - _regression(sample, rows, each, ridge=False)[rows] for each in (outcome, odds / odds.mean())
    ]
    return ConfoundingBias(float(np.mean(left[0] * left[1])), float(left[0].std() * left[1].std()))


def efficiency_bound(Z: Any, t: Any, y: Any) -> float:
    """The least asymptotic variance, times n, of an estimator of the ATT that adjusts for Z."""
    sample = read_sample(Z, t)
    treated, controls = (sample.treatment.arms[arm] for arm in sample.treatment.compared)
    outcome, share = sample.whole_outcome(y), len(treated) / len(sample)
    residuals = outcome - _regression(sample, controls, outcome[controls], ridge=True)
    return float(
        residuals[treated].var() / share
        + np.mean((_density_ratio(sample) * residuals[controls]) ** 2) / (1 - share)
    )


def _density_ratio(sample: TreatedSample) -> Array:
    weighting = weigh(sample, ATT(), replace(resolve_method("auto", penalty=5.0), guard=None))
    return weighting.weights[sample.treatment.arms[sample.treatment.control]]


def _column(sample: TreatedSample, values: Any, role: str) -> Array:
    numbers = numbers_of(sample.own_rows(values, role), f"The {role}")
    refuse_gaps(np.isnan(numbers), f"The {role}", "Give every row a value.")
    return numbers


def _regression(sample: TreatedSample, rows: Array, values: Array, ridge: bool) -> Array:
    """An additive spline regression on these rows, evaluated on all."""
    basis, everyone = Basis([Means(), Splines()], Reference(sample), None), np.arange(len(sample))
    centre = basis.sums(sample.covariates, rows, np.full(len(rows), 1 / len(rows)))
    matrix = CentredDesign(basis, sample.covariates, everyone, centre).take(np.arange(basis.width))
    curves = np.arange(basis.width)[basis.parts[1].span]
    return (
        matrix
        @ fit_ridge(
            matrix[rows], values, np.ones(len(rows)), [curves] if ridge and len(curves) else []
        ).coefficients
    )
