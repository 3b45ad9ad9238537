"""The default interval covers where features miss the confounding, and is not much wider than it must be."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.dummy import DummyRegressor

from benchmarks import designs
from dowhy_balancing import BalancingWeights
from dowhy_balancing.estimands import DoseResponse


def jointly_confounded(shape):
    def draw(seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1500, 5))
        joint = {
            "corner": 3.0 * (X[:, :3] > 0).all(axis=1),
            "product": X[:, :3].prod(axis=1),
            "slant": 2.0 * (X[:, 0] > X[:, 1]),
        }[shape]
        t = rng.random(1500) < expit(0.8 * joint - 0.7)
        return designs.Draw(X, t, t + joint + 2 * X[:, 4] + rng.normal(size=1500), 1.0, 1.0)

    return draw


@pytest.mark.parametrize("method, model", [("auto", None), ("auto", "auto"), ("entropy", None)])
@pytest.mark.parametrize(
    "design",
    [designs.kang_schafer, *map(jointly_confounded, ("corner", "product", "slant"))],
    ids=["kang", "corner", "product", "slant"],
)
def test_coverage_and_width(design, method, model):
    errors, half_widths = [], []
    for draw in map(design, range(20)):
        effect = BalancingWeights(method, "att").fit(draw.X, draw.t).effect(draw.y, model)
        errors.append(abs(effect.value - draw.att))
        half_widths.append(np.ptp(effect.conf_int()) / 2)
    assert np.count_nonzero(np.less(errors, half_widths)) >= 16
    assert 0.75 < np.median(half_widths) / np.quantile(errors, 0.95) < 1.8


def test_the_bias_is_the_distance_from_the_augmented_estimate():
    draw = designs.quadratic(0)
    fit = BalancingWeights("entropy", "att").fit(draw.X, draw.t)
    plain, augmented = fit.effect(draw.y), fit.effect(draw.y, "auto")
    assert plain.value - plain.bias == pytest.approx(augmented.value - augmented.bias)
    assert plain.bias == pytest.approx(plain.value, abs=0.15) and plain.bias > 0.5


def test_a_poor_outcome_model_does_not_hide_the_bias():
    draw = designs.quadratic(0)
    effect = BalancingWeights("entropy", "att").fit(draw.X, draw.t).effect(draw.y, DummyRegressor())
    assert effect.conf_int()[0] < 0 < 0.5 < effect.value


def test_a_large_sample_is_learned_from_a_part_whatever_its_order():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (60_000, 3))
    pocket = (X == 1).all(axis=1)
    t = rng.random(60_000) < 0.2 + 0.6 * pocket
    y = rng.random(60_000) < 0.1 + 0.7 * pocket
    one, other = (
        BalancingWeights(target="att").fit(X[rows], t[rows]).effect(y[rows])
        for rows in (np.arange(60_000), rng.permutation(60_000))
    )
    assert one.conf_int()[0] < 0 < one.conf_int()[1] < 0.02
    assert other.conf_int() == pytest.approx(one.conf_int(), abs=0.02 * one.std_error)


def test_a_kink_in_a_dose_response_that_smooth_weights_round_off():
    x, noise, error = np.random.default_rng(0).normal(size=(3, 3000))
    dose = x / 2 + noise
    fit, y = BalancingWeights(target=DoseResponse([0.0])).fit(x, dose), 2 * dose.clip(min=0) + x + error / 2
    (plain,), (augmented,) = fit.effect(y).values(), fit.effect(y, "auto").values()
    assert plain.bias > 0.1 and abs(augmented.value) < plain.value / 2


def test_more_weak_confounders_than_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 800))
    index = X @ np.arange(1, 801) ** -0.5
    effect = (
        BalancingWeights(target="att")
        .fit(X, rng.random(500) < expit(index))
        .effect(index + rng.normal(size=500))
    )
    assert -2 * effect.value < effect.conf_int()[0] < 0 < 1 < effect.value
