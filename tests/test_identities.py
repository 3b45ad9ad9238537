"""The equivalences that The Balancing Act states, each against an independent implementation."""

import cvxpy
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

from dowhy_balancing import BalancingWeights
from dowhy_balancing.features import Kernel, Means
from tests import datasets


def imputed(model, X, t, y):
    predictions = [model.fit(X[t == arm], y[t == arm]).predict(X) for arm in (0, 1)]
    return (predictions[1] - predictions[0]).mean()


def test_regression_is_least_squares_imputation():
    X, t, y = datasets.normal(strength=1.5)
    fit = BalancingWeights("regression").fit(X, t)
    assert fit.effect(y).value == pytest.approx(imputed(LinearRegression(), X, t, y))
    assert "Negative weights" in fit.summary()


@pytest.mark.parametrize("p", [4, 700])
@pytest.mark.parametrize("method", ["minimax", "regression"])
def test_minimax_weights_for_the_linear_model_are_ridge(method, p):
    X, t, y = datasets.normal(n=300, p=p)
    effect = BalancingWeights(method, penalty=25.0).fit(X, t).effect(y)
    assert effect.value == pytest.approx(imputed(Ridge(alpha=25.0), scale(X), t, y))


def test_a_linear_kernel_is_linear_features():
    X, t, _ = datasets.simulated()
    kernel, linear = (
        BalancingWeights("stable", features=each, penalty=3.0).fit(X, t).weights_
        for each in (Kernel("linear"), Means())
    )
    np.testing.assert_allclose(kernel, linear, atol=1e-6)


@pytest.mark.parametrize(("norm", "order"), [("max", np.inf), ("l2", 2), ("l1", 1)])
@pytest.mark.parametrize("method", ["entropy", "stable", "minimax"])
def test_constraint_and_penalty_forms_coincide(method, norm, order):
    X, t, _ = datasets.normal()
    penalised = BalancingWeights(method, "att", features=Means(norm=norm), penalty=40.0).fit(X, t)
    reached = np.linalg.norm(penalised.duals_["imbalance"], order)
    constrained = BalancingWeights(method, "att", features=Means(norm=norm), tolerance=reached).fit(X, t)
    assert reached > 0.02
    np.testing.assert_allclose(constrained.weights_, penalised.weights_, atol=1e-5)


def test_lipschitz_weights_tend_to_nearest_neighbour_matching():
    X, t, _ = datasets.normal(n=120)
    matches = cdist(scale(X)[t == 1], scale(X)[t == 0]).argmin(axis=1)
    matching = np.bincount(matches, minlength=(t == 0).sum()) / len(matches)
    gaps = []
    for penalty in (10.0, 1.0, 1e-4):
        weights = BalancingWeights("lipschitz", "att", penalty=penalty).fit(X, t).weights_[t == 0]
        gaps.append(np.abs(weights / weights.sum() - matching).sum())
    assert gaps[0] > gaps[1] > gaps[2]
    assert gaps[2] < 1e-4


def test_lipschitz_weights_solve_the_full_transport_problem():
    X, t, _ = datasets.normal(n=80, strength=1.0)
    distances = cdist(scale(X)[t == 0], scale(X)[t == 1])
    plan = cvxpy.Variable(distances.shape, nonneg=True)
    cost = cvxpy.sum(cvxpy.multiply(distances, plan)) ** 2 + 200 * cvxpy.sum_squares(plan.sum(axis=1))
    cvxpy.Problem(cvxpy.Minimize(cost), [plan.sum(axis=0) == 1 / t.sum()]).solve(solver=cvxpy.CLARABEL)
    weights = BalancingWeights("lipschitz", "att", penalty=200.0).fit(X, t).weights_[t == 0]
    np.testing.assert_allclose(weights / weights.sum(), plan.value.sum(axis=1), atol=1e-5)


def test_kernel_balance_minimises_equation_36():
    X, t, _ = datasets.normal(n=400)
    K = rbf_kernel(scale(X), gamma=1 / 8)
    controls, treated = t == 0, t == 1
    shares = cvxpy.Variable(controls.sum(), nonneg=True)
    form = cvxpy.psd_wrap(K[controls][:, controls] + 0.5 * np.eye(controls.sum()))
    cost = cvxpy.quad_form(shares, form) - 2 * K[controls][:, treated].mean(axis=1) @ shares
    cvxpy.Problem(cvxpy.Minimize(cost), [shares.sum() == 1]).solve(solver=cvxpy.CLARABEL)
    weights = BalancingWeights("kernel", "att", features=Kernel(), penalty=0.5).fit(X, t).weights_[controls]
    np.testing.assert_allclose(weights / weights.sum(), shares.value, atol=2e-5)


@pytest.mark.parametrize("method", ["entropy", "calibrated", "cbps"])
def test_overlap_weights_are_those_of_logistic_regression(method):
    X, t, _ = datasets.normal(strength=1.0)
    propensity = (
        LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, t).predict_proba(X)[:, 1]
    )
    expected = pd.Series(np.abs(t - propensity))
    fit = BalancingWeights(method, "ato").fit(X, t)
    np.testing.assert_allclose(fit.weights_, expected / expected.groupby(t).transform("mean"), atol=1e-6)
    assert fit.balance_table()["smd_after"].abs().max() < 1e-8


@pytest.mark.parametrize("variance", ["auto", "sandwich"])
def test_intervals_for_the_overlap_effect_cover(variance):
    grid = np.random.default_rng(0).normal(size=400_000)
    truth = np.average(3 * grid, weights=expit(1 + 1.5 * grid) * expit(-1 - 1.5 * grid))
    hits = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(600, 2))
        t = rng.random(600) < expit(1 + 1.5 * X[:, 0])
        y = X.sum(axis=1) + 3 * t * X[:, 0] + rng.normal(size=600)
        low, high = BalancingWeights("entropy", "ato").fit(X, t).effect(y, variance=variance).conf_int()
        hits.append(low <= truth <= high)
    assert 0.92 <= np.mean(hits) <= 0.98


def test_entropy_weights_on_categories_are_raking():
    X, t, _ = datasets.nhefs()
    X = X[["education", "exercise", "active"]]
    raked = pd.Series(1.0, index=X.index[t == 0])
    for _ in range(200):
        for name in X:
            levels = X.loc[t == 0, name].astype(str)
            wanted = X.loc[t == 1, name].astype(str).value_counts(normalize=True)
            raked *= levels.map(wanted / raked.groupby(levels).sum())
    weights = BalancingWeights("entropy", "att").fit(X, t).weights_[t == 0]
    np.testing.assert_allclose(weights, raked / raked.mean(), rtol=1e-7)
