"""Categories in X and W mean the same through every call."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from dowhy_balancing import DataError
from dowhy_balancing.econml import BalancingPropensity, DeconfoundedDML, DeconfoundedDRLearner, RieszDML


def study(levels):
    rng = np.random.default_rng(1)
    codes, w = rng.integers(len(levels), size=1200), rng.normal(size=(1200, 1))
    effects = np.array([1.0, 4.0, 2.0])[: len(levels)]
    T = rng.binomial(1, expit(w[:, 0] / 2))
    Y = effects[codes] * T + w[:, 0] + rng.normal(size=1200) / 2
    return Y, T, pd.DataFrame({"group": pd.Categorical.from_codes(codes, levels)}), w, effects


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("levels", [[1, 2], ["0", "1"], ["f", "m"], [1, 2, 3], ["a", "b", "c"]], ids=str)
def test_a_category_in_x_as_a_frame_an_array_and_for_shap(levels, wrapped):
    Y, T, X, W, effects = study(levels)
    est = (RieszDML().dowhy if wrapped else RieszDML()).fit(Y, T, X=X, W=W)
    rows = pd.DataFrame({"group": pd.Categorical(levels)})
    assert np.ravel(est.effect(rows)) == pytest.approx(effects, abs=0.2)
    assert np.ravel(est.effect([[levels[0]]])) == pytest.approx(effects[:1], abs=0.2)
    assert np.ravel(est.ate(X)) == pytest.approx([effects.mean()], abs=0.2)
    ((explained,),) = (each.values() for each in est.shap_values(X[:20]).values())
    total = explained.base_values + explained.values.sum(axis=1)
    assert total == pytest.approx(np.ravel(est.effect(X[:20])))


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("learner", [DeconfoundedDML, DeconfoundedDRLearner])
def test_the_deconfounded_learners_do_not_read_codes_as_amounts(learner, wrapped):
    rng = np.random.default_rng(2)
    codes = rng.integers(5, size=1500)
    shift = np.array([0, 2, -2, 2, -1.0])[codes]
    T = rng.binomial(1, expit(0.6 * shift))
    Y, W = T + shift + rng.normal(size=1500), pd.DataFrame({"c": pd.Categorical(codes)})
    est = learner().dowhy if wrapped else learner()
    assert np.ravel(est.fit(Y, T, W=W).ate()) == pytest.approx([1], abs=0.2)
    with pytest.raises(DataError, match="'c'.*get_dummies"):
        est.fit(Y, T, X=W, W=shift[:, None])


def test_a_constant_feature_leaves_the_intercept_whole():
    Y, T, _, W, _ = study([1])
    est = RieszDML(featurizer=PolynomialFeatures(1)).fit(Y, T, X=W)
    assert est.intercept_ == pytest.approx(RieszDML().fit(Y, T, X=W).intercept_)


def test_a_pipeline_as_the_final_model_gets_the_sampling_weights():
    Y, T, _, W, _ = study([1, 2])
    found = [
        RieszDML(model_final=model).fit(Y, T, X=W, sample_weight=1 + (Y > 2)).effect(W[:5])
        for model in (LinearRegression(), make_pipeline(StandardScaler(), LinearRegression()))
    ]
    assert found[0] == pytest.approx(found[1])


@pytest.mark.parametrize("method", ["auto", "calibrated"])
def test_a_rare_treatment_has_distinct_propensities_that_add_up(method):
    rng = np.random.default_rng(3)
    z = rng.normal(size=(4000, 1))
    t = rng.binomial(1, expit(3 * z[:, 0] - 6))
    chances = BalancingPropensity(method).fit(z, t).predict_proba(z)[:, 1]
    assert len(np.unique(chances)) == len(t)
    assert chances.sum() == pytest.approx(t.sum(), rel=0.1)
