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
    #: The ATT adjusted for the representation, less the ATT adjusted for X.
    bias: float
    #: A bound on its size.
    bound: float


def overlap_divergence(Z: Any, t: Any) -> float:
    """Estimate O(Z) = E[(treated density / control density)² | control].

    The density ratio is estimated by balancing weights, so O is the controls' number over their
    effective number. A sample cannot show a divergence much above its own size, and large values
    come out too small.

    Parameters
    ----------
    Z
        A representation of the covariates, with a row for each unit.
    t
        A binary treatment.

    Returns
    -------
    float
        One under perfect overlap, and more as overlap worsens.

    References
    ----------
    Clivio, D'Amour, Franks, Bruns-Smith, Holmes and Feller (2026).

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing.scores import overlap_divergence
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> overlap_divergence(X[:, :1], t) > overlap_divergence(X[:, 1:2], t)
    True
    """
    return float(np.mean(_density_ratio(read_sample(Z, t)) ** 2))


def confounding_bias(Z: Any, t: Any, control_outcome: Any, propensity: Any) -> ConfoundingBias:
    """Estimate the bias in the ATT from adjusting for Z in place of the covariates X.

    It is E Cov(m₀, density ratio | Z) over the controls, with additive splines for the means given
    Z.

    Parameters
    ----------
    Z
        A representation of the covariates, with a row for each unit.
    t
        A binary treatment.
    control_outcome, propensity
        m₀(X) and e(X) for each row, which are taken as true.

    Returns
    -------
    ConfoundingBias
        A named pair: the `bias`, and a `bound` on its size.

    References
    ----------
    Clivio, D'Amour, Franks, Bruns-Smith, Holmes and Feller (2026), Lemmas 3.1 and 4.1.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing.scores import confounding_bias
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> bias, bound = confounding_bias(X[:, 1:], t, X[:, 0], 1 / (1 + np.exp(-X[:, 0])))
    >>> 0 < bias <= bound
    True
    """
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
    """Estimate the least asymptotic variance of an estimator of the ATT that adjusts for Z.

    Parameters
    ----------
    Z
        A representation of the covariates, with a row for each unit.
    t, y
        A binary treatment, and the outcome.

    Returns
    -------
    float
        That variance, times the number of rows.

    References
    ----------
    Hahn (1998). Clivio, D'Amour, Franks, Bruns-Smith, Holmes and Feller (2026).

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing.scores import efficiency_bound
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> efficiency_bound(X[:, :1], t, y) > 0
    True
    """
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
