"""Simulated and semi-synthetic data with a known effect."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass
class Draw:
    X: np.ndarray
    t: np.ndarray
    y: np.ndarray
    att: float
    ate: float
    #: What errors are divided by.
    unit: float = 1.0
    untreated: np.ndarray | None = None


def timing_data(n, p, seed=0):
    """An AR(1) chain of covariates with every third one binary, and about 30% treated."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = X[:, j - 1] / 2 + X[:, j] * 0.75**0.5
    X[:, 1::3] = X[:, 1::3] > 0.5
    score = X[:, :10] @ rng.normal(size=10)
    return X, (rng.random(n) < expit((score - score.mean()) / score.std() - 1)).astype(int)


def kang_schafer(seed, n=1000):
    """Kang and Schafer (2007): both models are linear in four normals, of which we see transforms."""
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.normal(size=(n, 4)).T
    t = rng.random(n) < expit(-a + b / 2 - c / 4 - d / 10)
    y = 210 + 27.4 * a + 13.7 * (b + c + d) + rng.normal(size=n)
    seen = [np.exp(a / 2), 10 + b / (1 + np.exp(a)), (0.6 + a * c / 25) ** 3, (20 + b + d) ** 2]
    return Draw(np.column_stack(seen), t.astype(int), y, 0.0, 0.0)


def linear(seed, n=2000):
    """A linear outcome under poor overlap."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 10))
    t = (rng.random(n) < expit(0.9 * X[:, :4].sum(axis=1))).astype(int)
    return Draw(X, t, t + 2 * X.sum(axis=1) + rng.normal(size=n), 1.0, 1.0)


def heteroskedastic(seed, n=1500):
    return _draw(_heteroskedastic, seed, n)


def skewed(seed, n=1500):
    return _draw(_skewed, seed, n)


def _draw(generate, seed, n):
    """Draw from a generator of (X, propensity, control outcome, effect), with population truths."""
    rng = np.random.default_rng(seed)
    X, propensity, untreated, effect = generate(rng, n)
    t = (rng.random(n) < propensity).astype(int)
    return Draw(X, t, untreated + t * effect, *_truths(generate))


@cache
def _truths(generate):
    _, propensity, _, effect = generate(np.random.default_rng(10**6), 2_000_000)
    return np.average(effect, weights=propensity), effect.mean()


def _heteroskedastic(rng, n):
    """Effects that vary, and noise that is largest where the weights are."""
    X = rng.normal(size=(n, 6))
    score = 0.8 * (X[:, 0] + X[:, 1])
    noise = (0.5 + 0.5 * np.abs(score)) * rng.normal(size=n)
    return X, expit(score), X[:, :3].sum(axis=1) + noise, 1 + X[:, 0] + X[:, 3]


def _skewed(rng, n):
    """Earnings-like covariates, a rare dummy, a threshold and an interaction."""
    income, age = rng.lognormal(size=n), rng.uniform(18, 70, n)
    rare, common = rng.random(n) < 0.04, rng.random(n) < 0.5
    X = np.column_stack([income, age, rare, common, rng.poisson(2, n), rng.normal(size=n)])
    propensity = expit(-0.5 - 0.7 * np.log(income) + 0.8 * (age > 50) + rare - 0.5 * common)
    untreated = np.log(income) * (1 + common / 2) + ((age - 45) / 20) ** 2 + rare + rng.standard_t(5, n)
    return X, propensity, untreated, 0.5 + common / 2


def quadratic(seed, n=2000):
    """A product and a square confound. The effect is zero."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    product, square = X[:, 1] * X[:, 2], X[:, 3] ** 2
    t = rng.random(n) < expit(0.5 * X[:, 0] + 0.6 * product + 0.3 * square - 0.8)
    return Draw(X, t.astype(int), X[:, 0] + product + square / 2 + rng.normal(size=n), 0.0, 0.0)


def rough(seed, n=2000):
    """A corner and a wave confound, which no smooth basis of modest size can follow. The effect is zero."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    corner, wave = (X[:, 0] > 0) & (X[:, 1] > 0.3), np.sin(3 * X[:, 2])
    t = rng.random(n) < expit(1.5 * corner + wave / 2 - 0.8)
    return Draw(X, t.astype(int), 3 * corner + wave * (1 + X[:, 3]) + rng.normal(size=n) / 2, 0.0, 0.0)


def poor_overlap(seed, n=2000):
    """Propensities that run close to 0 and 1, and an outcome that bends where they do. The effect is one."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    score = 1.5 * X[:, 0] + X[:, 1] + X[:, 2]
    t = (rng.random(n) < expit(score)).astype(int)
    return Draw(
        X, t, t + X.sum(axis=1) + np.exp(X[:, 0] / 2) + X[:, 1] * X[:, 3] + rng.normal(size=n), 1.0, 1.0
    )


def clustered(seed, count, by_cluster=False):
    """Clusters of 5 to 35 rows share shocks to covariates, treatment, outcome and effect. The effect is one.

    With `by_cluster`, whole clusters are treated. Returns the draw and each row's cluster.
    """
    rng = np.random.default_rng(seed)
    clusters = np.repeat(np.arange(count), rng.integers(5, 36, count))
    shared, own = rng.normal(size=(count, 6))[clusters], rng.normal(size=(len(clusters), 4))
    X = 0.5 * shared[:, :3] + own[:, :3]
    chance = expit(0.5 * shared[:, 0] if by_cluster else 0.5 * X[:, 0] + shared[:, 3])
    t = ((rng.random(count)[clusters] if by_cluster else rng.random(len(X))) < chance).astype(int)
    return Draw(
        X, t, X.sum(axis=1) + t * (1 + shared[:, 4] / 2) + shared[:, 5] + own[:, 3], 1.0, 1.0
    ), clusters


def wide(seed, n=500, p=1000):
    """More covariates than rows, of which five confound. The effect is one."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    t = (rng.random(n) < expit(X[:, :5] @ [1, 0.8, 0.6, 0.4, 0.2])).astype(int)
    return Draw(X, t, t + X[:, :10].sum(axis=1) + rng.normal(size=n), 1.0, 1.0)


def wide_curved(seed, n=500, p=1000):
    """More covariates than rows, and an outcome that bends in one of two confounders. The effect is zero."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    t = (rng.random(n) < expit(X[:, 0] + X[:, 1])).astype(int)
    return Draw(X, t, 2 * np.exp(X[:, 0] / 1.5) + X[:, 1] + X[:, 2] + rng.normal(size=n), 0.0, 0.0)


def ihdp(seed):
    """Hill's (2011) response surface B on the IHDP covariates, against the sample's own effects."""
    from econml.data.dgps import ihdp_surface_B

    y, t, X, effect = ihdp_surface_B(seed)
    return Draw(X, t, y, effect[t == 1].mean(), effect.mean())


def acic(seed):
    """One of the ten ACIC 2016 sets that causallib ships, against the sample's own effects."""
    folder = files("causallib") / "datasets/data/acic_challenge_2016"
    X = pd.get_dummies(pd.read_csv(folder / "x.csv"), drop_first=True).to_numpy(dtype=float)
    table = pd.read_csv(folder / f"zymu_{seed + 1}.csv")
    t, effect = table["z"].to_numpy(), (table["mu1"] - table["mu0"]).to_numpy()
    y = np.where(t == 1, table["y1"], table["y0"])
    return Draw(X, t, y, effect[t == 1].mean(), effect.mean(), y.std(), table["y0"].to_numpy())


def nsw_cps():
    """The treated of the National Supported Work experiment, with CPS respondents as controls."""
    from causaldata import cps_mixtape, nsw_mixtape

    treated = nsw_mixtape.load_pandas().data.query("treat == 1")
    return pd.concat([treated, cps_mixtape.load_pandas().data], ignore_index=True).drop(columns="data_id")
