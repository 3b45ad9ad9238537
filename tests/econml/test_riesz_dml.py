import pickle

import numpy as np
import pandas as pd
import pytest
from econml._cate_estimator import LinearCateEstimator
from econml.inference import BootstrapInference
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils import estimator_checks

from dowhy_balancing import BalancingRiesz, BalancingWeights
from dowhy_balancing.econml import RieszDML
from dowhy_balancing.estimands import AverageDerivative, PolicyValue, QuantileEffect, TargetPopulation
from tests import datasets
from tests.dowhy.helpers import modelled
from tests.estimands.test_estimands import dosed


def varied(seed=0, n=1500):
    """The effect is 1 + 2 x, for the first covariate x."""
    W, t, y = datasets.normal(seed, n=n)
    return y + 2 * t * W[:, 0], t, W[:, :1], W[:, 1:]


def quick(**options):
    return RieszDML(LinearRegression(), "entropy", **options)


@pytest.mark.parametrize(
    "target",
    [
        "ate",
        "att",
        "atc",
        "ato",
        QuantileEffect(),
        PolicyValue(lambda X: X["age"] > 40),
        TargetPopulation(means={"age": 42}),
    ],
)
def test_it_gives_the_cores_augmented_estimate(target):
    X, t, y = datasets.simulated()
    expected = BalancingWeights(target=target).fit(X, t).effect(y, "auto")
    learner = RieszDML(target=target).fit(y, t, W=X)
    assert isinstance(learner, LinearCateEstimator)
    assert learner.ate() == pytest.approx(expected.value)
    assert learner.effect() == pytest.approx([expected.value])
    # EconML's intervals are symmetric, so they take the longer side of one that is not.
    ends = expected.value + np.abs(np.subtract(expected.conf_int(), expected.value)).max() * np.array([-1, 1])
    assert learner.ate_interval() == pytest.approx(ends)
    assert np.ravel(learner.effect_interval()) == pytest.approx(ends)


@pytest.mark.parametrize("target", ["ate", "att", "ato"])
def test_conditional_effects(target):
    y, t, X, W = varied()
    learner = RieszDML(target=target).fit(y, t, X=pd.DataFrame(X, columns=["age"]), W=W)
    low, high = learner.coef__interval(alpha=0.01)
    assert low.item() < 2 < high.item() < low.item() + 0.6
    assert learner.effect([[0.0], [1.0]]) == pytest.approx([1, 3], abs=0.25)
    assert learner.effect_inference(X[:3]).summary_frame().shape[0] == 3
    assert learner.const_marginal_effect(X).shape == (len(X), 1)
    assert "age" in str(learner.summary())
    assert learner.ate() == pytest.approx(learner.effects_[0].value)


def test_the_interval_for_the_average_covers_the_population_effect():
    hits = []
    for seed in range(100):
        y, t, X, W = varied(seed, 400)
        learner = quick().fit(y + 4 * t * X[:, 0], t, X=X, W=W)
        intervals = (
            learner.ate_interval(X),
            learner.ate_interval(X[:200]),
            learner.const_marginal_ate_interval(X),
        )
        hits.append([np.ravel(low)[0] < 1 < np.ravel(high)[0] for low, high in intervals])
    assert (np.mean(hits, axis=0) >= 0.9).all()


def test_groups_give_clustered_errors():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 20)
    t, X = rng.integers(0, 2, 60)[groups], rng.normal(size=(1200, 1))
    y = t + rng.normal(size=60)[groups] * (1 + X[:, 0]) + rng.normal(size=1200) / 2
    plain, clustered = (quick().fit(y, t, X=X, groups=each) for each in (None, groups))
    assert np.ptp(clustered.ate_interval(X)) > 2 * np.ptp(plain.ate_interval(X))
    assert np.ptp(clustered.coef__interval()) > 2 * np.ptp(plain.coef__interval())
    with pytest.raises(ValueError, match="ignores `groups`"):
        quick().fit(y, t, X=X, groups=groups, inference="bootstrap")


def test_three_labelled_arms():
    y, t, X, W = varied()
    arms = np.where(np.arange(len(t)) % 3 == 0, "high", np.where(t, "low", "none"))
    y = np.where(arms == "high", y - t * (1 + 2 * X[:, 0]) + 5, y)
    learner = quick(categories=["none", "low", "high"]).fit(y, arms, X=X, W=W)
    low, high = learner.ate_interval(X, T0="low", T1="high")
    assert low < 4 < high < 4.6
    np.testing.assert_allclose(learner.coef_, [[2], [0]], atol=0.25)
    assert 0 < learner.robustness_value("low") < learner.robustness_value("high") < 1


@pytest.mark.parametrize("target", ["ate", AverageDerivative()])
def test_a_continuous_treatment(target):
    W, t, y = dosed(3000)
    learner = RieszDML(target=target).fit(y, t, X=W[:, 2:], W=W[:, :2])
    assert learner.coef_ == pytest.approx([0.5], abs=0.1)
    assert learner.ate(T0=1, T1=3) == pytest.approx(2 * 1.57, abs=0.2)
    assert learner.effect_interval(W[:5, 2:])[0].shape == (5,)
    W, t, y = dosed(3000, seed=1)
    flat = y - t * W[:, 2] / 2
    assert learner.score(y, t, W[:, 2:], W[:, :2]) < learner.score(flat, t, W[:, 2:], W[:, :2])


def test_a_featurizer_and_refitting_the_final_stage():
    y, t, X, W = varied()
    y = y + t * X[:, 0] ** 2
    learner = RieszDML().fit(y[:, None], t, X=X, W=W, cache_values=True)
    y_new, t_new, X_new, W_new = varied(1)
    held_out = (y_new + t_new * X_new[:, 0] ** 2, t_new, X_new, W_new)
    before = learner.score(*held_out)
    learner.featurizer = PolynomialFeatures(2, include_bias=False)
    learner.refit_final()
    assert np.ravel(learner.coef_) == pytest.approx([2, 1], abs=0.2)
    assert list(learner.cate_feature_names(["a"])) == ["a", "a^2"]
    assert learner.effect_interval(X[:4])[0].shape == (4, 1)
    assert learner.score(*held_out) < before - 1


def test_sample_weights_cv_and_mc_iters():
    y, t, X, W = varied()
    weights = (X[:, 0] > 0).astype(float)
    assert quick().fit(y, t, X=X, W=W, sample_weight=weights).ate() == pytest.approx(1 + 2 * 0.8, abs=0.25)
    values = [
        RieszDML(**options).fit(y, t, X=X, W=W).ate()
        for options in ({}, {"cv": 3}, {"cv": KFold(4)}, {"mc_iters": 2})
    ]
    assert len(set(values)) == 4
    assert np.ptp(values) < 0.05


def test_cross_fitted_weights_are_capped_and_counted():
    y, t, X, W = varied()
    whole, held_out = (
        RieszDML(model_riesz=BalancingRiesz("entropy"), cross_fit_riesz=each).fit(y, t, X=X, W=W)
        for each in (False, True)
    )
    assert whole.n_capped_ == 0 < held_out.n_capped_ < 30
    assert 0 < abs(whole.ate() - held_out.ate()) < 0.03


def test_bootstrap_inference():
    y, t, X, W = varied(n=400)
    analytic = RieszDML().fit(y, t, X=X, W=W)
    bootstrap = RieszDML().fit(
        y, t, X=X, W=W, inference=BootstrapInference(30, n_jobs=2, bootstrap_type="normal")
    )
    assert 0.4 < np.ptp(bootstrap.effect_interval([[0.0]])) / np.ptp(analytic.effect_interval([[0.0]])) < 2


def test_use_ray():
    ray = pytest.importorskip("ray")
    y, t, X, W = varied(n=400)
    ray.init(num_cpus=1, include_dashboard=False, _node_ip_address="127.0.0.1")
    try:
        assert quick(use_ray=True).fit(y, t, X=X, W=W).ate_interval() == pytest.approx(
            quick().fit(y, t, X=X, W=W).ate_interval()
        )
    finally:
        ray.shutdown()


def test_sensitivity():
    y, t, X, W = varied()
    learner = RieszDML().fit(y, t, X=X, W=W)
    assert learner.sensitivity_interval(c_y=0, c_t=0) == pytest.approx(learner.ate_interval(), abs=0.01)
    strength = learner.robustness_value(interval_type="theta")
    assert learner.sensitivity_interval(c_y=strength, c_t=strength, interval_type="theta")[
        0
    ] == pytest.approx(0, abs=1e-4)
    assert "Robustness" in str(learner.sensitivity_summary())


def test_it_is_a_scikit_learn_estimator():
    y, t, X, W = varied(n=400)
    learner = RieszDML(cv=3).fit(y, t, X=X, W=W)
    assert clone(learner).get_params() == learner.get_params() == RieszDML(cv=3).get_params()
    assert pickle.loads(pickle.dumps(learner)).ate_interval(X) == learner.ate_interval(X)
    for check in (
        "check_get_params_invariance",
        "check_set_params",
        "check_estimator_repr",
        "check_parameters_default_constructible",
    ):
        getattr(estimator_checks, check)("RieszDML", RieszDML())


def test_the_dowhy_wrapper():
    y, t, X, W = varied(n=500)
    weights = 1.0 + np.arange(500) % 2
    wrapped = quick(target="att").dowhy.fit(y, t, X=X, W=W, sample_weight=weights)
    direct = quick(target="att").fit(y, t, X=X, W=W, sample_weight=weights)
    np.testing.assert_allclose(wrapped.effect(X), direct.effect(X), atol=1e-6)
    refuted = wrapped.refute_estimate(method_name="data_subset_refuter", num_simulations=3, random_seed=0)
    assert refuted.new_effect == pytest.approx(direct.ate(), abs=0.2)


@pytest.mark.parametrize(("target", "truth"), [("ate", 3.2), ("att", 3.5)])
def test_through_dowhy(target, truth):
    X, t, y = datasets.simulated(n=2000)
    y = (y + 3 * t * X["urban"]).rename("outcome")
    model, estimand = modelled(X, t.astype(bool), y)
    estimate = model.estimate_effect(
        estimand, "backdoor.riesz_dml", target_units=target, effect_modifiers=["urban", "region"]
    )
    assert estimate.value == pytest.approx(truth, abs=0.15)
    assert estimate.get_confidence_intervals() == pytest.approx(estimate._estimator_object.ate_interval())
    np.testing.assert_allclose(estimate.cate_estimates, 2 + 3 * X["urban"], atol=0.4)
    assert len(estimate.conditional_estimates) == 6
    placebo = model.refute_estimate(
        estimand, estimate, "placebo_treatment_refuter", num_simulations=3, random_seed=0
    )
    assert abs(placebo.new_effect) < 0.2


def test_a_change_in_dose_through_dowhy():
    W, t, y = dosed(600)
    model, estimand = modelled(
        pd.DataFrame(W, columns=["a", "b", "c"]), pd.Series(t, name="dose"), pd.Series(y, name="y")
    )
    one, two = (
        model.estimate_effect(estimand, "backdoor.riesz_dml", treatment_value=each) for each in (1, 2)
    )
    assert two.get_confidence_intervals() == pytest.approx(2 * np.array(one.get_confidence_intervals()))
