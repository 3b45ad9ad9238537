import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from benchmarks import designs
from dowhy_balancing import BalancingWeights, DataError, methods
from tests import datasets
from tests.dowhy.helpers import METHOD, modelled


def test_with_no_covariates_the_sandwich_is_that_of_least_squares():
    draw, clusters = designs.clustered(0, 40)
    expected = sm.OLS(draw.y, sm.add_constant(draw.t)).fit(
        cov_type="cluster", cov_kwds={"groups": clusters, "use_correction": False}
    )
    effect = (
        BalancingWeights("entropy")
        .fit(draw.X[:, :0], draw.t)
        .effect(draw.y, cluster=clusters, variance="sandwich")
    )
    assert effect.std_error == pytest.approx(expected.bse[1] * np.sqrt(40 / 39))  # R's factor for clusters.


def test_intervals_cover_with_thirty_clusters():
    hits = []
    for seed in range(200):
        draw, clusters = designs.clustered(seed, 30)
        fit = BalancingWeights("entropy").fit(draw.X, draw.t)
        hits.append(
            [
                low < 1 < high
                for low, high in (fit.effect(draw.y, cluster=each).conf_int() for each in (clusters, None))
            ]
        )
    clustered, ignored = np.mean(hits, axis=0)
    assert 0.92 <= clustered <= 0.98
    assert ignored < 0.85


@pytest.mark.parametrize("by_cluster", [False, True])
@pytest.mark.parametrize("options", [{"method": "entropy"}, {"method": "cbps"}, {"target": "att"}])
def test_the_bootstrap_agrees_with_the_analytic_error(options, by_cluster):
    draw, clusters = designs.clustered(1, 60)
    fit, cluster = BalancingWeights(**options).fit(draw.X, draw.t), clusters if by_cluster else None
    analytic, drawn = (
        fit.effect(draw.y, cluster=cluster, variance=each, draws=100) for each in ("auto", "bootstrap")
    )
    assert drawn.value == analytic.value
    assert 0 < abs(drawn.std_error / analytic.std_error - 1) < 0.25


def test_the_bootstrap_warm_starts_and_is_the_same_in_parallel(monkeypatch):
    X, t, y = datasets.normal()
    fit = BalancingWeights("entropy", "att").fit(X, t)
    parallel = fit.effect(y, variance="bootstrap", draws=40, n_jobs=2)
    starts, solve = [], methods.solve
    monkeypatch.setattr(
        methods, "solve", lambda problem, start, *rest: starts.append(start) or solve(problem, start, *rest)
    )
    assert fit.effect(y, variance="bootstrap", draws=40).std_error == pytest.approx(parallel.std_error)
    assert len(starts) == 40
    assert all(start is not None for start in starts)


def test_several_outcomes_share_one_set_of_weights():
    X, t, y = datasets.simulated()
    fit = BalancingWeights("entropy").fit(X, t)
    effects = fit.effect(pd.DataFrame({"level": y, "high": y > 3}))
    assert effects["high"].conf_int() == fit.effect(y > 3).conf_int()
    assert list(effects.to_frame().index) == ["level", "high"]


def test_clusters_through_dowhy_and_their_errors():
    X, t, y = datasets.simulated()
    school = pd.Series([f"s{i // 10}" for i in X.index], name="school")
    model, estimand = modelled(X.join(school), t, y, common_causes=list(X))
    fit = BalancingWeights().fit(X, t)
    estimate = model.estimate_effect(estimand, METHOD, method_params={"cluster": "school"})
    assert estimate.get_confidence_intervals() == pytest.approx(fit.effect(y, cluster=school).conf_int())
    with pytest.raises(DataError, match="'school' is missing in 1"):
        fit.effect(y, cluster=school.where(X.index > 0))
    with pytest.raises(DataError, match="whole arm in one cluster"):
        fit.effect(y, cluster=t)
