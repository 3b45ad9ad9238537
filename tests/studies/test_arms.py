"""Several arms, several treatments, and policies that are given as values."""

import numpy as np
import pandas as pd
import pytest
from dowhy import CausalModel
from pytest import approx
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from dowhy_balancing import BalancingWeights, DataError
from dowhy_balancing.estimands import PolicyValue, TreatmentMean
from dowhy_balancing.plots import love_plot

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1200, 2)), columns=["u", "v"])
CODES = (softmax(np.outer(X["u"], [0, 0.5, -0.7, 0.2]), 1).cumsum(1) < RNG.random((1200, 1))).sum(1)
ARMS, BOTH = (
    pd.Series(np.array(list("abcd"))[CODES], name="arm"),
    pd.DataFrame({"p": CODES // 2, "q": CODES % 2}),
)
Y = (BOTH.eval("p + 2 * q + p * q") + X["u"] * (1 + BOTH["q"]) + RNG.normal(size=1200)).rename("y")
FIT = BalancingWeights("entropy").fit(X, ARMS)


def test_a_fit_needs_no_pair_but_an_effect_does():
    named = (
        BalancingWeights("entropy", treatment_value="d", control_value="b")
        .fit(X, ARMS)
        .effect(Y, variance="sandwich")
    )
    for found in (
        FIT.contrasts(Y, variance="sandwich")["d", "b"],
        FIT.analyse(Y, variance="sandwich").comparing("d", "b").effect,
    ):
        assert (found.value, found.std_error) == approx((named.value, named.std_error))
    for ask in (
        lambda: FIT.effect(Y),
        lambda: FIT.effect_by(Y, X["v"] > 0),
        lambda: BalancingWeights(target="att").fit(X, ARMS),
    ):
        with pytest.raises(DataError, match="Say which arm is which"):
            ask()
    focal = BalancingWeights("entropy", "att", "c").fit(X, ARMS)
    assert np.ptp(focal.weights_[ARMS == "c"]) == 0 and len(focal.contrasts(Y)) == 6


def test_the_table_and_the_summary_span_every_arm():
    table, means = FIT.balance_table(), X["u"].groupby(ARMS).mean()
    gap = np.ptp(means) / np.sqrt(X["u"].groupby(ARMS).var().mean())
    assert abs(table.loc["u", "smd_before"]) == approx(gap) and f"from {gap:.2g} (u)" in FIT.summary()
    assert table.loc["u", [f"mean_{arm}_before" for arm in "abcd"]].tolist() == approx(means.tolist())
    assert table["smd_after"].abs().max() < 1e-7 and len(love_plot(FIT).get_yticklabels()) == 2


def test_overlap_weights_target_the_harmonic_mean_of_the_propensities():
    tilt = 1 / (1 / LogisticRegression(C=10).fit(X, ARMS).predict_proba(X)).sum(axis=1)
    table = BalancingWeights("entropy", "ato").fit(X, ARMS).balance_table()
    assert (
        approx(np.tile(np.average(X, 0, tilt), (4, 1)), abs=2e-3)
        == table.filter(regex="mean_._after").to_numpy().T
    )


def test_an_arm_that_lacks_much_of_the_target_has_no_contrast():
    arms = ARMS.mask((ARMS == "d") & (X["v"].abs() < 0.6), "a")
    assert set(BalancingWeights().fit(X, arms).contrasts(Y).failures) == {("d", each) for each in "abc"}


def test_several_treatments_are_arms_in_the_core_and_in_dowhy():
    expected = FIT.contrasts(Y, variance="sandwich")
    means = BalancingWeights("entropy").fit(X, BOTH).effect(Y, variance="sandwich").arms
    assert means.contrast({(1, 1): 1, (1, 0): -1, (0, 1): -1, (0, 0): 1}).value == approx(
        (expected["d", "c"] - expected["b", "a"]).value
    )
    assert BalancingWeights("entropy", TreatmentMean((1, 0))).fit(X, BOTH).effect(Y).value == approx(
        means[1, 0].value
    )
    model = CausalModel(pd.concat([X, BOTH, Y], axis=1), ["p", "q"], "y", common_causes=["u", "v"])
    estimand = model.identify_effect()
    for values, pair in [
        ({"treatment_value": [0, 1], "control_value": [0, 0]}, ("b", "a")),
        ({"treatment_value": (1, 1)}, ("d", "a")),
        ({}, ("d", "a")),
    ]:
        estimate = model.estimate_effect(
            estimand, "backdoor.balancing_weights", method_params={"method": "entropy"}, **values
        )
        assert estimate.value == approx(expected[pair].value)
    assert (
        abs(
            model.refute_estimate(
                estimand, estimate, "placebo_treatment_refuter", num_simulations=5, random_seed=0
            ).new_effect
        )
        < 0.4
    )
    with pytest.raises(DataError, match="'dose' has 1,200 values"):
        BalancingWeights().fit(X, BOTH.assign(dose=Y))


def test_a_policy_may_be_values_or_probabilities():
    def value(policy, t=BOTH["q"]):
        return BalancingWeights("entropy", PolicyValue(policy)).fit(X, t).effect(Y, variance="sandwich").value

    assert value(1 * (X["v"] > 0)) == approx(value(lambda X: 1 * (X["v"] > 0)), abs=0.15)
    assert value(np.full(1200, 0.3)) == approx(0.3 * value(np.ones(1200)) + 0.7 * value(np.zeros(1200)))
    means = FIT.analyse(Y).comparing("a", "b").effect.arms
    assert value(pd.DataFrame({"c": 0.25, "a": 0.75}, X.index), ARMS) == approx(
        0.25 * means["c"].value + 0.75 * means["a"].value
    )
    assert value(np.tile([1, 0], (1200, 1)), BOTH) == approx(means["c"].value)
    with pytest.raises(DataError, match="add up to one"):
        value(np.full(1200, 1.5))
    with pytest.raises(DataError, match="as a frame"):
        value(np.full(1200, 0.9), BOTH["q"] + 1)


@pytest.mark.parametrize("method", ["auto", "entropy"])
def test_a_policy_may_come_from_a_score_that_is_no_covariate(method):
    rng = np.random.default_rng(1)
    score, t = rng.normal(size=1200), rng.integers(2, size=1200)
    value = (
        BalancingWeights(method, PolicyValue(1 * (score > 0)))
        .fit(X, t)
        .effect(2 * t * score + rng.normal(size=1200))
    )
    assert abs(value.value - np.sqrt(2 / np.pi)) < 3 * value.std_error < 0.25
