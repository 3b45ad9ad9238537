"""Coverage for times to an event, rates, regression, surveys and imputation: `python -m benchmarks.outcomes
[runs] [name]`."""

import sys
from functools import cache, partial
from importlib import import_module

import numpy as np
import pandas as pd
from scipy.special import expit

from dowhy_balancing import BalancingWeights, Calibration, pool

from .harness import show, simulate_each


def hazards(X, t, curved):
    """Of the event and of leaving. Frail treated patients leave early."""
    frailty = (
        0.8 * X[:, 0] + 0.5 * X[:, 2] if not curved else np.abs(X[:, 0]) - 0.8 + 0.6 * (X[:, 1] * X[:, 2] > 0)
    )
    return 0.15 * np.exp(frailty - 0.5 * t), 0.12 * np.exp(
        (frailty if curved else 0.9 * X[:, 0] + 0.5 * X[:, 2]) * t
    )


def assigned(rng, X, curved):
    return rng.random(len(X)) < expit(0.6 * X[:, 0] + 0.4 * X[:, 1] + curved * (0.8 * np.abs(X[:, 0]) - 0.6))


def informative_censoring(seed, n=3000, curved=False, width=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width))
    t = assigned(rng, X, curved)
    failure, leaving = (rng.exponential(size=n) / each for each in hazards(X, t, curved))
    return X, t, np.minimum(failure, leaving), failure <= leaving


@cache
def survival_truth(curved):
    """The differences in risk and in restricted mean at 5, and each arm's survival at 1 to 5."""
    X = np.random.default_rng(0).normal(size=(2_000_000, 4))
    rates = [hazards(X, t, curved)[0] for t in (0, 1)]
    curves = np.array([[np.exp(-each * time).mean() for time in range(1, 6)] for each in rates])
    means = [(-np.expm1(-5 * each) / each).mean() for each in rates]
    return curves[0, -1] - curves[1, -1], means[1] - means[0], curves


def survival(seed, n=3000, curved=False):
    X, t, time, event = informative_censoring(seed, n, curved)
    fit, (risk, rmst, curves) = BalancingWeights().fit(X, t), survival_truth(curved)
    study = fit.survival(time, event)
    band = study.curves(np.arange(1, 6), simultaneous=True).loc[True]
    return {
        "risk": (study.risk(5), risk),
        "risk, Kaplan–Meier": (fit.survival(time, event, "independent").risk(5), risk),
        "restricted mean": (study.rmst(5), rmst),
        "treated curve, simultaneous": (band, curves[1]),
    }


def proportional(seed, n=1500):
    """Marginal hazards are proportional, with a ratio of 0.6. Another cause competes in the second
    estimate."""
    from scipy.special import ndtr

    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    t = assigned(rng, X, True)
    failure = -np.log(ndtr(0.7 * X[:, 0] + np.sqrt(0.51) * rng.normal(size=n))) / (0.2 * 0.6**t)
    leaving, other = (
        np.minimum(rng.exponential(size=n) / (0.1 * np.exp(0.8 * X[:, 0] * t)), 8),
        rng.exponential(10, n),
    )
    fit, ends = BalancingWeights().fit(X, t), np.array([leaving, failure, other])
    incidence = [rate / (rate + 0.1) * -np.expm1(-4 * (rate + 0.1)) for rate in (0.2, 0.12)]
    return {
        "hazard ratio": (fit.survival(np.minimum(failure, leaving), failure <= leaving).hazard_ratio(), 0.6),
        "competing risk": (
            fit.survival(ends.min(axis=0), ends.argmin(axis=0)).risk(4),
            incidence[1] - incidence[0],
        ),
    }


def rates(seed, n=1500):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    t, years = assigned(rng, X, True), rng.uniform(0.2, 4, n)
    level = 0.05 + 0.2 * np.abs(X[:, 0])
    events, mean = rng.poisson(years * level * 0.7**t * rng.gamma(2, 0.5, n)), 0.05 + 0.2 * np.sqrt(2 / np.pi)
    fit, data = (
        BalancingWeights().fit(X, t),
        pd.DataFrame({"t": t * 1, "events": events, "years": years, "sex": rng.integers(2, size=n)}),
    )
    data["y"] = t * (1 + data["sex"]) + 2 * np.abs(X[:, 0]) + X[:, 1] + rng.normal(size=n)
    data["ill"] = rng.random(n) < np.tanh(np.abs(X[:, 0])) * 0.5**t
    risk = np.tanh(np.abs(np.random.default_rng(0).normal(size=1_000_000))).mean()
    return {
        "rate difference": (fit.effect(events, exposure=years), -0.3 * mean),
        "rate ratio": (fit.effect(events, exposure=years, scale="rate_ratio"), 0.7),
        "Gaussian interaction": (fit.regression("y ~ t * sex", data)["t:sex"], 1.0),
        "binomial": (fit.regression("ill ~ t", data, "binomial")["t"], np.log((1 - risk) / (2 - risk))),
        "Poisson": (fit.regression("events ~ t", data, "poisson", exposure="years")["t"], np.log(0.7)),
    }


def survey(seed, strata=15, size=50):
    """Two clusters in each stratum, numbered 1 and 2. Effects vary by stratum and by cluster, and the old
    answer more often."""
    rng = np.random.default_rng(seed)
    stratum, unit = np.repeat(np.arange(strata), 2 * size), np.repeat(np.arange(2 * strata), size)
    level, n = np.linspace(-1, 1, strata), len(unit)
    X = rng.normal(size=(n, 3)) + 0.4 * rng.normal(size=(2 * strata, 3))[unit]
    t, weights = assigned(rng, X, True), 1.0 + stratum % 3
    y = (
        t * (1 + level[stratum] + 0.5 * rng.normal(size=2 * strata)[unit])
        + np.abs(X[:, 0])
        + X[:, 1]
        + rng.normal(size=n)
    )
    z = 2 * level[stratum] + X[:, 0] + 0.5 * rng.normal(size=2 * strata)[unit] + rng.normal(size=n)
    design, mean = (
        {"cluster": 1 + unit % 2, "strata": stratum},
        np.average(level, weights=1.0 + np.arange(strata) % 3),
    )
    raked = Calibration({"a": 0.0, "b": {True: 0.5, False: 0.5}}).fit(
        pd.DataFrame({"a": X[:, 0], "b": X[:, 1] > 0}), weights * np.exp(0.3 * X[:, 0])
    )
    return {
        "stratified effect": (BalancingWeights().fit(X, t, weights).effect(y, **design), 1 + mean),
        "raked mean": (raked.mean(z, **design), 2 * mean),
    }


def imputed(seed, n=800, count=10):
    """A confounder is missing in a third of the rows, and is drawn from its posterior in each arm."""
    rng = np.random.default_rng(seed)
    t = rng.random(n) < 0.5
    X = rng.normal(size=(n, 2)) + 0.5 * t[:, None]
    y, gaps = t + X.sum(axis=1) + rng.normal(size=n), rng.random(n) < expit(X[:, 1] - 1)
    known, effects = np.c_[np.ones(n), t, X[:, 1], y], []
    slopes, (squares,), *_ = np.linalg.lstsq(known[~gaps], X[~gaps, 0])
    for _ in range(count):
        noise = squares / rng.chisquare((~gaps).sum() - 4)
        drawn = rng.multivariate_normal(slopes, noise * np.linalg.inv(known[~gaps].T @ known[~gaps]))
        filled = np.where(gaps, known @ drawn + np.sqrt(noise) * rng.normal(size=n), X[:, 0])
        effects.append(BalancingWeights().fit(np.c_[filled, X[:, 1]], t).effect(y))
    return {"pooled effect": (pool(effects), 1.0)}


DESIGNS = {
    "informative censoring": survival,
    "curved censoring": partial(survival, curved=True),
    "small": partial(survival, n=400),
    "proportional": proportional,
    "rates and regression": rates,
    "survey": survey,
    "imputation": imputed,
}


def main(runs=200, *names):
    for name in names or DESIGNS:
        show(name, simulate_each(DESIGNS[name], int(runs)))


if __name__ == "__main__":
    import_module("benchmarks.outcomes").main(*sys.argv[1:])  # Workers find cached functions by their module.
