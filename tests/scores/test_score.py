import pickle
from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.preprocessing import scale

from benchmarks import designs
from benchmarks.scores import paper_design
from dowhy_balancing import DataError, DeconfoundingScore
from dowhy_balancing.econml import DeconfoundedDML, DeconfoundedDRLearner
from dowhy_balancing.scores.penalised import fit_path
from tests import datasets
from tests.dowhy.helpers import modelled
from tests.test_invariance import CHANGES

METHOD = "backdoor.deconfounding_score"


@pytest.mark.parametrize("p", [20, 150])
@pytest.mark.parametrize(
    ("logistic", "lasso", "peer"),
    [
        (False, True, Lasso(0.05, tol=1e-10, max_iter=10**5)),
        (False, False, Ridge(0.05 * 100)),
        (True, False, LogisticRegression(C=1 / (0.05 * 100), tol=1e-10, max_iter=1000)),
    ],
)
def test_penalised_fits_are_scikit_learns(logistic, lasso, peer, p):
    X, t, y = datasets.normal(n=100, p=p)
    X, y = scale(X), 1.0 * t if logistic else scale(y)
    found = fit_path(X, y, np.geomspace(0.5, 0.05, 10), logistic, lasso, goal=1e-11)[-1]
    np.testing.assert_allclose(found[1:], np.ravel(clone(peer).fit(X, y).coef_), atol=1e-3)


def test_the_logistic_lasso_meets_its_optimality_conditions():
    X, t, _ = datasets.normal(n=200, p=300, strength=1.0)
    found = fit_path(scale(X), 1.0 * t, np.geomspace(0.3, 0.03, 10), True, True, goal=1e-11)[-1]
    pull = (t - 1 / (1 + np.exp(-found[0] - scale(X) @ found[1:]))) @ scale(X) / 200
    active = found[1:] != 0
    np.testing.assert_allclose(pull[active], 0.03 * np.sign(found[1:][active]), atol=1e-4)
    assert np.abs(pull[~active]).max() < 0.0301


def test_with_few_covariates_the_default_is_regression_on_all_of_them():
    X, t, y = datasets.normal()
    model = sm.OLS(y[t == 0], sm.add_constant(X[t == 0])).fit(cov_type="HC2")
    gaps = y[t == 1] - model.predict(sm.add_constant(X[t == 1]))
    mean = np.r_[1, X[t == 1].mean(axis=0)]
    effect = DeconfoundingScore().fit(X, t, y).effect()
    assert effect.value == pytest.approx(gaps.mean())
    assert effect.std_error == pytest.approx(
        np.sqrt(mean @ model.cov_params() @ mean + gaps.var(ddof=1) / len(gaps)), rel=0.02
    )


@pytest.mark.parametrize("target", ["att", "atc", "ate"])
def test_the_default_covers_in_high_dimensions(target):
    hits = []
    for seed in range(40):
        X, t, y = datasets.normal(seed, n=400, p=500)
        effect = DeconfoundingScore(target=target).fit(X, t, y + 2 * t * X[:, 20]).effect()
        hits.append(effect.conf_int()[0] < 1 < effect.conf_int()[1])
    assert np.mean(hits) >= 0.87
    assert effect.std_error < 0.3


def test_the_default_holds_up_with_a_hundred_equal_coefficients():
    errors = [
        DeconfoundingScore().fit(d.X, d.t, d.y).effect().value
        for d in (paper_design(seed, shape="100 equal") for seed in range(5))
    ]
    assert np.sqrt(np.mean(np.square(errors))) < 0.8


@pytest.mark.parametrize("target", ["att", "atc", "ate"])
@pytest.mark.parametrize("estimator", ["regression", "ipw", "aipw", "balancing"])
@pytest.mark.parametrize("position", [-1, 0, 1])
def test_every_score_deconfounds_correlated_covariates(position, estimator, target):
    rng = np.random.default_rng(0)
    X = (
        rng.normal(size=(20_000, 5))
        @ np.linalg.cholesky(0.7 ** np.abs(np.arange(5) - np.arange(5)[:, None])).T
    )
    t = rng.random(len(X)) < 1 / (1 + np.exp(-0.7 * X[:, 0] + 0.3 * X[:, 4]))
    y = t + X[:, 1] + X[:, 2] + rng.normal(size=len(X))
    assert DeconfoundingScore(position, target).fit(X, t, y).effect(estimator).value == pytest.approx(
        1, abs=0.07
    )


@pytest.mark.parametrize("change", CHANGES[:3])
def test_whitened_scores_ignore_units_and_order(change):
    data = datasets.simulated()
    data = data[0].drop(columns="region"), *data[1:]
    one, other = (
        DeconfoundingScore(0).fit(*each).effect().value
        for each in (data, change(*data, np.random.default_rng(0)))
    )
    assert other == pytest.approx(one, abs=1e-5)


@pytest.mark.parametrize(
    "models", [("lasso", "lasso"), ("ridge", "ridge"), (LinearRegression(), LogisticRegression())]
)
@pytest.mark.parametrize("whiten", [True, False])
def test_other_indices_give_estimates_and_no_interval(models, whiten):
    X, t, y = datasets.normal(n=2000, p=8)
    score = DeconfoundingScore(0, "att", *models, whiten).fit(X, t, y)
    effect = pickle.loads(pickle.dumps(score)).effect("aipw")
    assert effect.value == pytest.approx(1, abs=0.4)
    assert score.transform(X[:5]).shape == (5, 1)
    assert "no valid interval" in repr(effect)
    for ask in (effect.conf_int, lambda: effect.std_error, lambda: effect.p_value, effect.to_frame):
        with pytest.raises(ValueError, match="position=-1"):
            ask()


def test_transform_is_the_linear_index_of_coef():
    X, t, y = datasets.normal()
    score = DeconfoundingScore(0.5, "ate").fit(3 * X + 5, t, y)
    np.testing.assert_allclose(score.transform(3 * X + 5), 3 * (X - X.mean(axis=0)) @ score.coef_, atol=1e-10)
    np.testing.assert_allclose(score.transform(3 * X + 5).std(axis=0), 1)


@pytest.mark.parametrize("whiten", [True, False])
@pytest.mark.parametrize("estimator", ["regression", "ipw", "aipw", "balancing"])
def test_with_no_index_the_estimate_is_the_difference_in_means(whiten, estimator):
    X, t, y = datasets.normal()
    empty = Lasso(1e3), Lasso(1e3)
    effect = DeconfoundingScore(0, "att", *empty, whiten).fit(X, t, y).effect(estimator)
    assert effect.value == pytest.approx(y[t == 1].mean() - y[t == 0].mean())


def test_degenerate_shapes():
    X, t, y = datasets.normal(p=2)
    assert DeconfoundingScore(0).fit(X[:, :1], t, y).effect().value == pytest.approx(
        DeconfoundingScore().fit(X[:, :1], t, y).effect().value
    )
    assert DeconfoundingScore().fit(X[:, :0], t, y).effect().value == pytest.approx(
        y[t == 1].mean() - y[t == 0].mean()
    )
    assert DeconfoundingScore().fit(X, t, 0 * y + 3).effect().value == pytest.approx(0)
    with pytest.raises(DataError, match="three or more covariates"):
        DeconfoundingScore(0).fit(X, t, y)
    with pytest.raises(ValueError, match="linear models"):
        DeconfoundingScore(outcome_model=RandomForestRegressor(2)).fit(X, t, y)
    with pytest.raises(ValueError, match="between -1 and 1"):
        DeconfoundingScore(2).fit(X, t, y)


def test_the_sweep():
    X, t, y = datasets.normal(n=4000, p=12)
    sweep = DeconfoundingScore().fit(X, t, y).sweep([-1, 0, 1])
    assert sweep["divergence"].is_monotonic_increasing
    assert sweep["bias_bound"].idxmax() == 1
    assert (sweep["bias"].abs() <= sweep["bias_bound"] + 1e-12).all()


def test_through_dowhy():
    model, estimand = modelled()
    estimate = model.estimate_effect(estimand, METHOD, target_units="att", confidence_intervals=True)
    assert estimate.get_confidence_intervals() == pytest.approx(
        DeconfoundingScore().fit(*datasets.simulated()).effect().conf_int()
    )
    placebo = model.refute_estimate(
        estimand, estimate, "placebo_treatment_refuter", num_simulations=10, random_seed=0
    )
    assert abs(placebo.new_effect) < 0.15
    assert "Mean value" in str(model.estimate_effect(estimand, METHOD, method_params={"position": 0}))
    for kind in (True, "bootstrap"):
        with pytest.raises(ValueError, match="no valid interval"):
            model.estimate_effect(estimand, METHOD, confidence_intervals=kind, method_params={"position": 0})


@pytest.mark.parametrize("learner", [DeconfoundedDRLearner, DeconfoundedDML])
def test_econml_learners_fit_a_score_in_each_fold_and_refuse_intervals(learner):
    W, t, y = datasets.normal(n=800, p=300)
    X = W[:, 20:21]
    fitted = clone(learner()).fit(
        y + t * X[:, 0], t, X=X, W=W[:, :20] if learner is DeconfoundedDML else np.delete(W, 20, 1)
    )
    assert fitted.effect([[0.0], [1.0]]) == pytest.approx([1, 2], abs=0.35)
    assert [len(each.model_score._sample) for each in fitted.models_nuisance_[0]] == [640] * 5
    for ask in (
        lambda: fitted.ate_interval(X),
        lambda: fitted.effect_inference(X),
        fitted.summary,
        lambda: learner().fit(y, t, W=W, inference="bootstrap"),
    ):
        with pytest.raises(ValueError, match="no valid interval"):
            ask()


def test_the_interval_prices_the_curvature_that_a_linear_index_misses():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    t = rng.random(3000) < 0.2 + 0.5 * (np.abs(X[:, 0]) > 1)
    effect = DeconfoundingScore().fit(X, t, t + np.abs(X[:, 0]) + X[:, 1] + rng.normal(size=3000)).effect()
    assert effect.value > 1.3
    assert effect.bias == pytest.approx(effect.value - 1, abs=0.15)
    assert effect.conf_int(0.99)[0] < 1


@pytest.mark.parametrize(
    "design",
    [
        partial(paper_design, shape="1/j"),
        partial(paper_design, shape="1/sqrt(j)"),
        designs.wide_curved,
        designs.kang_schafer,
    ],
)
def test_the_interval_covers_where_the_score_is_biased(design):
    effects = [DeconfoundingScore().fit(d.X, d.t, d.y).effect() for d in map(design, range(500, 520))]
    values = np.array([effect.value for effect in effects])
    assert abs(values.mean()) > values.std()
    assert sum(effect.p_value > 0.05 for effect in effects) >= 17
