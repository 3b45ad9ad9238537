"""Treatment over time, and mediation."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from dowhy import CausalModel
from pytest import approx
from scipy.special import expit

from dowhy_balancing import BalanceError, BalancingWeights, DataError, SequentialWeights


def two_periods(seed=0, n=1500):
    """E Y(a, b) is 1.4 a + 0.5 b, of which 0.4 a goes through the state m."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n)})
    data["a"] = 1 * (rng.random(n) < expit(0.5 * data["x"]))
    data["m"] = 0.5 * data["x"] + 0.4 * data["a"] + rng.normal(size=n)
    data["b"] = 1 * (rng.random(n) < expit(0.6 * data["m"] - 0.2))
    return data.assign(
        y=data.eval("a + 0.5 * b + x + m") + rng.normal(size=n), z=data.eval("a + x + m") + rng.normal(size=n)
    )


def fitted(data, weights=None, **settings):
    return SequentialWeights(**{"method": "entropy", **settings}).fit(
        [data["x"], data["m"]], [data["a"], data["b"]], weights
    )


def near(effect, truth):
    return abs(effect.value - truth) < 3 * effect.std_error < 0.5


DATA = two_periods()


def test_with_categories_it_is_the_g_formula():
    data = DATA.assign(x=0.0, m=DATA["m"] > 0)
    expected = data.query("a == 1 and b == 0").groupby("m")["y"].mean() @ data.query("a == 1")[
        "m"
    ].value_counts(normalize=True)
    assert fitted(data).means(data["y"], [(1, 0)])[1, 0].value == approx(expected)


@pytest.mark.parametrize("study", ["regime", "mediation"])
def test_the_sandwich_is_the_derivative_through_every_stage(study):
    data = DATA[:300].assign(y=DATA["y"] + DATA["m"] ** 2)

    def estimate(weights):
        if study == "regime":
            return fitted(data, weights).effect(data["y"], (1, 1), (0, 1), variance="sandwich")
        return (
            BalancingWeights("entropy")
            .fit(data[["x"]], data["a"], weights)
            .mediation(data["y"], data["m"], variance="sandwich")
            .indirect
        )

    influence = estimate(None).influence
    for row in data.groupby(["a", "b"]).head(1).index:
        up, down = (estimate(1 + sign * 0.01 * (data.index == row)).value for sign in (1, -1))
        assert influence[row] == approx((up - down) / 0.02, rel=1e-3, abs=1e-7)


def test_regimes_rules_and_the_structural_model_recover_the_truth():
    fit = fitted(DATA, method="auto")
    assert near(fit.effect(DATA["y"], 1, 0), 1.9) and near(
        fit.effect(DATA["y"], (0, lambda past: past["m"] > 0), 0), 0.25
    )
    terms = fit.regression("y ~ a + b", DATA)
    assert near(terms["a"], 1.4) and near(terms["b"], 0.5) and "4 of 4 sequences" in terms.title
    saturated = fit.regression("y ~ a * b", DATA, variance="sandwich")["b"]
    direct = fit.effect(DATA["y"], (0, 1), (0, 0), variance="sandwich")
    assert (saturated.value, saturated.std_error) == approx((direct.value, direct.std_error), rel=1e-3)
    assert fit.weights_summary(1)["rows"].tolist() == [DATA["a"].sum(), (DATA["a"] & DATA["b"]).sum()]
    assert (
        fit.balance_table(1)["smd_after"].abs().max() < 0.01 < fit.balance_table(1)["smd_before"].abs().max()
    )


def test_a_name_that_is_used_again_stands_for_its_latest_value():
    seen = []
    fit = SequentialWeights("entropy").fit(
        [DATA["x"].rename("cd4"), DATA["m"].rename("cd4")], [DATA[each].rename("art") for each in "ab"]
    )
    fit.weights((1, lambda past: seen.append(past) or past["art_lag1"]))
    assert seen[0].to_numpy() == approx(DATA.query("a == 1")[["m", "x", "a"]].to_numpy()) and list(
        seen[0]
    ) == ["cd4", "cd4_lag1", "art_lag1"]


def test_dropout_that_depends_on_the_history_is_reweighted():
    data, rng = two_periods(1, 6000), np.random.default_rng(0)
    early, late = (rng.random(6000) < expit(1.2 * data[name] - 1.2) for name in "xm")
    data.loc[early, ["m", "b", "y"]], data.loc[late, "y"] = np.nan, np.nan
    assert near(fitted(data, missing="reweight").means(data["y"], [1])[1, 1], 1.9)
    complete = data.dropna()
    assert fitted(complete).means(complete["y"], [1])[1, 1].value < 1.4
    with pytest.raises(DataError, match="period 2 'b' is missing"):
        fitted(data)


def test_where_followers_run_out_the_period_is_named():
    with pytest.raises(BalanceError, match="At period 2, only 0 of"):
        fitted(DATA.assign(b=DATA["a"])).effect(DATA["y"], (1, 0), (0, 0))
    with pytest.raises(BalanceError, match="At period 2, with"):
        fitted(DATA.assign(b=1 * (DATA["m"] > 1))).weights(1)
    with pytest.raises(ValueError, match="may have affected m"):
        fitted(DATA).regression("y ~ I(a + b) + x + m2", DATA.assign(m2=DATA["m"] > 0))


def model_of(*edges, data=DATA):
    return CausalModel(
        data, "a", "z", graph=nx.DiGraph([*map(tuple, ["xa", "xm", "xz", "am", "az", "mz", *edges])])
    )


@pytest.mark.parametrize(
    ("kind", "part", "truth"), [("nonparametric-nde", "direct", 1.0), ("nonparametric-nie", "indirect", 0.4)]
)
def test_dowhys_natural_effects_and_their_refuters(kind, part, truth):
    model = model_of()
    estimand = model.identify_effect(kind)
    estimate = model.estimate_effect(
        estimand, "mediation.balancing_weights", method_params={"method": "entropy"}
    )
    parts = BalancingWeights("entropy").fit(DATA[["x"]], DATA["a"]).mediation(DATA["z"], DATA["m"])
    assert near(estimate.effect, truth) and estimate.get_confidence_intervals() == approx(
        parts.effects[part].conf_int()
    )
    assert parts.proportion.value == approx(parts.indirect.value / parts.total.value)
    with pytest.raises(DataError, match="chooses rows by 'm'"):
        model.estimate_effect(
            estimand, "mediation.balancing_weights", target_units=lambda data: data["m"] > 0
        )
    assert (parts.direct + parts.indirect).std_error == approx(parts.total.std_error)
    for name, extra, value in [
        ("placebo_treatment_refuter", {"placebo_type": "permute"}, 0.0),
        ("random_common_cause", {}, estimate.value),
        ("data_subset_refuter", {}, estimate.value),
        ("bootstrap_refuter", {}, estimate.value),
    ]:
        assert model.refute_estimate(
            estimand, estimate, name, num_simulations=4, random_seed=0, **extra
        ).new_effect == approx(value, abs=0.15)


def test_a_graph_that_does_not_identify_the_parts_is_refused():
    for edges, options, message in [
        (["um", "uz"], {}, "does not identify"),
        (["mb", "bz"], {}, "mediators b, m"),
        (["mb", "bz"], {"mediators": ["b"]}, "caused by the treatment"),
    ]:
        model = model_of(*edges)
        with pytest.raises(ValueError, match=message):
            model.estimate_effect(
                model.identify_effect("nonparametric-nie"),
                "mediation.balancing_weights",
                method_params=options,
            )
