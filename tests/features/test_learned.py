"""Features and regressions that choose their own terms."""

import numpy as np
import pandas as pd
import pytest

from dowhy_balancing import BalancingWeights
from dowhy_balancing.features import AdaptiveSplines, Means, Trees
from dowhy_balancing.learners.regression import cross_fit
from dowhy_balancing.learners.terms import stepwise

RNG = np.random.default_rng(0)


def study(rows):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {"age": rng.uniform(20, 80, rows), "dose": -rng.lognormal(size=rows), "z": rng.normal(size=rows)}
    )
    return X, rng.random(rows) < 0.25 + 0.5 * (X["age"].between(40, 50) | (X["dose"] < -2) & (X["z"] > 0))


@pytest.mark.parametrize("rows", [3000, 25_000])
def test_each_node_is_the_rule_that_names_it(rows):
    X, t = study(rows)
    fit = BalancingWeights("entropy", "att", features=Trees(count=6, tolerance=2e-3)).fit(X, t)
    rules = fit.duals_["feature"]
    assert len(rules) > 10
    for inside in map(X.eval, rules):
        assert np.average(inside[~t], weights=fit.weights_[~t]) == pytest.approx(inside[t].mean(), abs=2.5e-3)


@pytest.mark.parametrize("block", [Trees, AdaptiveSplines])
def test_a_pocket_is_balanced_and_noise_gives_no_feature(block):
    X, t = study(4000)
    model, pocket = (
        BalancingWeights("entropy", "att", features=[Means(), block(penalty=2.0)]),
        X["age"].between(40, 50),
    )
    assert np.average(pocket[~t], weights=model.fit(X, t).weights_[~t]) == pytest.approx(
        pocket[t].mean(), abs=0.03
    )
    assert len(model.fit(X, np.random.default_rng(0).permutation(t)).duals_) == 3


def test_learned_features_do_not_depend_on_layout_or_units():
    X, t = study(3000)
    one = BalancingWeights().fit(X, t).weights_
    other = BalancingWeights().fit((X * [-12, 1e-6, 3] + [5, 0, 1e4]).iloc[::-1, ::-1], t[::-1]).weights_
    np.testing.assert_allclose(other.sort_index(), one, rtol=1e-4)


def test_stepwise_regression_keeps_the_true_columns_with_their_least_squares_slopes():
    X = np.c_[np.ones(500), RNG.normal(size=(500, 8))]
    y = X[:, [0, 3, 7]] @ [1, 2, -1] + RNG.normal(size=500)
    whole = np.c_[X, y]
    kept, slopes = stepwise(whole.T @ whole, 3, 1, np.full(9, 12.0), 500.0)
    assert list(kept) == [0, 3, 7]
    np.testing.assert_allclose(slopes, np.linalg.lstsq(X[:, kept], y)[0])


@pytest.mark.parametrize(
    "truth",
    [
        lambda x: x.sum(axis=0),
        lambda x: x[0] * x[1] * x[2],
        lambda x: 3.0 * (x[0] > 0.3) * (x[1] < 0),
        lambda x: 3.0 * (x[0] > 0.6 * x[1]),
        lambda x: np.exp(x.sum(axis=0) / 3),
    ],
)
def test_the_regression_recovers_a_shape(truth):
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2, 6, 4000))
    fit = cross_fit(x, truth(x) + rng.normal(size=4000) / 2, np.ones(4000), np.arange(4000) % 2, 2)[0]
    assert np.mean((fit.predict(new) - truth(new)) ** 2) < 0.05 * truth(new).var()


def test_learned_terms_that_nearly_coincide_do_not_swell_the_interval():
    from causaldata import cps_mixtape, nsw_mixtape

    treated = nsw_mixtape.load_pandas().data.query("treat == 1")
    data = pd.concat(
        [treated, cps_mixtape.load_pandas().data.sample(4000, random_state=0)], ignore_index=True
    )
    fit = BalancingWeights(target="att").fit(data.drop(columns=["data_id", "treat", "re78"]), data["treat"])
    assert fit.effect(data["re78"]).std_error < 2.5 * fit.effect(data["re78"], variance="sandwich").std_error
