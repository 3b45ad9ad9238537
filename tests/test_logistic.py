"""Plain inverse propensity weights, against statsmodels and finite differences."""

import numpy as np
import pytest
import statsmodels.api as sm

from dowhy_balancing import BalanceError, BalancingWeights
from tests import datasets

X, T, Y = datasets.normal(n=300, p=3, strength=0.5)
RNG = np.random.default_rng(0)
Y, THREE, SURVEY = Y + X[:, 0] ** 2, T + (RNG.random(300) < 0.4), RNG.uniform(0.5, 2, 300)


@pytest.mark.parametrize(("target", "t"), [("ate", T), ("att", T), ("atc", T), ("ate", THREE)])
def test_the_weights_are_those_of_maximum_likelihood(target, t):
    chances = sm.MNLogit(t, sm.add_constant(X)).fit(disp=False).predict()
    expected = {"ate": 1, "att": chances[:, 1], "atc": chances[:, 0]}[target] / chances[np.arange(300), t]
    expected /= (np.bincount(t, expected) / np.bincount(t))[t]
    assert BalancingWeights("logistic", target).fit(X, t).weights_ == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("t", [T, THREE], ids=["two", "three"])
@pytest.mark.parametrize("target", ["ate", "att"])
def test_the_influence_is_the_derivative_in_each_sampling_weight(target, t):
    def effect(row=0, factor=1.0):
        weights = SURVEY * np.where(np.arange(300) == row, factor, 1)
        return BalancingWeights("logistic", target, 1, 0).fit(X, t, weights).effect(Y, variance="sandwich")

    slopes = [(effect(row, 1.001).value - effect(row, 0.999).value) / 0.002 for row in range(12)]
    assert effect().influence[:12] == pytest.approx(slopes, abs=1e-7)


def test_separation_and_limits_are_refused():
    with pytest.raises(BalanceError):
        BalancingWeights("logistic").fit(X, X[:, 0] > 0)
    with pytest.raises(ValueError, match="plain maximum likelihood"):
        BalancingWeights("logistic", tolerance=0.1).fit(X, T)
