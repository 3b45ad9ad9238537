"""Only what is unanswerable is refused, and an error's advice works."""

import datetime

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression

from dowhy_balancing import BalanceError, BalancingWeights, DataError, DeconfoundingScore
from dowhy_balancing.econml import BalancingPropensity, RieszDML
from dowhy_balancing.estimands import EffectAt, TargetPopulation
from dowhy_balancing.features import Means, Splines
from tests import datasets
from tests.test_failure import refusal


@pytest.mark.parametrize(
    "levels",
    [["yes", "no", "unknown"], ["0", "1", "2"], ["1", "2", "3+", "n/a"], [f"{k:02}" for k in range(30)]],
)
def test_codes_as_text_are_a_category(levels):
    X, t, _ = datasets.simulated()
    column = pd.Series(np.resize(levels, len(X)))
    as_text, as_category = (
        BalancingWeights("entropy").fit(X.assign(k=each), t) for each in (column, column.astype("category"))
    )
    np.testing.assert_allclose(as_text.weights_, as_category.weights_)


def test_decimal_commas_are_not():
    X, t, _ = datasets.simulated()
    with pytest.raises(DataError, match="numbers as text"):
        BalancingWeights().fit(X.assign(k=np.resize(["1", "1,5", "2"], len(X))), t)


def test_a_date_that_stands_for_never():
    X, t, _ = datasets.simulated()
    dates = np.resize(
        [datetime.date(2020, 1, 1), datetime.date(1970, 1, 2), datetime.date(9999, 12, 31)], len(X)
    )
    table = BalancingWeights("entropy").fit(X.assign(ended=dates), t).balance_table()
    assert table.loc["ended", "treated_after"] == pytest.approx((18262 + 1 + 2932896) / 3)


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("region", dict.fromkeys(["north", "south", "west"], 0.333), {"region_north": 1 / 3}),
        ("region", {"North": 50, "South": 25, "West": 25}, {"region_north": 0.5}),
        (
            "region",
            pd.Series(["north", "north", "south", "west"]).value_counts(normalize=True),
            {"region_north": 0.5},
        ),
        ("region", {"west": 0.2}, {"region_west": 0.2}),
        ("urban", {"yes": 0.3, "no": 0.7}, {"urban": 0.3}),
        ("urban", {False: 0.7}, {"urban": 0.3}),
    ],
)
def test_margins_as_published(name, given, expected):
    fit = BalancingWeights("entropy", TargetPopulation(means={name: given})).fit(*datasets.simulated()[:2])
    assert fit.balance_table()["control_after"][list(expected)].to_dict() == pytest.approx(expected)


def test_shares_that_do_not_add_up_are_refused():
    with pytest.raises(DataError, match="'urban' add up to 0.8"):
        BalancingWeights(target=TargetPopulation(means={"urban": {"yes": 0.3, "no": 0.5}})).fit(
            *datasets.simulated()[:2]
        )


def test_a_point_in_the_columns_own_terms():
    X, t, _ = datasets.simulated()
    day = pd.Timestamp("2020-01-01")
    worded = X.assign(
        urban=X["urban"].map({True: "yes", False: "no"}), age=day + pd.to_timedelta(X["age"], "D")
    )
    one = BalancingWeights("entropy", EffectAt({"urban": "yes", "age": day + pd.Timedelta(days=42)})).fit(
        worded, t
    )
    other = BalancingWeights("entropy", EffectAt({"urban": 1, "age": 42})).fit(X, t)
    np.testing.assert_allclose(one.weights_, other.weights_, atol=1e-5)


@pytest.mark.parametrize(
    "features", ["income", "I((age - 40)**2)", Means(columns=["income"]), Splines(columns=["income"])]
)
def test_only_the_listed_features_must_balance(features):
    X, t, _ = datasets.simulated()
    assert BalancingWeights(features=features).fit(X, t).balance_table().loc["age", "smd_after"] > 0.3


def test_but_those_must():
    X, t, _ = datasets.simulated()
    assert refusal(X.assign(k=X["age"] + 100 * t), t, features="np.log(k)").covariates[0] == "k"


@pytest.mark.parametrize("named", [{"treatment_value": 1}, {"control_value": 2}])
def test_naming_one_of_two_arms_names_the_other(named):
    X, t, y = datasets.simulated()
    assert BalancingWeights(**named).fit(X, 2 - t).effect(y).value == pytest.approx(
        BalancingWeights().fit(X, t).effect(y).value
    )


def test_a_formula_on_sorted_rows():
    X, t, _ = datasets.simulated(n=2000)
    X["wave"] = np.repeat(np.arange(5), 400)
    rows = np.random.default_rng(0).permutation(2000)
    fit = BalancingWeights("entropy", features="age + cr(wave, df=3)")
    np.testing.assert_allclose(
        fit.fit(X, t).weights_.iloc[rows], fit.fit(X.iloc[rows], t.iloc[rows]).weights_, rtol=1e-6
    )


def test_a_spline_formula_reaches_beyond_its_knots():
    X, t, _ = datasets.normal()
    model = BalancingPropensity(features="bs(x0, df=4) + x1").fit(X, t)
    edge = X[[X[:, 0].argmax()]]
    np.testing.assert_allclose(model.predict_proba(edge + 1e-6), model.predict_proba(edge), atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"tolerance": {"age": 1e-9}},
        {"features": "age + income + urban + region"},
        {"features": [Means(columns=["age"]), Means(columns=["income", "urban", "region"])]},
    ],
)
def test_a_benchmark_may_be_named_in_the_options(options):
    X, t, y = datasets.simulated()
    found, expected = (
        BalancingWeights("entropy", **each)
        .fit(X, t)
        .effect(y)
        .omitted_variable(benchmarks=["age"])
        .benchmarks
        for each in (options, {})
    )
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)
    shorter = BalancingWeights("entropy").fit(X.drop(columns="age"), t).effect(y).value
    assert found.loc["age", "change"] == pytest.approx(
        shorter - BalancingWeights("entropy").fit(X, t).effect(y).value, abs=1e-5
    )


def test_the_default_finds_weights_whenever_some_pass_its_check():
    loosened = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(150, 6))
        t = rng.random(150) < expit(X.sum(axis=1) * 1.2)
        try:
            plain = BalancingWeights("stable", "att", tolerance=0.099).fit(X, t)
        except BalanceError:
            continue
        if plain.weights_summary().loc["control", "effective_size"] >= 4:
            fit = BalancingWeights(target="att").fit(X, t)
            assert fit.balance_table()["smd_after"].abs().max() <= 0.1
            loosened += "looser than usual" in fit.summary()
    assert loosened >= 2


def test_one_missing_value_is_not_called_a_level():
    X, t, _ = datasets.simulated()
    row = X.index[t == 1][0]
    X.loc[row, "income"] = np.nan
    message = str(refusal(X, t, method="entropy", target="att"))
    assert "income is missing in 1 of 600 rows, but in none of the control rows" in message
    assert "Merge" not in message
    BalancingWeights("entropy", "att").fit(X.drop(row), t.drop(row))


@pytest.mark.parametrize("top", [[7], [7, 7]])
def test_a_count_hears_of_treatment_type(top):
    X, _, _ = datasets.simulated()
    counts = np.r_[top, np.random.default_rng(0).poisson(1, len(X) - len(top)).clip(max=3)]
    options = {"treatment_value": 7} if len(top) > 1 else {}
    with pytest.raises(ValueError, match='treatment_type="continuous"'):
        BalancingWeights(**options).fit(X, counts)
    BalancingWeights(treatment_type="continuous", **options).fit(X, counts)


@pytest.mark.parametrize("method", ["auto", "entropy"])
def test_an_outlier_that_causes_a_refusal_is_named(method):
    X, t, _ = datasets.simulated(n=200)
    row = X.index[t == 1][3]
    X.loc[row, "age"] = 99999
    error = refusal(X, t, method=method, target="att")
    assert f"age has an outlier: it is 99999 in row {row}" in str(error)
    X.loc[row, "age"] = X["age"].median()
    BalancingWeights(method, "att").fit(X, t)


def test_where_arms_barely_overlap_the_error_names_the_method_that_extrapolates():
    X, t, y = datasets.normal(n=2000, strength=10)
    assert 'method="regression" gives an answer, but it extrapolates' in str(refusal(X, t, target="att"))
    assert BalancingWeights("regression", "att").fit(X, t).effect(y).value == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("method", ["entropy", "stable", "calibrated"])
@pytest.mark.parametrize("target", ["ate", "att"])
def test_the_tolerance_named_for_wide_data_can_be_met(method, target):
    X, t, _ = datasets.normal(n=1500, p=250, strength=3)
    least = refusal(X, t, method=method, target=target).attainable_tolerance
    table = BalancingWeights(method, target, tolerance=least).fit(X, t).balance_table()
    assert table["smd_after"].abs().max() <= least + 1e-8 < 0.8 * table["smd_before"].abs().max()


def test_a_series_that_only_shares_a_covariates_name_is_accepted():
    X, t, y = datasets.simulated()
    fit = BalancingWeights("entropy").fit(X, t.rename("urban"))
    assert fit.effect(y.rename("age")).value == fit.effect(y).value
    for derived in (np.log(X["income"]), X["age"] > 40, (X["age"] - 40) ** 2):
        with pytest.raises(DataError, match="also among the covariates"):
            fit.effect(derived)


@pytest.mark.parametrize("state", [np.random.default_rng, np.random.RandomState, np.int64])
def test_numpys_own_seeds_and_counts(state):
    X, t, y = datasets.normal()

    def results():
        learner = RieszDML(LinearRegression(), "entropy", cv=np.int64(2), random_state=state(1)).fit(
            y, t, W=X
        )
        effect = (
            BalancingWeights("entropy")
            .fit(X, t)
            .effect(y, "auto", variance="bootstrap", draws=3, random_state=state(1))
        )
        return (
            learner.ate(),
            effect.std_error,
            DeconfoundingScore(random_state=state(1)).fit(X, t, y).effect().std_error,
        )

    assert results() == results()


@pytest.mark.parametrize("method", ["auto", "entropy"])
def test_enormous_sampling_weights(method):
    X, t, y = datasets.simulated()
    for heavy in (1, 2, 20):
        with pytest.raises(DataError, match="nearly all the sampling weight"):
            BalancingWeights(method).fit(X, t, np.where(X.index < heavy, 1e15, 1))
    found = BalancingWeights(method).fit(X, t, np.where(X.index < 300, 1e15, 1)).effect(y)
    expected = BalancingWeights(method).fit(X[:300], t[:300]).effect(y[:300])
    assert found.conf_int() == pytest.approx(expected.conf_int(), abs=0.2 * expected.std_error)


@pytest.mark.parametrize("scale", ["hazard_ratio", "mean_ratio"])
def test_another_kind_of_ratio_is_no_typo(scale):
    X, t, y = datasets.simulated()
    with pytest.raises(ValueError, match=f"Unknown scale '{scale}'. Choose"):
        BalancingWeights("entropy").fit(X, t).effect(y, scale=scale)
