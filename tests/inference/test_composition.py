"""Effects compose, and keep their covariance."""

import copy
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from causaldata import nhefs_complete
from sklearn.linear_model import LinearRegression

from dowhy_balancing import BalanceWarning, BalancingWeights, DataError, DeconfoundingScore
from dowhy_balancing import estimands as e
from dowhy_balancing.econml import RieszDML
from tests import datasets

DATA = datasets.modified(n=900).assign(
    site=lambda d: d.index // 15, other=lambda d: d["y"] + d["a"] + d["m"] / 9
)
X, T, Y = DATA[["a", "b"]], DATA["t"], DATA["y"]


def sandwich(data=DATA, columns=("a", "b"), y="y", form=lambda each: each, method="entropy", **options):
    fit = BalancingWeights(method).fit(form(data[list(columns)]), form(data["t"]))
    return fit.effect(form(data[y]), variance="sandwich", **options)


@pytest.mark.parametrize("cluster", [None, DATA["site"]])
def test_a_difference_of_effects_is_the_effect_on_the_difference(cluster):
    direct = sandwich(DATA.eval("y = other - 2 * y + 1"), cluster=cluster)
    composed = sandwich(y="other", cluster=cluster) - np.float64(2) * sandwich(cluster=cluster)
    assert composed.conf_int() == pytest.approx(direct.conf_int())
    np.testing.assert_allclose(composed.influence, direct.influence, atol=1e-9)


def test_an_effect_less_itself_is_exactly_nothing():
    effect = BalancingWeights().fit(X, T).effect(Y)
    assert (effect - effect).conf_int() == (0, 0)
    assert (effect + effect).conf_int() == pytest.approx((2 * effect).conf_int())
    assert (effect - 2).p_value > 0.05 > effect.p_value


@pytest.mark.parametrize(
    "form",
    [
        lambda each: each,
        np.asarray,
        lambda each: each.reset_index(drop=True),
        lambda each: each.set_axis(each.index % 3),
    ],
)
def test_a_subset_lines_up_with_the_whole_however_it_is_indexed(form):
    rows = DATA[DATA["m"] > 0].sort_values("b")
    whole, part = sandwich(form=form), sandwich(rows, form=form)
    expected = pd.Series(whole.influence).sub(pd.Series(part.influence, rows.index), fill_value=0)
    assert (whole - part).std_error == pytest.approx(np.linalg.norm(expected))


def test_other_covariates_on_the_same_rows():
    one, other = sandwich(columns=["a"]), sandwich(columns=["b", "m"], form=np.asarray)
    assert (one - other).std_error == pytest.approx(np.linalg.norm(one.influence - other.influence))


def test_another_sample_is_independent_though_it_has_the_same_index():
    one, other = sandwich(), sandwich(datasets.modified(1, 900))
    assert (one - other).std_error == pytest.approx(np.hypot(one.std_error, other.std_error))


def test_rows_that_nothing_identifies_are_refused():
    coarse = DATA.assign(a=DATA["a"] > 0, b=DATA["b"] > 0, y=DATA["y"] > 1)
    part = coarse[coarse["m"] > 0]
    assert (sandwich(coarse) - sandwich(part)).std_error < sandwich(part).std_error
    with pytest.raises(DataError, match="keep one index"):
        sandwich(coarse) - sandwich(part.reset_index(drop=True))


def test_clusters_link_effects_on_different_rows():
    halves = [DATA.iloc[start::2] for start in (0, 1)]
    one, other = (sandwich(each, cluster=each["site"]) for each in halves)
    totals = [
        pd.Series(effect.influence).groupby(each["site"].to_numpy()).sum()
        for effect, each in zip((one, other), halves, strict=True)
    ]
    assert (one - other).std_error == pytest.approx(np.linalg.norm(totals[0] - totals[1]) * np.sqrt(60 / 59))
    with pytest.raises(DataError, match="same `cluster`"):
        one - sandwich()


def test_a_target_frames_error_is_shared():
    fit = BalancingWeights("entropy", datasets.modified(1, 40)[["a", "b"]] * 0.8).fit(X, T)
    took = ((X["a"] > 0) & (T == 1)).rename("took")
    assert fit.complier_effect(2 * took + DATA["m"] / 20, took, variance="sandwich").std_error < 0.03


def test_three_arms_match_weightit():
    """`lm_weightit(wt82_71 ~ 0 + arm)` after entropy balancing, from WeightIt 2.0.0."""
    data = nhefs_complete.load_pandas().data
    covariates = data[["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "wt71"]]
    fit = BalancingWeights("entropy").fit(covariates, data["exercise"].astype(int))
    arms = fit.effect(data["wt82_71"], variance="sandwich").arms
    np.testing.assert_allclose(
        arms.to_frame()["estimate"], [2.74682960361289, 2.63800050808839, 2.89518863822568], rtol=1e-6
    )
    expected = [
        [0.190303316461408, 0.000887724434947727, 0.00147263324636932],
        [0.000887724434947727, 0.0851929752761067, 0.00374876405319479],
        [0.00147263324636932, 0.00374876405319479, 0.111916318374198],
    ]
    np.testing.assert_allclose(arms.cov(), expected, rtol=1e-6)
    pairs = fit.contrasts(data["wt82_71"], variance="sandwich", cluster=data["birthplace"].fillna(0))
    expected = [
        [0.266318763022218, 0.178972018897582, -0.0873467441246365],
        [0.178972018897582, 0.206506352147751, 0.0275343332501696],
        [-0.0873467441246365, 0.0275343332501697, 0.114881077374806],
    ]
    assert list(pairs) == [(1, 0), (2, 0), (2, 1)]
    np.testing.assert_allclose(pairs.cov(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "options", [{}, {"outcome_model": "auto"}, {"variance": "bootstrap", "draws": 10}, {"scope": "sample"}]
)
def test_the_arms_give_back_the_effect(options):
    effect = BalancingWeights(target="att").fit(X, T).effect(Y > 1, **options)
    assert (effect.arms[1] - effect.arms[0]).conf_int() == pytest.approx(effect.conf_int())
    assert effect.arms[1].value == pytest.approx((Y > 1)[T == 1].mean())
    assert effect.arms.to_frame()["events"].tolist() == (Y > 1).groupby(T).sum().tolist()


def test_so_do_a_scores():
    effect = DeconfoundingScore(target="ate").fit(X, T, Y).effect()
    assert effect.arms.contrast({1: 1, 0: -1}).conf_int() == pytest.approx(effect.conf_int())
    assert (effect - sandwich()).std_error < effect.std_error / 3


def test_ratios_compose_on_the_log_scale():
    ratios = BalancingWeights("entropy").fit(X, T).effect_by(Y > 1, DATA["m"] > 0, scale="risk_ratio")
    quotient = ratios[True] / ratios[False]
    assert quotient.conf_int() == pytest.approx(ratios.contrast({True: 1, False: -1}).conf_int())
    assert np.prod(quotient.conf_int()) == pytest.approx(quotient.value**2)
    assert quotient.p_value == pytest.approx(ratios.equality_test().p_value, rel=0.05)
    low, high = ratios[True].conf_int()
    assert (1 - ratios[True]).conf_int() == pytest.approx((1 - high, 1 - low))


def test_a_quotient_has_fiellers_interval():
    top, bottom = sandwich(), sandwich(y="other")
    for end in (top / bottom).conf_int():
        assert (top - end * bottom).p_value == pytest.approx(0.05)
    weak = top / sandwich(DATA.assign(y=np.random.default_rng(1).normal(size=900)))
    assert weak.conf_int() == (-np.inf, np.inf)
    with pytest.raises(ValueError, match="no bounded interval"):
        weak + top


def test_the_test_of_equality_and_simultaneous_intervals_have_their_level():
    p_values, together, apart = [], [], []
    for seed in range(200):
        X, t, y = datasets.normal(seed, 800, 2, 0.3)
        effects = BalancingWeights("entropy").fit(X, t).effect_by(y, np.arange(800) % 5)
        p_values.append(effects.equality_test().p_value)
        for hits, frame in ((together, effects.to_frame(simultaneous=True)), (apart, effects.to_frame())):
            hits.append(((frame["lower"] < 1) & (frame["upper"] > 1)).all())
    assert 0.02 <= np.mean(np.less(p_values, 0.05)) <= 0.08
    assert np.mean(apart) < 0.85 < 0.92 <= np.mean(together) <= 0.98


def test_a_curves_band_is_narrower_than_bonferronis():
    dose = (X["a"] / 3 + DATA["m"]).rename("dose")
    curve = BalancingWeights("entropy", e.DoseResponse(np.linspace(-1, 1, 15))).fit(X, dose).effect(Y)
    widths = [
        frame.eval("upper - lower")
        for frame in (curve.to_frame(), curve.to_frame(simultaneous=True), curve.to_frame(1 - 0.05 / 15))
    ]
    assert (1.1 * widths[0] < widths[1]).all()
    assert (widths[1] < 0.95 * widths[2]).all()


@pytest.mark.parametrize("options", [{}, {"variance": "sandwich"}, {"outcome_model": LinearRegression()}])
@pytest.mark.parametrize("target", ["ate", "att"])
def test_the_samples_own_effect_has_a_narrower_interval_that_covers(target, options):
    hits, ratios = [], []
    for seed in range(150):
        X, t, y = datasets.normal(seed, 500, 2)
        effects = 1 + 4 * X[:, 0]
        fit, y = BalancingWeights("entropy", target).fit(X, t), y + t * (effects - 1)
        own, whole = (fit.effect(y, scope=scope, **options) for scope in ("sample", "population"))
        hits.append(own.conf_int()[0] < effects[(t == 1) | (target == "ate")].mean() < own.conf_int()[1])
        ratios.append(own.std_error / whole.std_error)
    assert 0.9 <= np.mean(hits) <= 0.99
    assert np.mean(ratios) < 0.6


def test_a_subgroup_in_one_cluster_has_no_estimate():
    site = (DATA.index % 4).astype(str)
    assert len(BalancingWeights("entropy").fit(X, T).effect_by(Y, site, cluster=site).failures) == 4


def test_every_contrast_of_riesz_dml_is_about_one_population():
    rng = np.random.default_rng(0)
    W = rng.normal(size=(3000, 1))
    t = np.argmax(W * [0, -0.7, 0.7] + rng.gumbel(size=(3000, 3)), axis=1)
    learner = RieszDML(LinearRegression(), "entropy", "att").fit(
        W[:, 0] * (1 + 3 * (t > 0)) + rng.normal(size=3000), t, W=W
    )
    low, high = learner.ate_interval(T0=1, T1=2)
    assert -0.4 < low < 0 < high < 0.4
    assert learner.ate(T0=0, T1=2) == pytest.approx(3 * W[t == 1].mean(), abs=0.2)


def test_relaxed_bootstrap_draws_are_counted():
    x = np.r_[np.linspace(0, 1, 60), np.linspace(0.85, 1.1, 20)]
    fit = BalancingWeights("entropy", "att").fit(x, np.arange(80) >= 60)
    with pytest.warns(BalanceWarning, match="of 50 bootstrap draws"):
        effect = fit.effect(np.sin(40 * x), variance="bootstrap", draws=50)
    assert 0 < effect.relaxed_draws < 25
    assert f"{effect.relaxed_draws} had to be relaxed" in effect.summary()


def test_effects_on_dask_compose_too():
    lazy = dd.from_pandas(DATA, 3)
    for cluster in (None, "site"):
        found, expected = (
            sandwich(each, y="other", cluster=cluster and each[cluster])
            - sandwich(each, method="stable", cluster=cluster and each[cluster])
            for each in (lazy, DATA)
        )
        assert found.conf_int() == pytest.approx(expected.conf_int())


def results():
    data = DATA.set_axis([f"patient-{i}" for i in DATA.index]).assign(
        site=lambda d: "ward-" + d["site"].astype(str)
    )
    X, t, y = data[["a", "b"]], data["t"], data["y"]
    fit = BalancingWeights().fit(X, t)
    effect = fit.effect(y, "auto", data["site"])
    return {
        "effect": effect,
        "ratio": fit.effect(y > 1, scale="odds_ratio"),
        "composed": 2 * effect - effect.arms[0],
        "complier": fit.complier_effect(y, t * (data["m"] > 0)),
        "score": DeconfoundingScore().fit(X, t, y).effect(),
        "subgroups": fit.effect_by(y, data["m"] > 0),
        "sensitivity": effect.omitted_variable(),
    }


def test_a_saved_result_has_its_numbers_and_no_rows():
    for name, result in results().items():
        saved = pickle.dumps(result)
        assert b"patient" not in saved and b"ward" not in saved and len(saved) < 12_000, name
        pd.testing.assert_frame_equal(pickle.loads(saved).to_frame(), result.to_frame())


def test_what_needs_the_rows_then_says_so():
    found = results()
    effect, subgroups = (pickle.loads(pickle.dumps(found[name])) for name in ("effect", "subgroups"))
    pd.testing.assert_frame_equal(effect.arms.cov(), found["effect"].arms.cov())
    assert subgroups.equality_test() == found["subgroups"].equality_test()
    assert (2 * effect).std_error == pytest.approx(2 * effect.std_error)
    for call in (
        lambda: effect.influence,
        effect.omitted_variable,
        effect.balance_table,
        lambda: effect - found["ratio"],
    ):
        with pytest.raises(ValueError, match="keeps only its numbers"):
            call()
    assert len(copy.deepcopy(found["effect"]).influence) == len(DATA)


def test_a_saved_learner_keeps_its_rows():
    learner = RieszDML(LinearRegression(), "entropy").fit(Y, T, X=DATA[["m"]], W=X)
    expected = learner.ate_interval(), learner.coef__interval(), learner.robustness_value()
    loaded = pickle.loads(pickle.dumps(learner))
    assert (loaded.ate_interval(), loaded.coef__interval(), loaded.robustness_value()) == expected


def test_renumbered_rows_are_recognised_after_their_covariates_are_transformed():
    part = DATA[DATA["m"] < 1]
    expected = (sandwich() - sandwich(part)).std_error
    for changed in (part.assign(a=2 * part["a"]), part.assign(a=2 * part["a"], b=part["b"] - 1)):
        assert (sandwich() - sandwich(changed.reset_index(drop=True))).std_error == pytest.approx(expected)


def test_a_target_frame_is_tied_to_a_fit_on_its_rows():
    moved, own = (
        BalancingWeights("entropy", target).fit(X, T).effect(Y, variance="sandwich")
        for target in (e.TargetPopulation(X[T == 1]), "att")
    )
    elsewhere = BalancingWeights("entropy").fit(X[:450], T[:450]).effect(Y[:450] + 9 * (T * X["a"])[:450])
    transported = (
        BalancingWeights("entropy", X[:450]).fit(X[450:], T[450:]).effect((Y + 9 * T * X["a"])[450:])
    )
    assert (moved - own).std_error < own.std_error / 2
    assert (transported - elsewhere).std_error < elsewhere.std_error / 2


def test_clusters_match_as_numbers_or_as_text():
    halves = DATA[::2], DATA[1::2]
    errors = [
        (
            sandwich(halves[0], cluster=halves[0]["site"])
            + sandwich(halves[1], cluster=halves[1]["site"].astype(kind))
        ).std_error
        for kind in (int, str)
    ]
    assert errors[0] == pytest.approx(errors[1])


def test_a_ratio_is_tested_against_one_however_it_is_made():
    fit, event = BalancingWeights("entropy").fit(X, T), DATA.index.to_series() % 3 == 0
    ratio = fit.effect(event, scale="risk_ratio")
    assert (1 / ratio).p_value == pytest.approx(ratio.p_value)
    assert (ratio.arms[1] / ratio.arms[0]).p_value == pytest.approx(ratio.p_value, abs=0.03)


def test_a_weak_quotient_keeps_its_long_tail_in_a_sum():
    weak = sandwich() / sandwich(DATA.assign(y=0.2 * T + np.random.default_rng(1).normal(size=900)))
    low, high = (weak + 1e-6 * sandwich()).conf_int()
    assert low <= weak.conf_int()[0] and high >= 0.999 * weak.conf_int()[1] > weak.value + 3 * weak.std_error


def test_an_estimate_does_not_differ_from_itself():
    assert (sandwich() - sandwich(DATA[::-1])).p_value > 0.9
