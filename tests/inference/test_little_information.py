"""Rare events, tails, ties and few clusters get an interval that covers, or a refusal."""

import pickle

import numpy as np
import pytest
from scipy import stats

from dowhy_balancing import BalancingWeights, DataError
from dowhy_balancing.estimands import AverageDerivative, QuantileEffect, TreatmentMean

NOTHING = np.zeros((400, 0))
HALVES = np.arange(400) % 2


def coverage(effects, truth):
    return np.mean([low <= truth <= high for low, high in (each.conf_int() for each in effects)])


@pytest.mark.parametrize("events", [0, 1, 5, 200])
def test_a_risk_reaches_as_far_as_wilsons_interval_and_stays_in_range(events):
    y = (HALVES == 1) & (np.arange(400) < 2 * events)
    effect = BalancingWeights(target=TreatmentMean(1)).fit(NOTHING, HALVES).effect(y)
    wilson, (low, high) = stats.binomtest(events, 200).proportion_ci(method="wilson"), effect.conf_int()
    assert 0 <= low <= wilson.low + 1e-12 and wilson.high - 1e-12 <= high <= 1
    assert high - low < 1.3 * (wilson.high - wilson.low)
    assert pickle.loads(pickle.dumps(effect)).conf_int() == (low, high)


@pytest.mark.parametrize("size", [1.0, 250.0])
def test_rare_events_keep_their_level_and_their_power(size):
    X, t = np.random.default_rng(0).normal(size=(1040, 1)), np.arange(1040) < 40
    fit, rng = BalancingWeights("entropy", "att").fit(X, t), np.random.default_rng(1)
    amounts = size * (rng.exponential(size=1040) if size > 1 else 1.0)
    null, real = (
        [fit.effect(amounts * (rng.random(1040) < 0.02 + rise * t)) for _ in range(runs)]
        for rise, runs in ((0, 60), (0.4, 10))
    )
    assert np.mean([each.p_value < 0.05 for each in null]) <= 0.05
    assert np.mean([each.p_value < 0.05 for each in real]) >= 0.8
    for effect in null[:10]:
        assert min(np.abs(effect.conf_int(1 - min(effect.p_value, 0.999)))) < 0.02 * effect.std_error


def test_skewed_revenue():
    t, rng = np.arange(400) < 50, np.random.default_rng(0)
    fit = BalancingWeights("entropy").fit(NOTHING, t)
    effects = [fit.effect(rng.lognormal(sigma=1.2, size=400) * (1 + t)) for _ in range(600)]
    assert 0.925 <= coverage(effects, np.exp(0.72)) <= 0.98


def test_a_median_on_a_step():
    fit, rng = BalancingWeights("entropy", QuantileEffect()).fit(NOTHING, HALVES), np.random.default_rng(0)
    effects = [fit.effect(rng.integers(1, 5, 400)) for _ in range(100)]
    assert coverage(effects, 0) >= 0.95
    assert max(np.ptp(each.conf_int()) for each in effects) < 3


def test_a_tail_quantile_covers_or_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(DataError, match="2.0 of them beyond the 0.99 quantile"):
        BalancingWeights("entropy", QuantileEffect(0.99)).fit(NOTHING, HALVES).effect(rng.lognormal(size=400))
    fit = BalancingWeights("entropy", QuantileEffect(0.97)).fit(NOTHING, HALVES)
    assert coverage([fit.effect(rng.lognormal(size=400)) for _ in range(200)], 0) >= 0.93


@pytest.mark.parametrize("treated", [2, 3])
def test_few_treated_clusters(treated):
    groups, rng = np.repeat(np.arange(20), 20), np.random.default_rng(0)
    fit = BalancingWeights("entropy", "att").fit(NOTHING, groups < treated)
    effects = [
        fit.effect(rng.normal(size=20)[groups] + rng.normal(size=400), cluster=groups) for _ in range(200)
    ]
    assert coverage(effects, 0) >= 0.93
    assert treated - 1 <= effects[0].dof < 2 * treated - 1.5


@pytest.mark.parametrize("target", ["ate", AverageDerivative()])
def test_a_dose_with_no_events(target):
    x, dose = np.random.default_rng(0).normal(size=(2, 400))
    low, high = BalancingWeights(target=target).fit(x, dose).effect(np.zeros(400)).conf_int()
    assert 0.005 < high == pytest.approx(-low) and high < 0.2


def test_a_negated_outcome_mirrors_its_interval():
    rng = np.random.default_rng(0)
    fit, y = (
        BalancingWeights("entropy").fit(NOTHING, HALVES),
        rng.lognormal(size=400) * (rng.random(400) < 0.05),
    )
    assert fit.effect(-y).conf_int() == pytest.approx(-np.array(fit.effect(y).conf_int())[::-1])
