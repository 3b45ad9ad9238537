import numpy as np
import pytest
from scipy import stats

from benchmarks import designs
from dowhy_balancing import BalancingWeights
from dowhy_balancing.features import Means
from dowhy_balancing.weighting import fitting
from tests import datasets
from tests.dowhy.helpers import METHOD, modelled
from tests.dowhy.test_more_estimands import dose_frames, instrumented

ESTIMATORS = ["balancing_weights", "augmented_balancing", "riesz_dml", "deconfounding_score"]


@pytest.mark.parametrize("target", ["att", "ate"])
def test_the_balance_test_fires_on_kang_schafer_with_means_alone(target):
    draws = map(designs.kang_schafer, range(10))
    effects = [BalancingWeights("entropy", target).fit(each.X, each.t).effect(each.y) for each in draws]
    tests = [effect.balance_test() for effect in effects]
    assert sum(test.p_value < 0.05 for test in tests) >= 8
    assert tests[0].worst in str(tests[0])
    assert np.mean([test.bias for test in tests]) < 0.6 * np.mean([effect.value for effect in effects]) < 0


def test_the_balance_test_holds_its_level_on_a_correct_model():
    values = []
    for seed in range(100):
        X, t, _ = datasets.normal(seed, n=600, strength=0.4)
        values.append(
            BalancingWeights("entropy", "att").fit(X, t).effect(np.zeros(600)).balance_test().p_value
        )
    assert np.mean(np.array(values) < 0.05) <= 0.1
    assert stats.kstest(values, "uniform").pvalue > 0.01


def test_the_bound_is_the_bias_of_a_linear_confounder():
    rng = np.random.default_rng(0)
    t = np.arange(40_000) % 2
    X = rng.normal(size=(40_000, 2)) + 0.3 * t[:, None]
    y = t + X.sum(axis=1) + rng.normal(size=40_000)
    full, short = (BalancingWeights("calibrated").fit(each, t).effect(y) for each in (X, X[:, :1]))
    strength = full.omitted_variable(benchmarks=["x1"]).benchmarks.loc["x1"]
    assert strength["change"] == pytest.approx(short.value - full.value)
    share = 1 - full.source.sensitivity.nu2**-1 * short.source.sensitivity.nu2
    assert short.omitted_variable(0.5, share).bounds[0] == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("target", ["ate", "att"])
def test_the_robustness_value_is_where_the_bounds_reach_the_null(target, monkeypatch):
    X, t, y = datasets.simulated()
    effect = BalancingWeights(target=target).fit(X, t).effect(y)
    monkeypatch.setattr(fitting, "checked", None)  # Any refit would now fail.
    found = effect.omitted_variable(null=0.5)
    strong, weaker = found.robustness_value, found.robustness_value_at_level
    assert effect.omitted_variable(strong, strong).bounds[0] == pytest.approx(0.5)
    assert effect.omitted_variable(weaker, weaker).confidence_bounds[0] == pytest.approx(0.5)
    assert 0 < weaker < strong < 1


def test_the_e_value_of_a_risk_ratio_of_two():
    t, y = np.repeat([1, 0], [200, 300]), np.repeat([1, 0, 1, 0], [60, 140, 45, 255])
    fit = BalancingWeights("entropy").fit(np.empty((500, 0)), t)
    for scale in ("difference", "risk_ratio", "odds_ratio"):
        effect = fit.effect(y, scale=scale)
        assert effect.e_value() == pytest.approx(2 + np.sqrt(2))
        assert 1 < effect.e_value(0.95) < effect.e_value()
    assert fit.effect(np.arange(500) % 2).e_value(0.95) == 1


@pytest.mark.parametrize(("norm", "dual"), [("l2", 2), ("l1", np.inf), ("max", 1)])
def test_the_bias_aware_interval_is_that_of_the_worst_outcome_in_the_model(norm, dual):
    X, t, y = datasets.normal()
    fit = BalancingWeights("stable", "att", tolerance=0.1).fit(X, t)
    effect = fit.effect(y, variance="sandwich")
    gaps = (X[t == 1].mean(axis=0) - np.average(X[t == 0], axis=0, weights=fit.weights_[t == 0])) / X.std(
        axis=0
    )
    reach = stats.foldnorm(2 * np.linalg.norm(gaps, dual) / effect.std_error, scale=effect.std_error).ppf(
        0.95
    )
    assert effect.bias_aware_interval(2, features=Means(), norm=norm) == pytest.approx(
        (effect.value - reach, effect.value + reach)
    )
    assert effect.bias_aware_interval(0) == pytest.approx(effect.conf_int())


@pytest.mark.parametrize("name", ESTIMATORS)
def test_both_refuters_serve_every_estimator(name):
    model, estimand = modelled()
    estimate = model.estimate_effect(estimand, f"backdoor.{name}", target_units="att")
    balance = model.refute_estimate(estimand, estimate, "balance_refuter")
    omitted = model.refute_estimate(
        estimand, estimate, "omitted_variable_refuter", benchmarks=["age", ["urban", "region"]]
    )
    assert balance.new_effect == pytest.approx(estimate.value, abs=0.1)
    assert balance.refutation_result["p_value"] > 0.001
    assert omitted.new_effect[0] < estimate.value < omitted.new_effect[1]
    assert "As strong as urban, region" in str(omitted)
    assert len(omitted.to_frame()) == 3


def test_the_refuters_on_a_dose_and_an_instrument():
    model, estimand = modelled(*dose_frames())
    estimate = model.estimate_effect(estimand, METHOD)
    assert model.refute_estimate(estimand, estimate, "balance_refuter").new_effect == pytest.approx(
        estimate.value, abs=0.1
    )
    assert model.refute_estimate(estimand, estimate, "omitted_variable_refuter").result.robustness_value > 0.3

    X, z, t, y = instrumented()
    model, estimand = modelled(X.join(z), t, y, common_causes=list(X), instruments=["offer"])
    estimate = model.estimate_effect(estimand, "iv.balanced_instrument")
    assert model.refute_estimate(estimand, estimate, "balance_refuter").new_effect == pytest.approx(
        estimate.value, abs=0.1
    )
    with pytest.raises(ValueError, match="reduced_form"):
        model.refute_estimate(estimand, estimate, "omitted_variable_refuter")


def test_the_refuters_refuse_typos_and_foreign_estimates():
    model, estimand = modelled()
    with pytest.raises(ValueError, match="Did you mean 'benchmarks'"):
        model.refute_estimate(
            estimand, model.estimate_effect(estimand, METHOD), "omitted_variable_refuter", benchmark=["age"]
        )
    with pytest.raises(ValueError, match="one of dowhy_balancing's methods"):
        model.refute_estimate(
            estimand, model.estimate_effect(estimand, "backdoor.linear_regression"), "balance_refuter"
        )


def test_the_imbalance_that_a_penalty_leaves_does_not_fire_the_balance_test():
    draws = map(designs.linear, range(8))
    effects = [BalancingWeights("auto", "att").fit(each.X, each.t).effect(each.y) for each in draws]
    assert sum(effect.balance_test().p_value < 0.01 for effect in effects) <= 2


def test_the_balance_test_finds_a_jump_that_smooth_features_miss():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 10))
    quadrant = np.sign(X[:, 0] * X[:, 1])
    t = rng.random(2000) < stats.logistic.cdf(quadrant)
    effect = BalancingWeights("kernel", "att").fit(X, t).effect(3 * quadrant + rng.normal(size=2000))
    assert effect.balance_test().p_value < 0.001


def test_the_balance_test_keeps_its_level_under_heavy_weights():
    def p_value(seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2000, 10))
        t = 0.9 * X[:, :4].sum(axis=1) + rng.logistic(size=2000) > 0
        y = t + X.sum(axis=1) + rng.normal(size=2000)
        return BalancingWeights(target="att").fit(X, t).effect(y).balance_test().p_value

    assert sum(p_value(seed) < 0.05 for seed in range(500, 520)) <= 3
