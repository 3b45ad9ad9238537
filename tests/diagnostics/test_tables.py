import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dowhy_balancing import BalancingWeights, DataError, DeconfoundingScore, balance_table, progress
from dowhy_balancing.features import Interactions
from tests import datasets
from tests.peer_figures import COBALT, Case
from tests.test_peers import tolerance_mapping


@pytest.mark.parametrize("name", COBALT)
def test_cobalts_tables(name):
    data, method = name.split(", ")
    X, t, _ = getattr(datasets, data)()
    case = Case(data, method, "ate" if data == "nhefs" else "att", 0, 0, tolerance=0.1, scale="raw_binary")
    tolerance = tolerance_mapping(case, X, t) if method == "stable" else None
    table = BalancingWeights(method, case.target, tolerance=tolerance).fit(X, t).balance_table()
    columns = [
        f"{measure}_{when}" for measure in ("smd", "variance_ratio", "ks") for when in ("before", "after")
    ]
    expected = pd.DataFrame(COBALT[name], columns, dtype=float).T
    assert (table.loc[expected.index, columns] - expected).abs().max(axis=None) < 1e-8
    assert np.isfinite(table).all(axis=None)


def test_other_weights_stand_beside_ours():
    X, t, _ = datasets.simulated()
    counts = 1 + (X["age"] > 45) * (1 - t)
    table = BalancingWeights().fit(X, t).balance_table(compare={"ipw": counts})
    repeated = X.loc[X.index.repeat(counts), "age"].groupby(t)
    assert table.loc["age", "ks_ipw"] == pytest.approx(
        stats.ks_2samp(repeated.get_group(0), repeated.get_group(1)).statistic
    )
    np.testing.assert_allclose(table["smd_ipw"], balance_table(X, t, counts)["smd_after"])
    with pytest.raises(DataError, match="give an arm no weight"):
        balance_table(X, t, t)


def test_terms_and_columns_that_were_not_balanced():
    X, t, y = datasets.simulated()
    fit = BalancingWeights("entropy", "att").fit(X, t)
    squares = X["age"] ** 2
    gap = squares[t == 1].mean() - np.average(squares[t == 0], weights=fit.weights_[t == 0])
    assert fit.balance_table("I(age**2)").loc["I(age ** 2)", "smd_after"] == pytest.approx(
        gap / squares[t == 1].std()
    )
    assert fit.balance_table(y).loc["outcome", "smd_after"] == pytest.approx(
        fit.effect(y).value / y[t == 1].std()
    )
    assert fit.balance_table(Interactions()).index.is_unique


def test_by_subgroup():
    X, t, _ = datasets.simulated()
    fit, rows = BalancingWeights().fit(X, t), X["region"] == "west"
    expected = balance_table(X[rows], t[rows], fit.weights_[rows]).loc["age"]
    np.testing.assert_allclose(fit.balance_table(by=X["region"]).loc[("west", "age")], expected)


def test_correlations_for_a_dose():
    X, _, y = datasets.simulated()
    assert BalancingWeights().fit(X, y / 9 + np.sin(X.index)).balance_table().loc[
        "age", "corr_before"
    ] == pytest.approx(X["age"].corr(y / 9 + np.sin(X.index)))


def test_the_weights_summary():
    X, t, _ = datasets.nsw_cps()
    row = BalancingWeights("entropy", "att").fit(X, t).weights_summary().loc["control"]
    assert row["effective_size"] == pytest.approx(417.6773497)
    assert row["largest_weight"] == pytest.approx(0.005484755537 * 15992)
    assert row["overlap_divergence"] == pytest.approx(15992 / 417.6773497)
    assert "black" in row["costliest"]


@pytest.mark.parametrize("target", ["att", "ate"])
def test_a_score_has_the_weights_that_its_regression_implies(target):
    X, t, y = datasets.simulated()
    expected = BalancingWeights("regression", target).fit(X, t)
    score = DeconfoundingScore(target=target).fit(X, t, y)
    assert score.balance_table()["smd_after"].abs().max() < 1e-8
    assert score.weights_summary()["effective_size"].tolist() == pytest.approx(
        expected.weights_summary()["effective_size"].tolist(), rel=0.05
    )


def test_names_stay_text_in_html():
    X, t, y = datasets.simulated()
    name = "<script>alert(1)</script>"
    X = X.rename(columns={"age": name})
    fit = BalancingWeights().fit(X, t)
    effect = fit.effect(y)
    groups = fit.effect_by(y, X["urban"].map({True: name, False: "b"}).rename(name))
    for result in (effect, fit.summary(), groups, effect.omitted_variable(benchmarks=[name])):
        assert "<script>" not in result._repr_html_()
        assert "&lt;script&gt;" in result._repr_html_()


def test_progress_shows_only_on_long_work(capsys, monkeypatch):
    X, t, y = datasets.normal(n=200)
    fit = BalancingWeights("entropy").fit(X, t)
    fit.effect(y, variance="bootstrap", draws=10)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    fit.effect(y, "auto", variance="bootstrap", draws=10)
    fit.path(X, t, tolerances=3)
    shown = capsys.readouterr().err
    assert all(label in shown for label in ("Bootstrap", "Cross-fitting", "Path"))
