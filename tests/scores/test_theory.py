import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from dowhy_balancing.scores import (
    confounding_bias,
    direction_weights,
    efficiency_bound,
    gaussian_overlap_divergence,
    overlap_divergence,
)
from dowhy_balancing.scores.direction import blend

POSITIONS = np.linspace(-1, 1, 9)


def alignment(r, position):
    return direction_weights(r, position) @ [r, 1, 0]


@given(st.integers(0, 1000), st.floats(-1, 1), st.booleans())
def test_theorem_4_4(seed, position, whiten):
    rng = np.random.default_rng(seed)
    a, b, other = rng.normal(size=(3, 6))
    X = rng.normal(size=(50, 6)) @ rng.normal(size=(6, 6)) if whiten else None
    g = blend(a, b, other, position, X)
    a, b, g = (each if X is None else X @ each / np.sqrt(50) for each in (a, b, g))
    assert g @ g == pytest.approx(1)
    assert (a @ g) * (b @ g) == pytest.approx(a @ b, abs=1e-6)


@pytest.mark.parametrize("r", [0.0, 0.3, 1.0])
def test_the_ends_are_the_prognostic_and_balancing_scores(r):
    np.testing.assert_allclose([direction_weights(r, w) for w in (-1, 1)], np.eye(3)[:2], atol=1e-12)


@pytest.mark.parametrize(
    ("link", "model"),
    [
        ("step", "controls"),
        ("relu", "controls"),
        ("exp", "controls"),
        (expit, "controls"),
        (expit, "population"),
    ],
)
def test_theorem_4_5(link, model):
    assert (
        np.diff([gaussian_overlap_divergence(alignment(0.4, w), link, model) for w in POSITIONS]) > 0
    ).all()


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("step", lambda z: 1.0 * (z <= 0.7575)),
        ("relu", lambda z: z.clip(min=0)),
        ("exp", lambda z: np.exp(0.7575 * z)),
    ],
)
def test_closed_forms_agree_with_quadrature(name, function):
    assert gaussian_overlap_divergence(0.8, name, constant=0.7575) == pytest.approx(
        gaussian_overlap_divergence(0.8, function), rel=1e-3
    )
    assert gaussian_overlap_divergence(0.0, name) == pytest.approx(1)


@pytest.mark.parametrize(
    ("strength", "expected"), [(1, [1.5334, 1.8085, 2.2974]), (4, [10.269, 113.98, 5960.9])]
)
def test_the_papers_design(strength, expected):
    found = [
        gaussian_overlap_divergence(alignment(0.75, w), lambda z: expit(strength * z), "population")
        for w in (-1, 0, 1)
    ]
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.fixture(scope="module")
def gaussian():
    """Controls are standard normal, the treated are shifted by 0.7 b, and m₀ = a·x with a·b = 0.6."""
    rng = np.random.default_rng(0)
    t = np.arange(60_000) % 2
    a, b = np.array([0.6, 0.8, 0.0]), np.array([1.0, 0.0, 0.0])
    X = rng.normal(size=(len(t), 3)) + 0.7 * t[:, None] * b
    return X, t, a, b, expit(0.7 * X @ b - 0.245)


def test_the_divergence_from_data(gaussian):
    X, t, a, _, _ = gaussian
    assert overlap_divergence(X @ a, t) == pytest.approx(np.exp(0.49 * 0.36), rel=0.03)
    assert overlap_divergence(X, t) == pytest.approx(np.exp(0.49), rel=0.05)


def test_lemmas_3_1_and_4_1(gaussian):
    X, t, a, b, propensity = gaussian
    for position in (-1, 0, 1):
        z = X @ blend(a, b, np.ones(3), position, None)
        assert abs(confounding_bias(z, t, X @ a, propensity).bias) < 0.02
    bias, bound = confounding_bias(X[:, 1], t, X @ a, propensity)
    assert bias == pytest.approx(0.7 * 0.6, abs=0.02)
    assert bound == pytest.approx(0.6 * np.sqrt(np.exp(0.49) - 1), abs=0.02)


def test_the_efficiency_bound(gaussian):
    X, t, a, _, _ = gaussian
    y = X @ a + t + np.random.default_rng(1).normal(size=len(t))
    assert efficiency_bound(X @ a, t, y) == pytest.approx(2 + 2 * np.exp(0.49 * 0.36), rel=0.03)
