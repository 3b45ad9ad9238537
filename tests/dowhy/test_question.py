"""DoWhy's question is read whole: the graph, the modifiers, the arms and the scale."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from dowhy import CausalModel
from scipy.special import expit

from dowhy_balancing import BalanceWarning, BalancingWeights, DataError
from dowhy_balancing.dowhy.estimators import BalancedInstrumentEstimator
from dowhy_balancing.estimands import EffectAt, PolicyValue, TargetPopulation, TreatmentMean
from tests.datasets import modified
from tests.dowhy.helpers import METHOD, estimated

EDGES = ["z t", "t med", "med y", "x t", "x y", "v y", "U t", "U y", "y after"]
PLACEBO = {"placebo_type": "permute", "num_simulations": 30, "random_seed": 0}


def instrumented(edges=EDGES, n=4000):
    rng = np.random.default_rng(3)
    x, v, u, stray = rng.normal(size=(4, n))
    z = (rng.random(n) < expit(x / 2 + v / 2)).astype(int)
    t = (2 * z + u + x / 2 - 1 + rng.normal(size=n) > 0).astype(int)
    med = t + rng.normal(size=n) / 3
    y = med + 2 * x + 2 * v + u
    data = pd.DataFrame(
        {"x": x, "v": v, "z": z, "t": t, "med": med, "y": y, "after": y + u, "stray": stray + z}
    )
    data = data.sort_values("x").query("stray > -2")
    model = CausalModel(data, "t", "y", graph=nx.DiGraph([edge.split() for edge in edges]))
    return data, model, model.identify_effect()


def test_an_instrument_is_balanced_on_the_graphs_observed_causes():
    data, model, estimand = instrumented()
    estimate = model.estimate_effect(estimand, "iv.balanced_instrument")
    expected = BalancingWeights().fit(data[["x", "v"]], data["z"]).complier_effect(data["y"], data["t"])
    assert estimate.value == pytest.approx(expected.value) == pytest.approx(1, abs=0.25)
    assert estimate.realized_estimand_expr.endswith("by the instrument z, balanced on x+v")
    noise = model.refute_estimate(estimand, estimate, "random_common_cause", num_simulations=3, random_seed=0)
    assert 0 < abs(noise.new_effect - estimate.value) < 0.05
    assert (
        abs(model.refute_estimate(estimand, estimate, "placebo_treatment_refuter", **PLACEBO).new_effect)
        < 0.15
    )


def test_a_collider_is_not_balanced():
    _, model, estimand = instrumented([*EDGES, "stray t", "U1 z", "U1 stray", "U stray"])
    assert model.estimate_effect(estimand, "iv.balanced_instrument").realized_estimand_expr.endswith("on x+v")


def test_without_the_graph_the_covariates_are_asked_for():
    data, model, estimand = instrumented()
    estimand.set_identifier_method("iv")
    with pytest.raises(ValueError, match="covariates="):
        BalancedInstrumentEstimator(estimand).fit(data).estimate_effect(data)
    named = BalancedInstrumentEstimator(estimand, covariates=["x", "v"]).fit(data).estimate_effect(data)
    assert named.value == pytest.approx(model.estimate_effect(estimand, "iv.balanced_instrument").value)


@pytest.mark.parametrize("method", [METHOD, "backdoor.augmented_balancing", "backdoor.riesz_dml"])
@pytest.mark.parametrize("columns", [["a", "b", "m"], ["m"], ["m", "a"]])
def test_a_frame_sets_the_whole_distribution_of_a_modifier(method, columns):
    data = modified(n=4000).eval("y = y + t * m**2")
    target = modified(1, 500).eval("m = m / 2 + 1")
    model, estimand, estimate = estimated(data, method, ["m"], target_units=target[columns])
    assert estimate.value == pytest.approx(target.eval("2 + m + m**2").mean(), abs=0.2)
    assert estimate.realized_estimand_expr.endswith("a+b+m")
    assert ("matched on" in estimate.effect.title) == ("b" not in columns)
    noise = model.refute_estimate(estimand, estimate, "random_common_cause", num_simulations=2, random_seed=0)
    assert noise.new_effect == pytest.approx(estimate.value, abs=0.05)


def test_the_interval_for_a_frame_of_modifiers_has_that_frames_sampling_error():
    data, target = modified(n=4000), modified(1, 25)[["m"]] / 2
    sampled, fixed = (
        BalancingWeights("entropy", TargetPopulation(target, sampled=flag, on=["m"]))
        .fit(data[["a", "b", "m"]], data["t"])
        .effect(data["y"], variance="sandwich")
        for flag in (True, False)
    )
    assert sampled.std_error**2 - fixed.std_error**2 == pytest.approx(target["m"].var(ddof=0) / 25, rel=0.2)


def test_a_misspelt_confounder_in_a_frame_is_not_passed_over():
    with pytest.raises(DataError, match="lack the covariates 'a'"):
        estimated(modified(), modifiers=["m"], target_units=modified(1).rename(columns={"a": "A"}))


@pytest.mark.parametrize("method", [METHOD, "backdoor.riesz_dml"])
@pytest.mark.parametrize(
    ("target", "truth"),
    [
        (EffectAt({"m": 1}), 2 + 1 / 1.09),
        (TargetPopulation(means={"m": 0.5}), 2.5),
        (PolicyValue(lambda X: (X["m"] > 0) & (X["kind"] != "none")), 1 + 1 / np.sqrt(2 * np.pi)),
    ],
)
def test_other_targets_see_the_modifiers(method, target, truth):
    data = modified(n=4000).assign(kind=np.resize(["u", "v"], 4000))
    assert estimated(data, method, ["m", "kind"], method_params={"target": target})[2].value == pytest.approx(
        truth, abs=0.15
    )


def test_dropout_is_balanced_on_the_modifiers():
    data = modified(n=6000)
    data["y"] = data["y"].where(np.random.default_rng(0).random(6000) > expit(data["m"] - 1))
    for method in (METHOD, "backdoor.riesz_dml"):
        estimate = estimated(data, method, ["m"], method_params={"missing": "reweight"})[2]
        assert estimate.value == pytest.approx(2, abs=0.1)


def clustered(seed):
    rng, data = np.random.default_rng(seed), modified(seed, 600)
    school = np.sort(rng.integers(30, size=600))
    return data.assign(school=school, t=school % 2, y=data["a"] + 2 * rng.normal(size=30)[school] + data["m"])


def test_the_bootstrap_keeps_clusters_whole():
    np.random.seed(0)  # noqa: NPY002 (DoWhy's bootstrap draws from the global generator)
    options = {"cluster": "school", "method": "entropy", "num_simulations": 150}
    estimate = estimated(clustered(0), confidence_intervals="bootstrap", method_params=options)[2]
    assert estimate.get_standard_error() == pytest.approx(estimate.effect.std_error, rel=0.2)


def test_and_so_does_the_test():
    np.random.seed(0)  # noqa: NPY002
    options = {"cluster": "school", "method": "entropy", "num_null_simulations": 200}
    for seed in range(3):
        estimate = estimated(clustered(seed), test_significance="bootstrap", method_params=options)[2]
        # DoWhy reports the nearer tail alone.
        assert 2 * np.max(estimate.test_stat_significance()["p_value"]) == pytest.approx(
            estimate.effect.p_value, abs=0.2
        )


@pytest.mark.parametrize("scale", ["risk_ratio", "odds_ratio"])
def test_a_ratio_is_judged_against_one(scale, capsys):
    options = {"scale": scale, "method": "entropy", "num_simulations": 40}
    model, estimand, estimate = estimated(modified().eval("y = y > 1"), method_params=options)
    placebo = model.refute_estimate(estimand, estimate, "placebo_treatment_refuter", **PLACEBO)
    assert placebo.new_effect == pytest.approx(1, abs=0.05)
    assert placebo.refutation_result["p_value"] > 0.1
    (dummy,) = model.refute_estimate(
        estimand, estimate, "dummy_outcome_refuter", num_simulations=20, random_seed=0
    )
    assert dummy.refutation_result["p_value"] > 0.1
    np.testing.assert_allclose(
        estimate.get_confidence_intervals(method="bootstrap"), estimate.effect.conf_int(), rtol=0.25
    )
    estimate.interpret()
    assert f"by {estimate.value:.4g}: an increase of {estimate.value - 1:.1%}" in capsys.readouterr().out


def test_a_mean_outcome_is_judged_against_the_plain_mean():
    model, estimand, estimate = estimated(
        modified(), method_params={"target": TreatmentMean(1), "method": "entropy"}
    )
    assert (
        model.refute_estimate(estimand, estimate, "placebo_treatment_refuter", **PLACEBO).refutation_result[
            "p_value"
        ]
        > 0.1
    )


def test_other_estimators_are_still_judged_against_zero():
    model, estimand, _ = estimated(modified())
    estimate = model.estimate_effect(estimand, "backdoor.linear_regression")
    assert (
        model.refute_estimate(estimand, estimate, "placebo_treatment_refuter", **PLACEBO).refutation_result[
            "p_value"
        ]
        > 0.1
    )


@pytest.mark.parametrize(("high", "low"), [(2, 1), (0, 2), (1, 2)])
def test_riesz_dml_compares_any_two_arms(high, low):
    data = modified()
    data["t"] += np.random.default_rng(0).integers(2, size=len(data))
    data["y"] = data.eval("a + b + t**2 + m / 4")
    estimate = estimated(data, "backdoor.riesz_dml", ["m"], treatment_value=high, control_value=low)[2]
    assert estimate.value == pytest.approx(high**2 - low**2, abs=0.05)
    np.testing.assert_allclose(estimate.cate_estimates, high**2 - low**2, atol=0.1)


def test_blank_subgroups_say_why():
    data = modified().assign(site=lambda d: np.where((d["t"] == 1) & (d.index < 100), "new", "old"))
    estimate = estimated(data, modifiers=["site"])[2]
    with pytest.warns(BalanceWarning, match="1 of 2 subgroups.*new"):
        assert estimate.conditional_estimates.isna().sum() == 1


def test_a_rule_that_picks_a_third_arm_is_refused():
    data = modified().eval("t = t + (m > 0)")
    with pytest.raises(DataError, match="Name that arm"):
        estimated(data, target_units=lambda d: d["t"] == 2)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda d: d["y"] > 2, "chooses rows by 'y'"),
        (lambda d: (d["t"] == 1) | (d["m"] > 0), "chooses rows by 't'"),
        (lambda d: (d["t"] == 1) & (d["a"] < d["a"][d["t"] == 1].median()), "who else is treated"),
    ],
)
def test_rules_that_leave_no_comparison_are_refused(rule, message):
    with pytest.raises(DataError, match=message):
        estimated(modified(), target_units=rule)


def test_a_rule_may_use_a_statistic_of_one_arm():
    data = modified()
    cut = data["a"][data["t"] == 1].median()
    one, other = (
        estimated(data, target_units=rule)[2].value
        for rule in (lambda d: d["a"] < cut, lambda d: d["a"] < d["a"][d["t"] == 1].median())
    )
    assert one == other


def iv(data, instruments, **options):
    model = CausalModel(data, "t", "y", common_causes=["x"], instruments=instruments)
    estimand = model.identify_effect(proceed_when_unidentifiable=True)
    return model.estimate_effect(estimand, "iv.balanced_instrument", method_params=options)


def test_correlated_instruments_are_balanced_on_each_other():
    rng = np.random.default_rng(0)
    arm, reluctance, x = rng.integers(3, size=4000), rng.random(4000), rng.normal(size=4000)
    t = (reluctance < np.array([0, 0.4, 0.7])[arm]).astype(int)
    data = pd.DataFrame(
        {"z1": arm == 1, "z2": arm == 2, "t": t, "x": x, "y": t * np.where(reluctance < 0.4, 1, 6) + x}
    )
    assert iv(data, ["z1", "z2"], iv_instrument_name="z1", target="att").value == pytest.approx(1, abs=0.05)


def test_dropout_may_depend_on_the_treatment_received():
    hits = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x, complies = rng.normal(size=1500), rng.random(1500) < 0.6
        z = rng.random(1500) < expit(x / 2)
        t = (z & complies).astype(int)
        y = np.where(
            rng.random(1500) < np.where(t, 0.4, expit(2 + x)),
            3 * t + 2 * complies + x + rng.normal(size=1500),
            np.nan,
        )
        low, high = iv(
            pd.DataFrame({"x": x, "z": z, "t": t, "y": y}), ["z"], missing="reweight"
        ).effect.conf_int()
        hits.append(low < 3 < high < low + 0.8)
    assert sum(hits) >= 10
