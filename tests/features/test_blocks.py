import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import pairwise
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    SplineTransformer,
    scale,
)

from dowhy_balancing import BalancingWeights, DataError
from dowhy_balancing.data import read_sample
from dowhy_balancing.features import (
    Formula,
    Fourier,
    Hermite,
    Interactions,
    Kernel,
    Means,
    Quantiles,
    Ramps,
    Splines,
    kernel_functions,
)
from dowhy_balancing.features.reference import Reference
from tests import datasets


def built(block, X):
    sample = read_sample(X, np.arange(len(X)) % 2)
    expansion = block.fit(Reference(sample))
    return expansion, expansion.read(sample.covariates, np.arange(len(X)))


def gap(values, t, weights):
    values, t, weights = np.asarray(values, dtype=float), np.asarray(t), np.asarray(weights)
    treated, control = (np.average(values[t == arm], axis=0, weights=weights[t == arm]) for arm in (1, 0))
    return np.abs(treated - control) / values.std(axis=0)


@pytest.mark.parametrize(
    "features",
    [
        Interactions(powers=True),
        Hermite(degree=2),
        "x0 + x1 + x2 + I(x0**2) + x0:x1",
        PolynomialFeatures(2),
        [Means(), FunctionTransformer(lambda X: np.c_[X["x0"] ** 2, X["x0"] * X["x1"]])],
    ],
)
def test_second_moments_are_balanced_exactly(features):
    X, t, _ = datasets.normal(p=3)
    weights = BalancingWeights("entropy", features=features).fit(X, t).weights_
    assert gap(np.c_[X, X[:, 0] ** 2, X[:, 0] * X[:, 1]], t, weights).max() < 1e-7


def test_hermite_and_fourier_are_orthonormal_with_sobolev_scales():
    rng = np.random.default_rng(0)
    for block, X, scales in [
        (
            Hermite(degree=2, smoothness=2),
            rng.normal(3, 2, (200_000, 2)),
            [1 / 2, 1 / 3, 1 / 2, 1 / 3, 1 / 4],
        ),
        (Fourier(frequency=2), rng.uniform(3, 9, (200_000, 2)), np.array([2, 5, 2, 5, 4]) ** -0.5),
    ]:
        expansion, features = built(block, X)
        np.testing.assert_allclose(features.T @ features / len(X), np.eye(5), atol=0.03)
        np.testing.assert_allclose(expansion.scales, scales)


def test_interactions_decay_by_order_and_skip_sister_levels():
    X, _, _ = datasets.simulated()
    expansion, _ = built(Interactions(order=3, decay=0.1, columns=["age", "urban", "region"]), X)
    scales = dict(zip((name for name, _ in expansion.labels()), expansion.scales, strict=True))
    assert [scales["age"], scales["age × urban"], scales["age × urban × region_west"]] == pytest.approx(
        [1, 0.1, 0.01]
    )
    assert not any(name.count("region") > 1 for name in scales)


def test_splines_are_scikit_learns():
    X, _, _ = datasets.normal(n=401, p=2)
    expected = SplineTransformer(n_knots=5, knots="quantile").fit_transform(X)
    features = built(Splines(), X)[1]
    np.testing.assert_allclose(features @ np.linalg.lstsq(features, expected)[0], expected, atol=1e-8)


def test_a_tolerance_on_quantiles_bounds_the_ks_distance():
    X, t, _ = datasets.normal(n=1000, p=2)
    weights = (
        BalancingWeights("stable", "att", features=Quantiles(bins=100), tolerance=0.02).fit(X, t).weights_
    )
    signed = np.where(t == 1, weights / t.sum(), -weights / (1 - t).sum())
    distances = [np.abs(np.cumsum(signed[np.argsort(column)])).max() for column in X.T]
    assert all(0.02 - 1e-8 <= each < 0.035 for each in distances)


def test_a_zero_scale_ignores_and_an_infinite_one_gives_fine_balance():
    X, t, _ = datasets.simulated()
    block = Means(scale={"age": 0, "region": np.inf, "urban": 4})
    after = (
        BalancingWeights("stable", "att", features=block, tolerance=0.08)
        .fit(X, t)
        .balance_table()["smd_after"]
        .abs()
    )
    assert after["age"] > 0.3
    assert after.filter(like="region").max() < 1e-8
    assert after["urban"] == pytest.approx(0.02)


def test_blocks_keep_their_own_limits():
    X, t, _ = datasets.normal(p=2, strength=1.0)
    blocks = [Means(tolerance=0), Formula("I(x0**2) + I(x1**3)"), Ramps(penalty=5.0)]
    fit = BalancingWeights("entropy", "att", features=blocks, tolerance=0.02).fit(X, t)
    imbalance = fit.duals_.set_index("feature")["imbalance"].abs()
    assert imbalance[["x0", "x1"]].max() < 1e-8
    assert imbalance.filter(like="**").max() == pytest.approx(0.02)


@pytest.mark.parametrize(
    "features",
    [
        "age * region + np.log(income)",
        make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough"),
        PolynomialFeatures(1),
    ],
)
def test_formulas_and_transformers_take_categories(features):
    X, t, y = datasets.simulated()
    fit = clone(BalancingWeights("entropy", features=features)).fit(X, t)
    assert gap(pd.get_dummies(X[["age", "region"]]), t, fit.weights_).max() < 1e-7
    assert pickle.loads(pickle.dumps(fit)).effect(y).std_error == pytest.approx(fit.effect(y).std_error)


def test_a_formula_sees_the_original_values():
    X, t, _ = datasets.simulated()
    X["year"] = 2000 + X["age"] / 100
    weights = BalancingWeights("entropy", features="I(year > 2000.4)").fit(X, t).weights_
    assert gap(X["year"] > 2000.4, t, weights) < 1e-7


@pytest.mark.parametrize(
    ("block", "kernel"),
    [
        (Kernel(bandwidth=2), lambda Z: pairwise.rbf_kernel(Z, gamma=1 / 24)),
        (Kernel("matern", smoothness=2.5), Matern(3**0.5, nu=2.5)),
        (Kernel("polynomial", degree=3), lambda Z: pairwise.polynomial_kernel(Z, degree=3)),
        (Kernel(pairwise.laplacian_kernel), pairwise.laplacian_kernel),
    ],
)
def test_exact_kernel_features_reproduce_the_kernel(block, kernel):
    X = np.tile(datasets.normal(n=75, p=3)[0], (2, 1))
    features = built(block, X)[1]
    np.testing.assert_allclose(features @ features.T, kernel(scale(X)), atol=1e-7)


def test_the_sobolev_kernel_is_the_sum_of_its_fourier_series():
    X = np.random.default_rng(0).random((20, 1))
    j = np.arange(1, 20_000)
    cosines = np.cos(np.pi * X * j) * np.sqrt(2 / (1 + j**2))
    np.testing.assert_allclose(kernel_functions.sobolev(X, X), 1 + cosines @ cosines.T, atol=2e-4)


@pytest.mark.parametrize("method", ["kernel", "energy"])
def test_low_rank_is_near_exact_and_reports_its_error(method, monkeypatch):
    X, t, y = datasets.normal(n=2500)
    exact = BalancingWeights(method, "att").fit(X, t)
    monkeypatch.setattr("dowhy_balancing.features.kernels.EXACT_UP_TO", 1000)
    low = BalancingWeights(method, "att").fit(X, t)
    assert "leaves out" in low.summary()
    assert "leaves out" not in exact.summary()
    assert low.effect(y).value == pytest.approx(exact.effect(y).value, abs=0.5 * exact.effect(y).std_error)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Interactions(order=8), DataError, "features, above the limit"),
        (lambda: PolynomialFeatures(5), DataError, "features, above the limit"),
        (lambda: Hermite(degree=0), ValueError, "degree must be"),
        (lambda: Kernel("gausian"), ValueError, "Did you mean 'gaussian'"),
        (lambda: Kernel(norm="max"), ValueError, "does not apply"),
        (lambda: Kernel(cdist, penalty=1), ValueError, "not positive semi-definite"),
        (lambda: Means(norm="l2", tolerance={"x0": 1}), ValueError, "one tolerance"),
        (lambda: Splines(columns=["x99"]), ValueError, "Unknown covariate 'x99'"),
        (lambda: "x0 + height", DataError, "height"),
        (lambda: "np.log(x0)", DataError, "missing or infinite"),
        (lambda: "t ~ x0", ValueError, "right-hand side"),
        (lambda: 3, ValueError, "features must be"),
    ],
)
def test_refusals(make, error, message):
    X, t, _ = datasets.normal(n=100, p=40)
    with pytest.raises(error, match=message):
        BalancingWeights("entropy", features=make()).fit(X, t)


def test_an_exact_kernel_has_a_size_limit():
    X, t, _ = datasets.normal(n=20_000)
    with pytest.raises(DataError, match="above the limit of 10,000"):
        BalancingWeights("kernel", features=Kernel(rank="exact")).fit(X, t)


@pytest.mark.parametrize(
    "block", [Ramps(), Interactions(powers=True), Hermite(), Kernel(rank=30, ranks=True)]
)
def test_a_blocks_short_form_multiplies_as_its_matrix_does(block, monkeypatch):
    sample, rng = read_sample(*datasets.simulated()[:2]), np.random.default_rng(0)
    matrix = block.fit(Reference(sample)).read(sample.covariates, sample.rows)
    monkeypatch.setattr("dowhy_balancing.features.loops.WORTH_COMPILING", 0)
    expansion = block.fit(Reference(sample))
    operator = expansion.operator(sample.covariates, sample.rows)
    left, right = rng.normal(size=(2, len(matrix))), rng.normal(size=(expansion.width, 2))
    assert expansion.compact
    np.testing.assert_allclose(left @ operator, left @ matrix, atol=1e-9)
    np.testing.assert_allclose(operator @ right, matrix @ right, atol=1e-9)
    np.testing.assert_allclose(operator[5:9], matrix[5:9], atol=1e-9)
    np.testing.assert_allclose(
        expansion.spread(sample)[matrix.std(axis=0) > 0], matrix.std(axis=0)[matrix.std(axis=0) > 0]
    )
