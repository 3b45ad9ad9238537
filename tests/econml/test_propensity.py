import numpy as np
import pytest
from econml.dml import LinearDML
from econml.dr import DRLearner, ForestDRLearner, LinearDRLearner, SparseLinearDRLearner
from econml.policy import DRPolicyForest, DRPolicyTree
from sklearn.linear_model import LinearRegression, LogisticRegression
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
    probabilities = BalancingPropensity("calibrated").fit(X, t).predict_proba(X)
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
    assert fitted.models_propensity[0][0].use_ == "weights"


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


def test_as_dmls_treatment_model_it_is_the_conditional_mean():
    X, t, y = datasets.normal(n=1000, strength=1.0)
    ours, logistic = (
        LinearDML(model_t=model, model_y=LinearRegression(), discrete_treatment=True, random_state=0)
        .fit(y, t, W=X)
        .ate()
        for model in (BalancingPropensity(), LogisticRegression(C=1e6, tol=1e-8))
    )
    assert ours == pytest.approx(logistic, abs=1e-3)
    with pytest.raises(ValueError, match="conditional mean"):
        LinearDML(model_t=BalancingPropensity(use="weights"), discrete_treatment=True).fit(y, t, W=X)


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


# The checks use separable classes and want rows that sum to one, so most apply only to the mean.
@parametrize_with_checks(
    [BalancingPropensity(use="mean")],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "Its classes are separable."
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
