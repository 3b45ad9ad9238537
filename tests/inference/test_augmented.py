import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks import designs
from dowhy_balancing import BalancingWeights, DataError
from dowhy_balancing.estimation.folds import draw_folds
from tests import datasets
from tests.test_invariance import CHANGES


class Known(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return X["x0"].to_numpy() ** 2


class Memoriser(RegressorMixin, BaseEstimator):
    """Zero, unless it is asked about a row that it was fitted on."""

    def fit(self, X, y):
        self.seen_ = set(X["x0"])
        return self

    def predict(self, X):
        return 1e6 * X["x0"].isin(self.seen_).to_numpy()


def test_it_is_equation_9():
    X, t, y = datasets.normal()
    fit = BalancingWeights("entropy", "att").fit(X, t)
    m = X[:, 0] ** 2
    correction = m[t == 1].mean() - np.average(m[t == 0], weights=fit.weights_[t == 0])
    assert fit.effect(y, Known()).value == pytest.approx(fit.effect(y).value - correction)


def test_no_row_is_predicted_by_a_model_that_saw_it():
    X, t, y = datasets.normal()
    fit = BalancingWeights().fit(X, t)
    assert fit.effect(y, Memoriser(), repeats=2).value == pytest.approx(fit.effect(y).value)


def test_it_removes_the_bias_of_a_tolerance():
    X, t, y = datasets.normal(n=4000)
    fit = BalancingWeights("stable", tolerance=0.2).fit(X, t)
    effect = fit.effect(y, LinearRegression())
    assert fit.effect(y).value > 1.5
    assert abs(effect.value - 1) < 3 * effect.std_error < 0.12


def test_a_useless_model_costs_little():
    X, t, y = datasets.normal(n=2000)
    fit = BalancingWeights("entropy").fit(X, t)
    assert fit.effect(y, DummyRegressor()).std_error < 1.05 * fit.effect(y).std_error


def test_the_default_model_improves_on_the_weights_where_the_outcome_is_rough():
    draw = designs.rough(0, n=4000)
    fit = BalancingWeights(target="att").fit(draw.X, draw.t)
    assert abs(fit.effect(draw.y, "auto").value) < abs(fit.effect(draw.y).value) / 2


def test_a_classifier_gives_probabilities_and_needs_two_classes():
    X, t, y = datasets.normal(n=2000)
    fit = BalancingWeights("stable", tolerance=0.3).fit(X, t)
    events = y - t > 0
    assert fit.effect(events).value > 0.1
    assert abs(fit.effect(events, LogisticRegression()).value) < 0.04
    with pytest.raises(DataError, match="two values"):
        fit.effect(y, LogisticRegression())


def test_a_pipeline_sees_the_categories():
    X, t, y = datasets.simulated()
    encoder = make_column_transformer((OneHotEncoder(drop="first"), ["region"]), remainder="passthrough")
    fit = BalancingWeights("entropy", tolerance=0.1).fit(X, t)
    assert fit.effect(y, make_pipeline(encoder, LinearRegression())).value == pytest.approx(
        fit.effect(y, LinearRegression()).value, abs=1e-3
    )


def test_results_repeat_and_leave_the_global_state_and_the_model_alone():
    X, t, y = datasets.normal(n=200)
    fit, forest = BalancingWeights("entropy").fit(X, t), RandomForestRegressor(5)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    values = [
        fit.effect(y, forest, **options).value
        for options in ({}, {"n_jobs": 2}, {"random_state": 1}, {"repeats": 3})
    ]
    assert values[0] == values[1]
    assert len(set(values)) == 3
    assert not hasattr(forest, "estimators_")
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize("change", CHANGES)
def test_same_data_same_answer(change):
    X, t, y = datasets.simulated()
    data = X, t, y + 3 * (X["age"] > 45) * X["urban"]
    one, other = (
        BalancingWeights().fit(X, t).effect(y, "auto")
        for X, t, y in (data, change(*data, np.random.default_rng(0)))
    )
    assert abs(other.value - one.value) < 0.02 * one.std_error
    assert pickle.loads(pickle.dumps(one)).conf_int() == one.conf_int()


def test_folds_share_out_each_arm_and_keep_clusters_whole():
    arms, order = np.repeat([0, 1], [93, 10]), np.arange(103)
    folds = draw_folds(order, arms, None, 5, np.random.default_rng(0))
    assert np.bincount(folds[arms == 1]).tolist() == [2] * 5
    clustered = draw_folds(order, arms, order % 17, 5, np.random.default_rng(0))
    assert all(len(set(clustered[order % 17 == each])) == 1 for each in range(17))
