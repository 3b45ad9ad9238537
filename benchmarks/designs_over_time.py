"""Coverage for several arms and treatments, mediation, regimes and staggered adoption, under nonlinear
confounding.

Run as `python -m benchmarks.designs_over_time [runs] [name]`.
"""

import sys
from functools import cache, partial
from importlib import import_module

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from dowhy_balancing import BalancingWeights, DifferenceInDifferences, SequentialWeights

from .harness import show, simulate_each


def arms(seed, n=1500):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    level = np.abs(X[:, 0]) + 0.5 * X[:, 1] * X[:, 2]
    three = np.array(["a", "b", "c"])[
        (softmax(np.outer(level + X[:, 1] / 2, [0, 0.4, -0.5]), 1).cumsum(1) < rng.random((n, 1))).sum(1)
    ]
    both = pd.DataFrame(
        {
            "p": rng.random(n) < expit(0.7 * level - 0.5),
            "q": rng.random(n) < expit(0.5 * X[:, 1] - 0.5 * level),
        }
    )
    noise = level + X[:, 1] + rng.normal(size=n)
    y, z = noise + (three == "b") + 3 * (three == "c"), noise + both["p"] + 0.5 * (both["p"] & both["q"])
    means = BalancingWeights().fit(X, both).effect(z).arms
    return {
        "three arms": (BalancingWeights().fit(X, three).contrasts(y)["c", "b"], 2.0),
        "their overlap": (BalancingWeights(target="ato").fit(X, three).contrasts(y)["c", "b"], 2.0),
        "interaction of two": (means.contrast({(1, 1): 1, (1, 0): -1, (0, 1): -1, (0, 0): 1}), 0.5),
    }


def mediation(seed, n=1500):
    """The mediator is normal with variance 2 about 0.6 t, and its effect is curved and depends on the
    treatment."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    t = rng.random(n) < expit(0.8 * np.abs(X[:, 0]) - 0.6 + 0.4 * X[:, 1])
    m = 0.6 * t + X[:, 1] + rng.normal(size=n)
    y = t + m + 0.25 * m**2 + 0.5 * t * m + 1.5 * np.abs(X[:, 0]) + X[:, 1] + rng.normal(size=n)
    parts = BalancingWeights().fit(X, t).mediation(y, m)
    return {"direct": (parts.direct, 1.0), "indirect": (parts.indirect, 0.9 + 0.09)}


def three_periods(seed, n=3000):
    """Treatment raises the next period's confounder. Always against never is 3.25."""
    rng = np.random.RandomState(seed)
    v, state = rng.standard_normal(n), rng.standard_normal(n)
    X, t = (
        [pd.DataFrame({"v": v, "l": state})],
        [1 * (rng.random_sample(n) < expit(-0.2 + 0.5 * state + 0.3 * v))],
    )
    for _ in range(2):
        state = 0.5 * state + 0.4 * t[-1] + rng.standard_normal(n)
        X.append(pd.DataFrame({"l": state}))
        t.append(1 * (rng.random_sample(n) < expit(-0.4 + 0.5 * state + 0.3 * v + 0.5 * t[-1])))
    y = (
        1
        + t[0]
        + 0.75 * t[1]
        + 0.5 * t[2]
        + 0.5 * v
        + 0.5 * X[0]["l"]
        + X[1]["l"]
        + X[2]["l"]
        + rng.standard_normal(n)
    )
    weights = np.ones(n)
    for k in range(3):
        past = np.column_stack([*X[: k + 1], *t[:k]])
        weights /= LogisticRegression(C=1e6).fit(past, t[k]).predict_proba(past)[np.arange(n), t[k]]
    always, never = (np.average(y, weights=weights * (np.sum(t, axis=0) == each)) for each in (3, 0))
    found = {name: (SequentialWeights(name).fit(X, t).effect(y, 1, 0), 3.25) for name in ("auto", "entropy")}
    return {
        **found,
        "logistic, no interval": (
            pd.DataFrame({"estimate": [always - never], "lower": np.nan, "upper": np.nan}),
            3.25,
        ),
    }


def history(rng, n, periods, habit, forced=None, dropout=False):
    """Confounding through the size of a state that treatment raises. `habit` is how much a treatment tends to
    be kept."""
    state, last, y, present, X, t = np.zeros(n), np.full(n, 0.5), 0.0, np.ones(n, dtype=bool), [], []
    for period in range(periods):
        present &= (rng.random(n) > expit(np.abs(state) - 3.5)) | (period == 0) | (not dropout)
        state = 0.5 * state + 0.4 * last + rng.normal(size=n)
        drawn = rng.random(n) < expit(0.6 * np.abs(state) - 0.55 + habit * (2 * last - 1))
        last = 1.0 * (drawn if forced is None else forced(state))
        y = y + (0.5 * last + 1.5 * np.abs(state)) * np.sqrt(3 / periods)
        X.append(pd.DataFrame({"state": np.where(present, state, np.nan)}))
        t.append(np.where(present, last, np.nan))
    return X, t, np.where(present, y + rng.normal(size=n), np.nan)


@cache
def regime_truths(periods):
    rules = (lambda state: state < np.inf, lambda state: state > np.inf, lambda state: state > 0)
    return [history(np.random.default_rng(0), 1_000_000, periods, 0, rule)[2].mean() for rule in rules]


def regimes(seed, n=3000, periods=3, habit=0.3, dropout=True):
    X, t, y = history(np.random.default_rng(seed), n, periods, habit, dropout=dropout)
    fit, (always, never, rule) = SequentialWeights(missing="reweight").fit(X, t), regime_truths(periods)
    found = {"always against never": (fit.effect(y, 1, 0), always - never)}
    if periods == 3:
        found["a rule's mean"] = fit.means(y, [lambda past: past["state"] > 0])["rule"], rule
    return found


def panel(seed, n=1000, periods=6, width=3):
    """Trends and adoption both depend on the covariates' sizes. The effect grows by 0.2 in each period."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width))
    level, starts = np.abs(X[:, 0]) + 0.5 * X[:, 1], np.r_[np.arange(3, periods + 1, 2), np.inf]
    first = np.where(rng.random(n) < expit(0.7 * level - 0.6), rng.choice(starts[:-1], n), np.inf)
    unit, time = np.repeat(np.arange(n), periods), np.tile(np.arange(1, periods + 1), n)
    effect = np.where(time >= first[unit], 1 + 0.2 * (time - first[unit]), 0.0)
    y = (
        (rng.normal(size=n) + X[:, 2])[unit]
        + 0.4 * time * level[unit]
        + effect
        + rng.normal(size=n * periods)
    )
    data = pd.DataFrame(X[unit]).add_prefix("x").assign(unit=unit, time=time, first=first[unit], y=y)
    return data, np.mean(
        [1 + 0.2 * (time - start) for start in starts[:-1] for time in range(int(start), periods + 1)]
    )


def staggered(seed, n=1000, control="never_treated"):
    data, truth = panel(seed, n)
    did = DifferenceInDifferences(control=control).fit(
        data, outcome="y", unit="unit", time="time", cohort="first", covariates=["x0", "x1", "x2"]
    )
    study = did.event_study().to_frame(simultaneous=True)
    return {
        "overall": (did.effect(), truth),
        "event study, simultaneous": (study, np.where(study.index >= 0, 1 + 0.2 * study.index, 0)),
    }


DESIGNS = {
    "arms": arms,
    "mediation": mediation,
    "three periods": three_periods,
    "regimes with dropout": regimes,
    "twelve periods": partial(regimes, n=4000, periods=12, habit=2.0, dropout=False),
    "staggered": staggered,
    "not yet treated": partial(staggered, control="not_yet_treated"),
    "60 units": partial(staggered, n=60),
}


def main(runs=200, *names):
    for name in names or DESIGNS:
        show(name, simulate_each(DESIGNS[name], int(runs)))


if __name__ == "__main__":
    import_module("benchmarks.designs_over_time").main(
        *sys.argv[1:]
    )  # Workers find cached functions by their module.
