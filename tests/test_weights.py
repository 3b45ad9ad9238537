import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from dowhy_balancing import BalancingWeights, DataError
from dowhy_balancing.estimands import AverageDerivative
from tests import datasets

METHODS = ["auto", "entropy", "stable", "calibrated"]
TARGETS = ["ate", "att", "atc"]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("method", METHODS)
def test_weights_balance_and_give_the_weighted_difference(method, target):
    X, t, y = datasets.simulated()
    fit = BalancingWeights(method, target).fit(X, t)
    weights, effect = fit.weights_, fit.effect(y)

    columns = pd.get_dummies(X).astype(float)
    wanted = {"ate": columns, "att": columns[t == 1], "atc": columns[t == 0]}[target].mean()
    means = {}
    for arm in (0, 1):
        rows = t == arm
        assert weights[rows].mean() == pytest.approx(1)
        gap = (np.average(columns[rows], axis=0, weights=weights[rows]) - wanted) / columns.std()
        assert gap.abs().max() < (1e-3 if method == "auto" else 1e-8)
        means[arm] = np.average(y[rows], weights=weights[rows])
    assert effect.value == pytest.approx(means[1] - means[0])
    assert abs(effect.value - 2) < 3 * effect.std_error < 0.5


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("method", METHODS)
def test_the_tolerance_bounds_the_table_and_binds(method, target):
    X, t, _ = datasets.simulated()
    table = BalancingWeights(method, target, tolerance=0.05).fit(X, t).balance_table()
    assert table["smd_after"].abs().max() <= 0.05 + 1e-8
    if method != "auto":
        assert table["smd_after"].abs().max() == pytest.approx(0.05)


def test_a_tolerance_by_covariate_leaves_the_others_exact():
    X, t, _ = datasets.simulated()
    fit = BalancingWeights("stable", "att", tolerance={"age": 0.1, "region": 0.03}).fit(X, t)
    after = fit.balance_table()["smd_after"].abs()
    assert after["age"] == pytest.approx(0.1)
    assert after.filter(like="region").max() == pytest.approx(0.03)
    assert after[["income", "urban"]].max() < 1e-8


def test_a_larger_penalty_trades_balance_for_even_weights():
    X, t, _ = datasets.simulated()
    small, large = (BalancingWeights("entropy", penalty=each).fit(X, t) for each in (1.0, 100.0))
    assert large.weights_.var() < small.weights_.var()
    assert (
        large.balance_table()["smd_after"].abs().max() > 10 * small.balance_table()["smd_after"].abs().max()
    )


def test_the_default_removes_nonlinear_confounding_that_means_leave():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    bend = X[:, 0] * X[:, 1] + np.abs(X[:, 2])
    t = rng.random(3000) < 1 / (1 + np.exp(1 - bend / 2))
    y = bend + rng.normal(size=3000) / 2
    assert BalancingWeights("entropy").fit(X, t).effect(y).value > 0.4
    assert abs(BalancingWeights().fit(X, t).effect(y).value) < 0.08


def test_the_default_finds_the_experiments_answer_on_nsw():
    X, t, y = datasets.nsw_cps()
    assert BalancingWeights(target="att").fit(X, t).effect(y).value == pytest.approx(1794, abs=670)


@pytest.mark.parametrize("method", METHODS)
def test_with_no_covariates_it_is_the_difference_in_means(method):
    X, t, y = datasets.simulated()
    effect = BalancingWeights(method).fit(X[[]], t).effect(y)
    arms = y.groupby(t)
    assert effect.value == pytest.approx(arms.mean().diff().iloc[-1])
    assert effect.std_error == pytest.approx(np.sqrt((arms.sem() ** 2).sum()))


def test_weights_follow_the_input():
    X, t, _ = datasets.simulated()
    X.index = t.index = np.arange(len(X))[::-1] // 2
    assert BalancingWeights("entropy").fit(X, t).weights_.index.equals(X.index)
    assert isinstance(BalancingWeights("entropy").fit(*datasets.normal()[:2]).weights_, np.ndarray)


def test_it_is_a_scikit_learn_estimator():
    X, t, y = datasets.simulated()
    fit = BalancingWeights("stable", tolerance={"age": 0.1}).fit(X, t)
    assert pickle.loads(pickle.dumps(fit)).effect(y).conf_int() == fit.effect(y).conf_int()
    assert clone(fit).get_params() == fit.get_params()
    with pytest.raises(NotFittedError):
        clone(fit).effect(y)


def test_later_changes_to_the_callers_arrays_never_pass_unnoticed():
    X, t, y = datasets.normal()
    fit = BalancingWeights("entropy").fit(X, t)
    before = fit.effect(y).std_error
    X[:], t[:], fit.weights_[:] = 0, 0, 0
    assert fit.effect(y).std_error == before

    X, t, y = datasets.normal(n=50_000, p=50)
    fit = BalancingWeights("entropy").fit(X, t)
    X[:, 3] *= 2
    with pytest.raises(DataError, match="changed in place"):
        fit.effect(y)


def test_the_summary_gives_the_estimate_sizes_and_worst_imbalance():
    X, t, y = datasets.nsw_cps()
    text = BalancingWeights("entropy", "att").fit(X, t).effect(y).summary()
    for expected in ("ATT", "1,271", "95% interval", "417.7 of 15,992 control", "3.8 (re75)"):
        assert expected in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "entrophy"}, "Did you mean 'entropy'"),
        ({"target": "atet"}, "Unknown target"),
        ({"tolerance": -0.1}, "zero or more"),
        ({"tolerance": float("nan")}, "zero or more"),
        ({"tolerance": {"agee": 0.1}}, "Did you mean 'age'"),
        ({"penalty": "large"}, "penalty must be"),
    ],
)
def test_bad_options_are_named(options, message):
    X, t, _ = datasets.simulated()
    with pytest.raises(ValueError, match=message):
        BalancingWeights(**options).fit(X, t)


@pytest.mark.parametrize("method", ["entropy", "stable"])
def test_a_large_fit_is_exact_where_its_thinned_start_misses_a_rare_level(method):
    X, t, _ = datasets.normal(n=500_000)
    rare = np.zeros(len(t))
    rare[[*np.flatnonzero(t == 0)[1:4], *np.flatnonzero(t == 1)[:20]]] = 1
    X = np.c_[X, rare]
    weights = BalancingWeights(method, "att").fit(X, t).weights_
    np.testing.assert_allclose(np.average(X[t == 0], 0, weights[t == 0]), X[t == 1].mean(axis=0), atol=1e-8)


@pytest.mark.parametrize("target", ["att", "ato", AverageDerivative()])
def test_the_short_form_of_a_large_design_gives_the_answer_of_the_full_one(target, monkeypatch):
    X, t, y = datasets.simulated(n=1500)
    t = t if isinstance(target, str) else t + np.random.default_rng(0).normal(size=len(t))
    full = BalancingWeights(target=target).fit(X, t).effect(y)
    monkeypatch.setattr("dowhy_balancing.features.design._FEW_ROWS", 0)
    monkeypatch.setattr("dowhy_balancing.features.loops.WORTH_COMPILING", 0)
    short = BalancingWeights(target=target).fit(X, t).effect(y)
    assert short.conf_int() == pytest.approx(full.conf_int(), abs=1e-4 * full.std_error)


def test_a_fit_on_a_short_form_can_be_saved_after_its_sandwich(monkeypatch):
    monkeypatch.setattr("dowhy_balancing.features.design._FEW_ROWS", 0)
    X, t, y = datasets.simulated()
    fit = BalancingWeights(target="ato").fit(X, t)
    expected = fit.effect(y, variance="sandwich").conf_int()
    assert pickle.loads(pickle.dumps(fit)).effect(y, variance="sandwich").conf_int() == pytest.approx(
        expected
    )
