"""A gap is not the mean: in a covariate it is unknown, and in an outcome it is dropout."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from causaldata import nhefs
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn.linear_model import LinearRegression

from dowhy_balancing import BalancingWeights, DataError, balance_table, plots
from dowhy_balancing import estimands as e
from tests import datasets


def gappy(n=1500):
    X, t, y = datasets.simulated(n=n)
    rng = np.random.default_rng(5)
    lost = rng.random((2, n)) < 0.25 + 0.2 * t.to_numpy()
    return X.assign(age=X["age"].mask(lost[0]), urban=X["urban"].astype(float).mask(lost[1])), t, y


@pytest.mark.parametrize("target", ["ate", "att"])
@pytest.mark.parametrize("name", ["age", "urban"])
def test_the_table_is_that_of_the_rows_with_a_value(name, target):
    X, t, _ = gappy()
    survey, weights = np.random.default_rng(0).lognormal(size=(2, len(X)))
    seen = X[name].notna().to_numpy()
    expected = balance_table(X.loc[seen, [name]], t[seen], weights[seen], target, sample_weight=survey[seen])
    found = balance_table(X, t, weights, target, sample_weight=survey)
    pd.testing.assert_series_equal(found.loc[name], expected.loc[name])
    lazy = dd.from_pandas(X.assign(t=t, survey=survey, w=weights), 3)
    found = balance_table(lazy[list(X)], lazy["t"], lazy["w"], target, sample_weight=lazy["survey"])
    pd.testing.assert_series_equal(found.loc[name], expected.loc[name])


def test_so_are_extra_terms_correlations_and_plots():
    X, t, y = gappy()
    square = (X["age"] ** 2).dropna()
    table = balance_table(X, t, extra="I(age**2)")
    assert table.loc["I(age ** 2)", "treated_before"] == pytest.approx(square[t == 1].mean())
    assert table.loc["I(age ** 2)", "ks_before"] == pytest.approx(
        ks_2samp(square[t == 1], square[t == 0]).statistic
    )
    assert balance_table(X, y).loc["age", "corr_before"] == pytest.approx(X["age"].corr(y))
    steps = plots.distribution_plot(BalancingWeights().fit(X, t), "age").lines[0].get_ydata()
    assert np.diff(steps).max() < 0.01


@pytest.mark.parametrize("target", ["ate", "att"])
def test_a_tolerance_bounds_the_observed_smd(target):
    X, t, _ = gappy()
    after = BalancingWeights("stable", target, tolerance=0.1).fit(X, t).balance_table()["smd_after"].abs()
    assert 0.09 < after["age"] <= after.max() <= 0.1 + 1e-8


def test_a_formula_balances_the_observed_values():
    X, t, _ = gappy()
    assert (
        abs(BalancingWeights("entropy", features="age").fit(X, t).balance_table().loc["age", "smd_after"])
        < 1e-8
    )


def test_targets_read_the_observed_values():
    X, t, _ = gappy()
    weights = BalancingWeights("entropy", e.TargetPopulation(means={"age": 44})).fit(X, t).weights_
    seen = X["age"].notna()
    assert np.average(X["age"][seen & (t == 1)], weights=weights[seen & (t == 1)]) == pytest.approx(44)
    weights = BalancingWeights(target=e.EffectAt({"age": 40})).fit(X, t).weights_
    assert weights[~seen].sum() < 0.01 * weights.sum()


def test_reweighting_matches_weightit_on_nhefs():
    """Each arm's uncensored rows, balanced to all 1,629 by WeightIt 2.0.0."""
    data = nhefs.load_pandas().data
    X = data[["sex", "race", "education", "exercise", "active", "age", "smokeintensity", "smokeyrs", "wt71"]]
    X = X.join((X.iloc[:, 5:].astype(float) ** 2).add_suffix(" squared"))
    effect = (
        BalancingWeights("entropy", missing="reweight")
        .fit(X, data["qsmk"])
        .effect(data["wt82_71"], variance="sandwich")
    )
    assert (effect.value, effect.std_error) == pytest.approx((3.39294344482008, 0.474548709951918), rel=1e-6)


def dropout(n=6000, dose=False):
    data = datasets.modified(n=n)
    rng = np.random.default_rng(1)
    if dose:
        data["t"] = data["a"] / 3 + rng.normal(size=n)
        data["y"] = data.eval("a + b + t * (2 + m)") + rng.normal(size=n)
    return data[["a", "b", "m"]], data["t"], data["y"], rng.random(n) > expit(data["m"] - 1)


@pytest.mark.parametrize("model", [None, LinearRegression()])
@pytest.mark.parametrize(
    ("method", "target"),
    [
        *(("auto", each) for each in ("ate", "att", "ato", e.QuantileEffect(), e.TreatmentMean(1))),
        *((each, "ate") for each in ("calibrated", "cbps", "stable")),
        ("calibrated", "atc"),
    ],
)
def test_reweighting_recovers_the_answer_of_the_whole_data(method, target, model):
    X, t, y, stays = dropout()
    whole = BalancingWeights(method, target).fit(X, t).effect(y, model)
    found, dropped = (
        BalancingWeights(method, target, missing=each).fit(X, t).effect(y.where(stays), model)
        for each in ("reweight", "drop")
    )
    assert abs(found.value - whole.value) < 1.5 * found.std_error < abs(dropped.value - whole.value)
    assert whole.std_error < found.std_error < 1.6 * whole.std_error
    assert ("among complete rows" in found.title, "among complete rows" in dropped.title) == (False, True)


@pytest.mark.parametrize("target", ["ate", e.AverageDerivative()])
def test_and_that_of_a_dose(target):
    X, t, y, stays = dropout(dose=True)
    effect = BalancingWeights(target=target, missing="reweight").fit(X, t).effect(y.where(stays))
    assert effect.value == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("missing", ["drop", "reweight"])
def test_the_effects_diagnostics_describe_the_weights_that_it_used(missing):
    X, t, y, stays = dropout(1500)
    fit = BalancingWeights("entropy", "att", missing=missing).fit(X, t)
    effect = fit.effect(y.where(stays))
    means = [np.average(y[t == arm], weights=effect.weights[t == arm]) for arm in (1, 0)]
    assert means[0] - means[1] == pytest.approx(effect.value)
    assert effect.weights_summary()["rows"].sum() == stays.sum()
    wanted = X["m"][(t == 1) & (stays | (missing == "reweight"))].mean()
    assert effect.balance_table().loc["m", "control_after"] == pytest.approx(wanted)
    assert 0 < effect.omitted_variable(benchmarks=["a"]).robustness_value < 1
    assert effect.balance_test().p_value > 0.01
    assert plots.weight_plot(effect).patches
    assert len(fit.effect_by(y.where(stays), X["b"] > 0, variance="bootstrap", draws=5)) == 2


@pytest.mark.parametrize("missing", ["drop", "reweight"])
def test_dask_gives_the_same(missing):
    X, t, y, stays = dropout(1500)
    lazy = dd.from_pandas(X.assign(t=t, y=y.where(stays)), 3)
    fit = BalancingWeights("entropy", "att", missing=missing)
    expected = fit.fit(X, t).effect(y.where(stays)).conf_int()
    assert fit.fit(lazy[list(X)], lazy["t"]).effect(lazy["y"]).conf_int() == pytest.approx(expected)


def test_the_error_offers_reweighting_first():
    X, t, y, stays = dropout(500)
    with pytest.raises(DataError, match='\'y\' is missing.*"reweight".*"drop"'):
        BalancingWeights().fit(X, t).effect(y.where(stays))


@pytest.mark.parametrize("missing", ["raise", "drop", "reweight"])
@pytest.mark.parametrize("model", [None, "auto"])
def test_no_outcome_is_needed_in_an_arm_that_is_not_used(missing, model):
    X, t, y = datasets.simulated()
    fit = BalancingWeights(target=e.TreatmentMean(1), missing=missing).fit(X, t)
    effect, whole = fit.effect(y.where(t == 1), model), fit.effect(y, model)
    assert effect.conf_int() == pytest.approx(whole.conf_int(), abs=0.1 * whole.std_error)
    assert effect.title == whole.title
    assert 0 < effect.omitted_variable().robustness_value < 1


def test_nor_in_a_row_with_no_weight():
    X, t, y = datasets.simulated(strength=1.5)
    fit = BalancingWeights("stable", "att").fit(X, t)
    assert (fit.weights_ == 0).sum() > 50
    found, expected = (fit.effect(each, variance="sandwich") for each in (y.where(fit.weights_ > 0), y))
    assert found.conf_int() == pytest.approx(expected.conf_int())


def test_gaps_do_not_dilute_a_published_mean():
    data = datasets.modified(n=6000)
    X = data[["a", "b", "m"]].assign(m=data["m"].where(data.index % 5 > 1))
    effect = BalancingWeights(target=e.TargetPopulation(means={"m": 0.8})).fit(X, data["t"]).effect(data["y"])
    assert effect.value == pytest.approx(2.8, abs=0.12)
