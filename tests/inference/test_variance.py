import numpy as np
import pytest
from scipy import stats

from dowhy_balancing import BalancingWeights, Effect
from dowhy_balancing.inference.estimates import Errors, Estimates
from dowhy_balancing.solver.concentration import effective_size, truncated
from tests import datasets


def covers(effect, truth):
    low, high = effect.conf_int()
    return low <= truth <= high


@pytest.mark.parametrize("target", ["att", "ate"])
@pytest.mark.parametrize("method", ["entropy", "stable", "calibrated"])
def test_sandwich_influence_is_the_derivative_in_a_rows_weight(method, target):
    X, t, y = datasets.normal(n=300, strength=0.3)
    y = y + t * X[:, 0] + X[:, 1] ** 2
    influence = BalancingWeights(method, target).fit(X, t).effect(y, variance="sandwich").influence
    for row in range(6):
        nudge = 1e-3 * (np.arange(len(t)) == row)
        up, down = (
            BalancingWeights(method, target).fit(X, t, 1 + each).effect(y).value for each in (nudge, -nudge)
        )
        assert (up - down) / 2e-3 == pytest.approx(influence[row], abs=1e-5)


@pytest.mark.parametrize("options", [{"tolerance": 0.1}, {"penalty": 100.0}])
def test_the_sandwich_tracks_the_spread_under_approximate_balance(options):
    effects = []
    for seed in range(300):
        X, t, y = datasets.normal(seed, strength=0.3)
        effects.append(BalancingWeights("entropy", "att", **options).fit(X, t).effect(y, variance="sandwich"))
    spread = np.std([effect.value for effect in effects])
    assert np.mean([effect.std_error for effect in effects]) == pytest.approx(spread, rel=0.12)


def test_the_default_covers_at_a_small_effective_size_where_the_sandwich_does_not():
    hits = []
    for seed in range(300):
        X, t, y = datasets.normal(seed, n=300, p=8, strength=0.8)
        fit = BalancingWeights("entropy", "att", penalty=0.01).fit(X, t)
        hits.append([covers(fit.effect(y, variance=kind), 1) for kind in ("auto", "sandwich")])
    corrected, plain = np.mean(hits, axis=0)
    assert 0.92 <= corrected <= 0.98
    assert plain < 0.9


@pytest.mark.parametrize("options", [{"tolerance": 0.1}, {"penalty": 30.0}])
def test_the_interval_allows_for_the_bias_of_approximate_balance(options):
    effects = []
    for seed in range(300):
        X, t, y = datasets.normal(seed)
        effects.append(BalancingWeights("stable", **options).fit(X, t).effect(y))
    bias = np.mean([effect.value - 1 for effect in effects])
    assert bias > 0.15
    assert np.mean([effect.bias for effect in effects]) == pytest.approx(bias, abs=0.02)
    assert 0.92 <= np.mean([covers(effect, 1) for effect in effects]) <= 0.98


def test_the_interval_allows_for_the_sampling_of_covariates():
    hits = []
    for seed in range(300):
        X, t, y = datasets.normal(seed)
        hits.append(covers(BalancingWeights("entropy").fit(X, t).effect(y + 5 * t * X[:, 0]), 1))
    assert 0.92 <= np.mean(hits) <= 0.98


def test_the_corrections_vanish_in_a_large_sample():
    X, t, y = datasets.normal(n=40_000, strength=0.3)
    fit = BalancingWeights("entropy").fit(X, t)
    assert fit.effect(y).std_error == pytest.approx(fit.effect(y, variance="sandwich").std_error, rel=0.01)


@pytest.mark.parametrize("method", ["auto", "entropy"])
def test_a_constant_outcome_gives_zero_and_no_nan(method):
    X, t, _ = datasets.normal()
    effect = BalancingWeights(method).fit(X, t).effect(np.full(len(t), 7.3))
    assert effect.conf_int() == pytest.approx((0, 0), abs=1e-9)
    assert effect.p_value > 0.05
    assert "nan" not in effect.summary()


@pytest.mark.parametrize("bias", [0.0, 0.5, -6.0])
def test_the_interval_is_that_of_a_folded_normal(bias):
    effect = Effect(
        Estimates.of(np.array([3.0]), Errors(None, np.array([[4.0]]), np.array([bias]), np.zeros((1, 1))))
    )
    error = stats.foldnorm(abs(bias) / 2, scale=2)
    assert effect.conf_int(0.9) == pytest.approx((3 - error.ppf(0.9), 3 + error.ppf(0.9)))
    assert effect.p_value == pytest.approx(error.sf(3))


def test_truncation_caps_no_more_than_it_must():
    weights = np.random.default_rng(0).lognormal(sigma=2, size=500)
    assert effective_size(truncated(weights, 100)) == pytest.approx(100)
    assert effective_size(truncated(weights * (np.arange(500) < 12), 100)) == pytest.approx(100)
    assert truncated(weights, 2) is weights
