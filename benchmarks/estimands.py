"""Coverage of every estimand, in simulations whose truth has a closed form or comes from a huge draw."""

import sys
from functools import cache, partial

import numpy as np
from scipy import special

from dowhy_balancing import BalancingWeights
from dowhy_balancing.estimands import (
    AverageDerivative,
    DoseResponse,
    DoseShift,
    EffectAt,
    LinearFunctional,
    PolicyValue,
    QuantileEffect,
    TargetPopulation,
    TreatmentMean,
)

from .harness import show, simulate


def arms(rng, n):
    """Covariates, a binary treatment, and both potential outcomes."""
    X = rng.normal(size=(n, 3))
    untreated = X[:, 0] + X[:, 1] ** 2 / 2 + rng.normal(size=n)
    t = (rng.random(n) < special.expit(0.6 * X[:, 0] - 0.4 * X[:, 1])).astype(int)
    return X, t, untreated, untreated + 1 + X[:, 0]


def doses(rng, n):
    """Covariates, a dose, and the outcome as a function of the dose."""
    X = rng.normal(size=(n, 3))
    rest = X[:, 0] + X[:, 1] ** 2 / 2 + rng.normal(size=n)
    return (
        X,
        0.3 * X[:, 0] - 0.2 * X[:, 1] + rng.normal(size=n),
        lambda t: t + np.sin(t) + t * X[:, 2] / 2 + rest,
    )


def policy(X):
    return X[:, 0] > -0.5


def spread(m, X, t):
    """A contrast whose sign changes from row to row, which no weights of one sign can give."""
    return X[:, 0] * (m(X, 1) - m(X, 0))


def events(outcome):
    return (outcome > 1.5).astype(int)


@cache
def truths():
    X, _, low, high = arms(np.random.default_rng(10**6), 3_000_000)
    _, t, outcome = doses(np.random.default_rng(10**6), 3_000_000)
    risks = np.array([events(high).mean(), events(low).mean()])
    near = np.exp(-0.5 * ((X[:, 0] - 0.5) / 0.3) ** 2)
    return {
        "treatment mean": 1.5,
        "population as rows": 1.4,
        "population as means": 1.4,
        "policy value": np.where(policy(X), high, low).mean(),
        "effect at a point": np.average(high - low, weights=near),
        "own functional": 1.0,
        "median effect": np.median(high) - np.median(low),
        "upper quartile effect": np.quantile(high, 0.75) - np.quantile(low, 0.75),
        "risk ratio": risks[0] / risks[1],
        "odds ratio": np.exp(special.logit(risks[0]) - special.logit(risks[1])),
        "subgroup": 1 + np.sqrt(2 / np.pi),
        "three arms": 2.0,
        "slope": np.cov(t, t + np.sin(t))[0, 1] / t.var(),
        "average derivative": 1 + np.cos(t).mean(),
        "dose shift": (outcome(t + 0.5) - outcome(t)).mean(),
        "dose response": 1.5 + np.sin(1.0),
        "strong instrument": 1.0,
        "weak instrument": 1.0,
    }


def estimate(name, seed, n, **options):
    rng = np.random.default_rng(seed)
    if "instrument" in name:
        X, z, base, _ = arms(rng, n)
        hidden = rng.normal(size=n)
        t = hidden + X[:, 0] / 2 + (1.5 if name.startswith("strong") else 0.1) * z > 0.5
        return BalancingWeights().fit(X, z).complier_effect(base + t + 2 * hidden, t, **options)

    on_doses = {
        "slope": "ate",
        "average derivative": AverageDerivative(),
        "dose shift": DoseShift(0.5),
        "dose response": DoseResponse(1.0),
    }
    if name in on_doses:
        X, t, outcome = doses(rng, n)
        return BalancingWeights(target=on_doses[name]).fit(X, t).effect(outcome(t), **options)

    X, t, low, high = arms(rng, n)
    y = np.where(t, high, low)
    if name.endswith("ratio"):
        return BalancingWeights().fit(X, t).effect(events(y), scale=name.replace(" ", "_"), **options)
    if name == "subgroup":
        return BalancingWeights().fit(X, t).effect_by(y, X[:, 0] > 0, **options)[True]
    if name == "three arms":
        third = rng.random(n) < special.expit(X[:, 1] / 2 - 0.7)
        fit = BalancingWeights(treatment_value=2).fit(X, np.where(third, 2, t))
        return fit.effect(np.where(third, high + 1, y), **options)
    target = {
        "treatment mean": TreatmentMean(1),
        "population as rows": TargetPopulation(0.8 * rng.normal(size=(300, 3)) + 0.4),
        "population as means": TargetPopulation(means={"x0": 0.4}),
        "policy value": PolicyValue(policy),
        "effect at a point": EffectAt({"x0": 0.5}),
        "own functional": LinearFunctional(spread),
        "median effect": QuantileEffect(),
        "upper quartile effect": QuantileEffect(0.75),
    }[name]
    return BalancingWeights(target=target).fit(X, t).effect(y, **options)


def trial(name, truth, model, seed):
    return estimate(name, seed, 1000, outcome_model=model), truth, 1.0


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    for model in [None if each == "plain" else each for each in sys.argv[2:]] or [None, "auto"]:
        rows = [
            {"estimand": name, **simulate(partial(trial, name, truth, model), runs)}
            for name, truth in truths().items()
        ]
        show(f"1,000 rows, outcome_model={model}", rows)
