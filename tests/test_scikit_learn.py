"""The estimators keep scikit-learn's conventions.

Most of scikit-learn's checks call `fit(X, y)` with an arbitrary `y`, which is no treatment. Those
that never fit are run as they are, and the others are restated here on data that have one.
"""

import copy
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted

from dowhy_balancing import BalancingRiesz, BalancingWeights, DeconfoundingScore
from dowhy_balancing.econml import BalancingPropensity, DeconfoundedDML, DeconfoundedDRLearner, RieszDML
from dowhy_balancing.features import Means

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", "c"])
t = (X["a"].to_numpy() + rng.logistic(size=200) > 0).astype(int)
y = 2 * t + X["a"].to_numpy() + rng.normal(size=200)

#: With parameters that `fit` could change in place, where an estimator has any.
TEMPLATES = [
    BalancingWeights("entropy", features=[Means()], tolerance={"a": 0.01}),
    BalancingRiesz("entropy", features=[Means()]),
    DeconfoundingScore(outcome_model=LinearRegression()),
    BalancingPropensity("calibrated", features=[Means()]),
    RieszDML(LinearRegression(), BalancingWeights("entropy"), cv=2),
    DeconfoundedDML(DeconfoundingScore(), model_y=LinearRegression(), cv=2),
    DeconfoundedDRLearner(DeconfoundingScore(), model_regression=LinearRegression(), cv=2),
]
LEARNERS = (RieszDML, DeconfoundedDML, DeconfoundedDRLearner)
CHECKS = [
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_get_params_invariance",
    "check_mixin_order",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_set_params",
    "check_valid_tag_types",
]


@pytest.fixture(params=TEMPLATES, ids=lambda template: type(template).__name__)
def estimator(request):
    return clone(request.param)


def fit(estimator, X=X):
    if isinstance(estimator, LEARNERS):
        return estimator.fit(y, t, W=X)
    return estimator.fit(X, t, y) if isinstance(estimator, DeconfoundingScore) else estimator.fit(X, t)


def output(estimator, X=X):
    if isinstance(estimator, LEARNERS):
        return estimator.effect()
    if isinstance(estimator, BalancingPropensity):
        return estimator.predict_proba(X)
    if isinstance(estimator, DeconfoundingScore):
        return estimator.transform(X)
    if isinstance(estimator, BalancingRiesz):
        return estimator.predict(X, t)
    return estimator.effect(y, variance="sandwich").value


@pytest.mark.parametrize("check", CHECKS)
def test_scikit_learns_own_check(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, type(estimator)())


def test_repr_names_the_class_before_and_after_a_fit(estimator):
    before = repr(estimator)
    assert before.startswith(f"{type(estimator).__name__}(")
    assert repr(fit(estimator)) == before


def test_use_before_fit_is_refused(estimator):
    with pytest.raises(NotFittedError):
        check_is_fitted(estimator)
    with pytest.raises(NotFittedError):
        output(estimator)


@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.parametrize("method", ["ate", "const_marginal_effect"])
def test_a_learner_has_no_effect_before_fit(kind, method):
    with pytest.raises(NotFittedError):
        getattr(kind(), method)()


def test_a_score_has_no_names_before_fit():
    with pytest.raises(NotFittedError):
        DeconfoundingScore().get_feature_names_out()


def test_fit_returns_self_and_a_clone_is_unfitted(estimator):
    assert fit(estimator) is estimator
    check_is_fitted(estimator)
    with pytest.raises(NotFittedError):
        check_is_fitted(clone(estimator))


def test_fit_changes_neither_parameters_nor_data(estimator):
    given, data = estimator.get_params(deep=False), X.copy()
    before = copy.deepcopy(given)
    for name, value in fit(estimator, data).get_params(deep=False).items():
        assert value is given[name], name
        assert joblib.hash(value) == joblib.hash(before[name]), name
    pd.testing.assert_frame_equal(data, X)


def test_a_second_fit_forgets_the_first(estimator):
    expected = output(fit(clone(estimator)))
    np.testing.assert_allclose(output(fit(fit(estimator, X[["a", "b"]] ** 3))), expected)


def test_pickle_keeps_the_fit(estimator):
    saved = pickle.loads(pickle.dumps(fit(estimator)))
    np.testing.assert_allclose(output(saved), output(estimator))


def test_features_in_describe_the_last_fit(estimator):
    assert not hasattr(estimator, "n_features_in_")
    fit(estimator)
    assert estimator.n_features_in_ == 3
    assert estimator.feature_names_in_.dtype == object
    assert list(estimator.feature_names_in_) == ["a", "b", "c"]

    if "tolerance" in estimator.get_params():
        estimator.set_params(tolerance=None)  # An array has no column "a".
    fit(estimator, X.to_numpy()[:, :2])
    assert estimator.n_features_in_ == 2
    assert not hasattr(estimator, "feature_names_in_")


@pytest.mark.parametrize("kind", [BalancingRiesz, BalancingPropensity, DeconfoundingScore])
def test_new_rows_need_the_columns_of_the_fit(kind):
    (template,) = (each for each in TEMPLATES if type(each) is kind)
    with pytest.raises(ValueError, match=r"\bc\b"):
        output(fit(clone(template)), X[["a", "b"]])
