import numpy as np
import pytest
from scipy import sparse

from dowhy_balancing import BalanceError, BalancingWeights, DataError
from dowhy_balancing.features import Interactions, Means
from dowhy_balancing.methods import METHODS
from dowhy_balancing.solver import Dispersion
from tests import datasets
from tests.dowhy.helpers import METHOD, modelled
from tests.test_invariance import CHANGES, assert_same


@pytest.mark.parametrize("target", ["ate", "att", "atc"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_recovers_the_effect_through_dowhy(method, target):
    model, estimand = modelled(*datasets.simulated(n=400))
    estimate = model.estimate_effect(estimand, METHOD, target_units=target, method_params={"method": method})
    assert abs(estimate.value - 2) < 3 * estimate.get_standard_error() < 0.7
    sandwich = estimate.balancing.effect(model._data["outcome"], variance="sandwich")
    assert 0.5 < sandwich.std_error / estimate.get_standard_error() < 2


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    "method", ["cbps", "minimax", "lasso", "regression", "kernel", "energy", "lipschitz"]
)
def test_same_data_same_answer(method, change):
    assert_same({"method": method}, change, 0, 0.02)


@pytest.mark.parametrize(
    "options", [{"method": "cbps"}, {"method": "entropy", "target": "ato"}, {"method": "energy"}]
)
def test_a_tolerance_holds_where_the_arms_are_tied(options):
    X, t, _ = datasets.simulated(strength=1.2)
    worst = BalancingWeights(tolerance=0.01, **options).fit(X, t).balance_table()["smd_after"].abs().max()
    assert worst == pytest.approx(0.01, abs=1e-7)


def test_overlap_weights_work_where_the_ate_does_not():
    X, t, y = datasets.nsw_cps()
    assert BalancingWeights(target="ato").fit(X, t).effect(y).value == pytest.approx(1794, abs=1300)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "cbps"},
        {"method": "entropy", "target": "ato"},
        {"target": "ato"},
        {"method": "energy"},
        {"method": "kernel"},
        {"method": "lipschitz"},
    ],
)
def test_separated_arms_are_refused(options):
    X, t, _ = datasets.normal(n=200)
    X[:, 2] = 6 * t + X[:, 2].clip(-2, 2)
    with pytest.raises(BalanceError) as caught:
        BalancingWeights(**options).fit(X, t)
    assert caught.value.covariates[0] == "x2"


def test_signed_weights_cannot_reach_a_level_that_an_arm_lacks():
    X, t, _ = datasets.simulated()
    with pytest.raises(BalanceError, match="no overlap on only"):
        BalancingWeights("regression", "att").fit(X.assign(only=t * (X["age"] > 45)), t)


@pytest.mark.parametrize("method", ["auto", "entropy", "stable", "calibrated", "regression", "energy"])
def test_max_weight_binds_and_keeps_the_balance(method):
    X, t, _ = datasets.simulated()
    fit = BalancingWeights(method, max_weight=2.5).fit(X, t, datasets.survey_weights(X) + 2)
    assert fit.weights_.max() == pytest.approx(2.5)
    assert fit.balance_table()["smd_after"].abs().max() < (0.05 if method in ("auto", "energy") else 1e-8)


def test_a_cap_that_rules_out_balance_reports_what_it_allows():
    X, t, _ = datasets.simulated()
    with pytest.raises(BalanceError) as caught:
        BalancingWeights("entropy", "att", max_weight=1.2).fit(X, t)
    fit = BalancingWeights("entropy", "att", max_weight=1.2, tolerance=caught.value.attainable_tolerance).fit(
        X, t
    )
    assert fit.weights_.max() == pytest.approx(1.2)


def test_base_weights_move_the_start_and_not_the_target():
    X, t, _ = datasets.normal()
    base = np.exp(X[:, 0] ** 2 / 4)
    fit = BalancingWeights("entropy", "att").fit(X, t, base_weight=base)
    controls = t == 0
    np.testing.assert_allclose(
        np.average(X[controls], 0, fit.weights_[controls]), X[~controls].mean(0), atol=1e-8
    )
    assert np.linalg.lstsq(np.c_[X, 1 - t][controls], np.log(fit.weights_ / base)[controls])[1] < 1e-16
    np.testing.assert_allclose(fit.weights_[~controls], 1)


class EmpiricalLikelihood(Dispersion):
    def evaluate(self, index):
        weights = np.where(index < 0, -1 / np.minimum(index, -1e-300), np.inf)
        return np.log(weights), weights, weights**2


def test_a_users_own_dispersion():
    X, t, _ = datasets.normal()
    fit = BalancingWeights("entropy", "att", dispersion=EmpiricalLikelihood()).fit(X, t)
    assert fit.balance_table()["smd_after"].abs().max() < 1e-8
    assert np.linalg.lstsq(np.c_[X, 1 - t][t == 0], 1 / fit.weights_[t == 0])[1] < 1e-16


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "stable", "target": "ato"}, "'stable' for the ATO is not supported"),
        ({"method": "lipschitz", "tolerance": 0.1}, "'lipschitz' does not support tolerance"),
        ({"method": "cbps", "dispersion": "quadratic"}, "'cbps' does not support dispersion"),
        ({"method": "cbps", "max_weight": 5}, "does not support max_weight"),
        ({"method": "cbps", "tolerance": "auto"}, 'does not support tolerance="auto"'),
        ({"tolerance": "auto", "penalty": "auto"}, "Only one"),
        ({"dispersion": "entrpy"}, "Did you mean 'entropy'"),
        ({"max_weight": 0.5}, "above 1"),
    ],
)
def test_unsupported_pairings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        BalancingWeights(**options).fit(*datasets.normal()[:2])


def test_lipschitz_has_a_size_limit():
    with pytest.raises(DataError, match="pairs of rows, above the limit"):
        BalancingWeights("lipschitz").fit(*datasets.normal(n=20_000)[:2])


def test_the_default_on_wide_data_removes_most_of_the_bias_and_covers():
    errors, hits = [], []
    for seed in range(30):
        X, t, y = datasets.normal(seed, n=400, p=600, strength=0.8)
        effect = BalancingWeights(target="att").fit(X, t).effect(y)
        errors.append([effect.value - 1, y[t == 1].mean() - y[t == 0].mean() - 1])
        hits.append(effect.conf_int()[0] <= 1 <= effect.conf_int()[1])
    ours, unadjusted = np.mean(errors, axis=0)
    assert abs(ours) < unadjusted / 3
    assert np.mean(hits) >= 0.9


def test_exact_balance_on_wide_data_names_a_tolerance_that_works():
    X, t, _ = datasets.normal(n=300, p=500)
    with pytest.raises(BalanceError) as caught:
        BalancingWeights("entropy", "att").fit(X, t)
    least = caught.value.attainable_tolerance
    assert BalancingWeights("entropy", "att", tolerance=least).fit(X, t).weights_.min() >= 0
    with pytest.raises(BalanceError):
        BalancingWeights("entropy", "att", tolerance=0.85 * least).fit(X, t)


@pytest.mark.parametrize("options", [{"method": "entropy", "tolerance": 0.15}, {"method": "minimax"}, {}])
def test_sparse_input_gives_the_dense_answer(options, monkeypatch):
    monkeypatch.setattr("dowhy_balancing.data.reading._DENSE_UP_TO", 0)
    X, t, y = datasets.normal(n=400, p=300)
    X[np.abs(X) < 1] = 0
    X[:, ::2] = X[:, ::2] > 0
    one, other = (
        BalancingWeights(target="att", **options).fit(each, t) for each in (X, sparse.csc_matrix(X))
    )
    assert other._sample.covariates.is_sparse
    np.testing.assert_allclose(other.balance_table(), one.balance_table(), atol=1e-6)
    assert other.effect(y).conf_int() == pytest.approx(one.effect(y).conf_int(), abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "entropy"},
        {"method": "cbps"},
        {"method": "stable", "target": "att", "features": Means(norm="l2")},
    ],
)
def test_a_path_gives_what_fits_give(options):
    X, t, _ = datasets.simulated()
    path = BalancingWeights(**options).path(X, t, tolerances=12)
    assert path["max_smd"].is_monotonic_decreasing
    for row in path.iloc[[3, -1]].itertuples():
        fit = BalancingWeights(tolerance=row.tolerance, **options).fit(X, t)
        controls = fit.weights_[t == 0]
        assert row.max_smd == pytest.approx(fit.balance_table()["smd_after"].abs().max(), abs=1e-5)
        assert row.ess_control == pytest.approx(controls.sum() ** 2 / (controls**2).sum(), rel=1e-4)


def test_a_path_of_penalties_and_one_that_runs_out():
    X, t, _ = datasets.simulated()
    path = BalancingWeights().path(X, t, penalties=[0.6, 100])
    assert path["penalty"].tolist() == [100, 0.6]
    assert path["max_smd"].iloc[1] == pytest.approx(
        BalancingWeights().fit(X, t).balance_table()["smd_after"].abs().max(), abs=1e-5
    )

    X, t, _ = datasets.nsw_cps()
    assert BalancingWeights("entropy").path(X, t, tolerances=[2, 1.2, 1.1, 0.5])["tolerance"].tolist() == [
        2,
        1.2,
    ]
    with pytest.raises(BalanceError):
        BalancingWeights("entropy").path(X, t, tolerances=[0.1])


@pytest.mark.parametrize("name", ["tolerance", "penalty"])
def test_held_out_balance_asks_for_more_slack_when_features_are_many(name):
    few, many = (
        BalancingWeights("entropy", "att", **{name: "auto"}).fit(*datasets.normal(p=p)[:2]) for p in (4, 400)
    )
    assert getattr(many, f"{name}_") > 3 * getattr(few, f"{name}_")
    assert few.balance_table()["smd_after"].abs().max() < 0.05
    assert many.balance_table()["smd_after"].abs().max() < many.balance_table()["smd_before"].abs().max()


def test_the_residual_rule_is_noise_over_signal():
    X, t, y = datasets.normal(n=20_000)
    assert BalancingWeights().residual_penalty(X, t, 7 * y) == pytest.approx(1 / 4, rel=0.06)
    model, estimand = modelled()
    estimate = model.estimate_effect(
        estimand, METHOD, method_params={"method": "minimax", "penalty": "residual"}
    )
    assert estimate.balancing.penalty_ == BalancingWeights().residual_penalty(*datasets.simulated())


def test_a_dual_is_the_saving_from_relaxing_its_constraint():
    X, t, _ = datasets.normal()

    def dispersion(**tolerance):
        weights = BalancingWeights("entropy", "att", tolerance=tolerance).fit(X, t).weights_[t == 0]
        return np.mean(weights * np.log(weights))

    duals = BalancingWeights("entropy", "att").fit(X, t).duals_
    assert duals["dual"].abs().is_monotonic_decreasing
    for row in duals.itertuples():
        assert (dispersion() - dispersion(**{row.feature: 1e-4})) / 1e-4 == pytest.approx(
            abs(row.dual), rel=1e-3
        )


def test_features_pass_through_dowhy_and_its_refuters():
    model, estimand = modelled()
    options = {
        "method": "stable",
        "features": [Interactions(), "I(age**2)"],
        "tolerance": 0.02,
        "max_weight": 6,
    }
    estimate = model.estimate_effect(estimand, METHOD, method_params=options)
    refuted = model.refute_estimate(
        estimand, estimate, "random_common_cause", num_simulations=3, random_seed=0
    )
    assert refuted.new_effect == pytest.approx(estimate.value, abs=0.05)


def test_lipschitz_weights_on_tied_rows_are_those_on_rows_that_all_but_tie():
    rng = np.random.default_rng(0)
    X, t, weights = rng.integers(3, size=(150, 2)), rng.integers(2, size=150), rng.uniform(1, 2, 150)
    tied, apart = (
        BalancingWeights("lipschitz", "att", penalty=30.0)
        .fit(X + each * rng.normal(size=X.shape), t, weights)
        .weights_
        for each in (0, 1e-7)
    )
    assert tied == pytest.approx(apart, abs=2e-3)
