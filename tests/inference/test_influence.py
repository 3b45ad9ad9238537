"""Influence values are derivatives in the sampling weights, for every kind of weights and of moment."""

import numpy as np
import pytest

from dowhy_balancing import BalancingWeights
from dowhy_balancing import estimands as e
from tests import datasets

X, T, Y = datasets.simulated(n=400)
RNG = np.random.default_rng(0)
SURVEY, DOSE, THREE = (
    RNG.uniform(0.5, 2, 400),
    (X["age"] / 20 + RNG.normal(size=400)).rename("dose"),
    T + (RNG.random(400) < 0.4),
)
OTHERS = datasets.simulated(1, 80)[0]
CASES = {
    "dual": ("entropy", "ate", T, {}),
    "unweighted arm": ("stable", "att", T, {}),
    "logistic link": ("calibrated", "ate", T, {}),
    "one propensity": ("cbps", "ate", T, {}),
    "overlap": ("entropy", "ato", T, {}),
    "three arms": ("entropy", "atc", THREE, {}),
    "slope": ("entropy", "ate", DOSE, {}),
    # Not a dose, whose knots move with the sampling weights.
    "signed": ("regression", e.LinearFunctional(lambda m, X, t: (X["age"] - 40) / 9 * m(X, 1)), T, {}),
    "policy": ("entropy", e.PolicyValue(lambda X: X["age"] > 40), T, {}),
    "tilted": ("entropy", e.TargetPopulation(means={"age": 43}), T, {}),
    "outside": ("entropy", OTHERS, T, {}),
    "risk ratio": ("entropy", "ate", T, {"scale": "risk_ratio"}),
    "odds ratio": ("cbps", "ate", T, {"scale": "odds_ratio"}),
    "dropout": ("entropy", "att", T, {"gaps": True}),
    "complier": ("entropy", "ate", T, {"received": T * (X["income"] > 20_000)}),
    "fixed": ("lipschitz", "ate", T, {"no covariates": True}),
}


def effect(case, weights):
    method, target, t, options = CASES[case]
    options = dict(options)
    y = Y > 2 if "scale" in options else Y.where(Y.index % 6 > 0) if options.pop("gaps", False) else Y
    fit = BalancingWeights(method, target, missing="reweight").fit(
        X[[]] if options.pop("no covariates", False) else X, t, weights
    )
    return fit.analyse(y, variance="sandwich", **options).effect


def derivative(value, weights, row):
    nudge = 1e-4 * (np.arange(len(weights)) == row)
    return (value(weights * (1 + nudge)) - value(weights * (1 - nudge))) / 2e-4


@pytest.mark.parametrize("case", CASES)
def test_influence_is_the_derivative_and_the_standard_error_is_its_norm(case):
    found, rows = effect(case, SURVEY), [0, 1, 2, 3, 6, 7]
    expected = [derivative(lambda weights: effect(case, weights).value, SURVEY, row) for row in rows]
    np.testing.assert_allclose(found.influence[rows], expected, atol=2e-4 * found.std_error)
    assert np.linalg.norm(np.r_[found.influence, found.target_influence]) == pytest.approx(found.std_error)


def test_a_target_frames_rows_have_an_influence_too():
    def effect(weights):
        return (
            BalancingWeights("entropy", e.TargetPopulation(OTHERS, weights=weights))
            .fit(X, T)
            .effect(Y, variance="sandwich")
        )

    expected = [derivative(lambda weights: effect(weights).value, SURVEY[:80], row) for row in range(3)]
    np.testing.assert_allclose(effect(SURVEY[:80]).target_influence[:3], expected, atol=1e-6)


def test_a_quantile_moves_as_its_influence_says_when_many_weights_move():
    """It is a step function of any one weight."""
    X, t, y = datasets.normal(n=60_000, p=2)
    direction = 0.1 * np.sign(y) * t

    def effect(weights):
        return (
            BalancingWeights("entropy", e.QuantileEffect()).fit(X, t, weights).effect(y, variance="sandwich")
        )

    found = effect(None)
    assert found.influence @ direction == pytest.approx(
        (effect(1 + direction).value - effect(1 - direction).value) / 2, rel=0.1
    )
    assert np.linalg.norm(found.influence) == pytest.approx(found.std_error)
