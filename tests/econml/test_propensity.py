import numpy as np
import pandas as pd
import pytest
from econml.dml import LinearDML
from econml.dr import DRLearner, ForestDRLearner, LinearDRLearner, SparseLinearDRLearner
from econml.policy import DRPolicyForest, DRPolicyTree
from joblib import parallel_config
from scipy.special import expit
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from dowhy_balancing.econml import BalancingPropensity
from tests import datasets
from tests.dowhy.helpers import modelled


def three_arms(n=1500):
    X, t, y = datasets.normal(n=n)
    third = np.random.default_rng(1).random(n) < 0.3
    return X, np.where(third, 2, t), np.where(third, y - t - 1, y)


def test_each_arms_inverse_probabilities_balance_it():
    X, t, _ = three_arms()
    probabilities = BalancingPropensity("calibrated", use="weights").fit(X, t).predict_proba(X)
    for arm in range(3):
        np.testing.assert_allclose(
            ((t == arm) / probabilities[:, arm]) @ np.c_[X, t * 0 + 1], [*X.sum(axis=0), len(t)], atol=1e-4
        )


def test_far_rows_get_no_more_than_the_largest_weight():
    X, t, _ = datasets.normal()
    model = BalancingPropensity().fit(X, t)
    assert model.predict_proba(-50 * np.ones((1, 4)))[0, 1] == pytest.approx(
        model.predict_proba(X[t == 1])[:, 1].min()
    )


@pytest.mark.parametrize("learner", [DRLearner, LinearDRLearner, SparseLinearDRLearner, ForestDRLearner])
def test_it_drops_into_the_doubly_robust_learners(learner):
    X, t, y = three_arms()
    fitted = learner(
        model_propensity=BalancingPropensity(), model_regression=LinearRegression(), random_state=0
    )
    fitted.fit(y, t, X=X[:, :1], W=X[:, 1:], groups=np.arange(len(t)) // 3)
    assert fitted.const_marginal_effect(X[:, :1]).mean(axis=0) == pytest.approx([1, -1], abs=0.2)


@pytest.mark.parametrize("learner", [DRPolicyTree, DRPolicyForest])
def test_it_drops_into_the_policy_learners(learner):
    X, t, y = three_arms()
    policy = learner(
        model_propensity=BalancingPropensity(),
        model_regression=LinearRegression(),
        max_depth=1,
        random_state=0,
    )
    assert np.mean(policy.fit(y, t, X=X).predict(X) == 1) > 0.95


def curved(n=4000):
    rng = np.random.default_rng(0)
    W = rng.normal(size=(n, 4))
    chance = expit(W[:, 0] + W[:, 1] / 2 + (W[:, 2] ** 2 - 1) / 2)
    t = (rng.random(n) < chance).astype(int)
    return W, t, 3 * W[:, 0] + 2 * W[:, 1] + 2 * W[:, 2] ** 2 + t + rng.normal(size=n), chance


def test_it_follows_a_curved_confounder_in_every_slot():
    W, t, y, _ = curved()
    wrapped = make_pipeline(
        StandardScaler(), VotingClassifier([("ours", BalancingPropensity())], voting="soft", n_jobs=2)
    )
    with parallel_config("threading"):
        for learner in (
            LinearDML(model_t=wrapped, model_y=LinearRegression(), discrete_treatment=True, random_state=0),
            LinearDRLearner(
                model_propensity=BalancingPropensity(), model_regression=LinearRegression(), random_state=0
            ),
        ):
            low, high = learner.fit(y, t, W=W).ate_interval()
            assert low < 1 < high and abs(learner.ate() - 1) < 0.3
    model, estimand = modelled(
        pd.DataFrame(W, columns=list("abcd")),
        pd.Series(t == 1, name="t"),
        pd.Series(y, name="y"),
        common_causes=list("abcd"),
    )
    options = {"propensity_score_model": BalancingPropensity(), "min_ps_score": 0.001, "max_ps_score": 0.999}
    assert model.estimate_effect(
        estimand, "backdoor.propensity_score_weighting", method_params=options
    ).value == pytest.approx(1, abs=0.5)


def test_its_probabilities_are_coherent_and_near_the_truth():
    W, t, _, chance = curved()
    ours, linear = (
        np.abs(each.fit(W, t).predict_proba(W)[:, 1] - chance).mean()
        for each in (BalancingPropensity(), LogisticRegression())
    )
    assert ours < 0.7 * linear
    X, t, _ = three_arms()
    found = BalancingPropensity(max_weight=3).fit(X, t).predict_proba(5 * X)
    assert (
        found.sum(axis=1) == pytest.approx(1)
        and (found.min(axis=0) >= np.bincount(t) / len(t) / 3 - 1e-12).all()
    )


def test_signed_weights_are_refused():
    with pytest.raises(ValueError, match="negative"):
        BalancingPropensity("minimax").fit(*datasets.normal()[:2])


def test_through_dowhys_econml_adapter():
    X, t, y = datasets.simulated()
    model, estimand = modelled(
        X.drop(columns="region"), t, y, common_causes=["age", "urban"], effect_modifiers=["income"]
    )
    settings = {
        "model_propensity": BalancingPropensity(),
        "model_regression": LinearRegression(),
        "random_state": 0,
    }
    estimate = model.estimate_effect(
        estimand,
        "backdoor.econml.dr.LinearDRLearner",
        method_params={"init_params": settings, "fit_params": {}},
    )
    assert estimate.value == pytest.approx(2, abs=0.4)


@parametrize_with_checks(
    [BalancingPropensity()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": (
            "Its penalty is by effective size, and not by total weight."
        )
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
