import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from benchmarks import estimands as simulations
from dowhy_balancing import BalanceError, BalancingRiesz, BalancingWeights, DataError
from dowhy_balancing.estimands import (
    AverageDerivative,
    DoseResponse,
    DoseShift,
    EffectAt,
    LinearFunctional,
    PolicyValue,
    QuantileEffect,
    TargetPopulation,
    TreatmentMean,
)
from tests import datasets


def dosed(n=1500, seed=0):
    X, t, outcome = simulations.doses(np.random.default_rng(seed), n)
    return X, t, outcome(t)


@pytest.mark.parametrize("model", [None, "auto"])
@pytest.mark.parametrize("name", [name for name in simulations.truths() if name != "weak instrument"])
def test_each_estimand_finds_its_truth(name, model):
    effect = simulations.estimate(name, 0, 3000, outcome_model=model)
    low, high = effect.conf_int(0.995)
    assert low < simulations.truths()[name] < high
    assert effect.std_error < 0.2 * simulations.truths()[name]
    assert "nan" not in effect.summary()


@pytest.mark.parametrize("estimator", [BalancingWeights, BalancingRiesz])
@pytest.mark.parametrize("model", [None, "auto"])
def test_a_users_functional_for_the_ate_is_the_built_in_one(estimator, model):
    X, t, y = datasets.simulated()
    mine = estimator(target=LinearFunctional(lambda m, X, t: m(X, 1) - m(X, 0))).fit(X, t)
    built_in = estimator().fit(X, t)
    np.testing.assert_allclose(mine.weights_, built_in.weights_)
    assert mine.effect(y, model).conf_int() == pytest.approx(built_in.effect(y, model).conf_int())


def test_a_users_functional_may_move_the_covariates():
    X, t, y = datasets.simulated(n=3000)
    older = LinearFunctional(lambda m, X, t: m(X.assign(age=X["age"] + 2), t) - m(X, t))
    effect = BalancingWeights(target=older).fit(X, t).effect(y)
    assert abs(effect.value - 0.2) < 3 * effect.std_error < 0.03


@pytest.mark.parametrize(
    "function", [lambda m, X, t: m(X, 1) ** 2, lambda m, X, t: m(X, 1) + 1, lambda m, X, t: m(X, 1)[::-1]]
)
def test_a_functional_that_is_not_linear_row_by_row_is_refused(function):
    with pytest.raises(ValueError, match="linear function of m"):
        BalancingWeights(target=LinearFunctional(function)).fit(*datasets.normal()[:2])


def test_the_treated_as_a_target_population_give_the_att():
    X, t, y = datasets.simulated()
    att = BalancingWeights("entropy", "att").fit(X, t).effect(y).value
    assert BalancingWeights("entropy", X[t == 1]).fit(X, t).effect(y).value == pytest.approx(att)


def test_published_margins_are_met_and_the_other_covariates_stay_balanced():
    X, t, _ = datasets.simulated()
    target = TargetPopulation(means={"age": 43, "region": {"north": 0.5, "south": 0.2, "west": 0.3}})
    table = BalancingWeights("entropy", target).fit(X, t).balance_table()
    np.testing.assert_allclose(
        table.loc[["age", "region_north", "region_west"], "control_after"], [43, 0.5, 0.3]
    )
    assert table["smd_after"].abs().max() < 1e-8


@pytest.mark.parametrize(
    ("target", "error", "message"),
    [
        (lambda X: TargetPopulation(means={"age": 400}), BalanceError, "published means of age"),
        (lambda X: TargetPopulation(means={"agee": 40}), DataError, "Did you mean 'age'"),
        (lambda X: X.assign(age=X["age"] + 60), BalanceError, "age"),
        (lambda X: X.drop(columns="age"), DataError, "lack the covariates 'age'"),
        (lambda X: X.assign(region="east"), DataError, "'east' in the new rows"),
        (lambda X: EffectAt({"age": 200}), DataError, "Almost no rows"),
        (lambda X: TreatmentMean(7), DataError, "never 7"),
        (lambda X: PolicyValue(lambda X: [1, 0]), DataError, "each of the 600 rows"),
        (lambda X: AverageDerivative(), DataError, "needs a dose"),
    ],
)
def test_impossible_targets(target, error, message):
    X, t, _ = datasets.simulated()
    with pytest.raises(error, match=message):
        BalancingWeights(target=target(X)).fit(X, t)


@pytest.mark.parametrize(
    ("target", "message"),
    [("att", "is continuous"), (DoseResponse(9.0), "observed range"), (DoseShift(5), "observed range")],
)
def test_impossible_targets_for_a_dose(target, message):
    with pytest.raises(DataError, match=message):
        BalancingWeights(target=target).fit(*dosed()[:2])


def test_a_dose_that_the_covariates_fix_is_refused():
    X, t, _ = dosed()
    for method in ("auto", "entropy"):
        with pytest.raises(BalanceError) as caught:
            BalancingWeights(method).fit(X, X[:, 1] + t / 100)
        assert caught.value.covariates == ["x1"]


def test_treating_everyone_is_the_treatment_mean():
    X, t, y = datasets.simulated()
    everyone, mean = (
        BalancingWeights(target=each).fit(X, t)
        for each in (PolicyValue(lambda X: X["age"] > 0), TreatmentMean())
    )
    assert everyone.effect(y).conf_int() == pytest.approx(mean.effect(y).conf_int())
    assert (
        mean.balance_table()["smd_after"].abs().max() < 1e-3 < mean.balance_table()["smd_before"].abs().max()
    )


def test_the_curve_is_its_points():
    X, t, y = dosed()
    curve = BalancingWeights(target=DoseResponse([-1, 0.5])).fit(X, t).effect(y)
    point = BalancingWeights(target=DoseResponse(0.5)).fit(X, t).effect(y)
    assert curve[0.5].conf_int() == pytest.approx(point.conf_int())
    frame = BalancingWeights(target=DoseResponse()).fit(X, t).effect(y).to_frame()
    truth = frame.index + np.sin(frame.index) + 0.5
    assert len(frame) == 9
    assert ((frame["estimate"] - truth).abs() < 3.5 * frame["std_error"]).all()


@pytest.mark.parametrize("target", ["ate", AverageDerivative()])
def test_the_units_of_a_dose_only_rescale_its_effect(target):
    X, t, y = dosed()
    one, other = (BalancingWeights(target=target).fit(X, each).effect(y + 1e6) for each in (t, 1000 * t + 5))
    assert 1000 * np.array(other.conf_int()) == pytest.approx(one.conf_int(), rel=1e-4)


def test_the_kind_of_treatment_can_be_overridden():
    X, t, y = dosed()
    steps = np.round(t).clip(-2, 2)
    assert "5 arms" in BalancingWeights("stable").fit(X, steps).summary()
    assert "continuous" in BalancingWeights(treatment_type="continuous").fit(X, steps).effect(y).summary()


def test_an_arm_outside_the_contrast_does_not_sink_it():
    X, t, y = datasets.simulated()
    t = t.mask((X["age"] > 50) & (X.index % 4 == 0), 2)
    fit = BalancingWeights().fit(X, t)
    assert (fit.weights_[t == 2] == 0).all()
    assert "2, which cannot be balanced" in fit.effect(y).summary()


def test_the_representer_of_the_derivative_is_the_score_of_the_dose():
    X, t, y = dosed(n=20_000)
    fit = clone(BalancingRiesz("regression", AverageDerivative())).fit(X, t)
    assert np.mean(fit.riesz_ * y) == pytest.approx(fit.effect(y).value)
    np.testing.assert_allclose(fit.predict(X, t), fit.riesz_, atol=1e-8)
    X, t, _ = dosed(seed=1)
    assert np.sqrt(np.mean((fit.predict(X, t) - (t - 0.3 * X[:, 0] + 0.2 * X[:, 1])) ** 2)) < 0.06


def test_the_representer_of_the_ate_is_the_inverse_propensity_and_is_capped():
    X, t, _ = datasets.normal(n=20_000, strength=0.3)
    fit = BalancingRiesz("calibrated").fit(X, t)
    np.testing.assert_allclose(fit.predict(X, t), fit.riesz_, atol=1e-7)
    new = datasets.normal(1)[0]
    np.testing.assert_allclose(fit.predict(new, 1), 1 + np.exp(-0.3 * new.sum(axis=1)), rtol=0.1)
    assert fit.predict(-100 * np.ones((1, 4)), 1) == pytest.approx(fit.riesz_.max())


def test_quantile_effects_with_no_confounding_are_plain_quantiles():
    X, t, y = datasets.simulated()
    expected = y.groupby(t).agg(lambda arm: np.quantile(arm, 0.3, method="inverted_cdf")).diff()[1]
    assert BalancingWeights(target=QuantileEffect(0.3)).fit(X[[]], t).effect(y).value == pytest.approx(
        expected
    )


def test_ratios_with_no_covariates_have_their_textbook_errors():
    t, y = np.repeat([1, 0], [200, 300]), np.repeat([1, 0, 1, 0], [60, 140, 45, 255])
    fit = BalancingWeights("entropy").fit(np.empty((500, 0)), t)
    for scale, value, error in [
        ("risk_ratio", 2.0, np.sqrt(1 / 60 - 1 / 200 + 1 / 45 - 1 / 300)),
        ("odds_ratio", 60 * 255 / (140 * 45), np.sqrt(1 / 60 + 1 / 140 + 1 / 45 + 1 / 255)),
    ]:
        effect = fit.effect(y, variance="sandwich", scale=scale)
        assert effect.conf_int() == pytest.approx(value * np.exp(1.959964 * error * np.array([-1, 1])))
    with pytest.raises(DataError, match="no risk ratio"):
        fit.effect(y * t, scale="risk_ratio")


def test_a_weak_instrument_gives_a_valid_and_often_unbounded_interval():
    hits, unbounded = [], []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        X, z, hidden = rng.normal(size=(400, 2)), rng.integers(0, 2, 400), rng.normal(size=400)
        t = hidden + 0.1 * z > 0
        effect = BalancingWeights("entropy").fit(X, z).complier_effect(t + 3 * hidden + X[:, 0], t)
        hits.append(any(low <= 1 <= high for low, high in effect.conf_set()))
        unbounded.append(np.isinf(effect.conf_int()[1]))
    assert 0.92 <= np.mean(hits) <= 0.98
    assert np.mean(unbounded) > 0.5


def test_subgroups_are_balanced_within_and_a_bad_one_is_marked():
    X, t, y = datasets.simulated(n=900)
    group = pd.Series(np.where((X["age"] > 55) & (t == 1), "lonely", X["region"]), name="site")
    effects = BalancingWeights("entropy").fit(X, t).effect_by(y, group)
    rows = group == "west"
    assert effects["west"].conf_int() == pytest.approx(
        BalancingWeights("entropy").fit(X[rows], t[rows]).effect(y[rows]).conf_int()
    )
    assert list(effects) == ["north", "south", "west"]
    assert "no row" in effects.to_frame().loc["lonely", "note"]
