"""Table 1 against direct computation, and diagnostics that can disagree with the fit."""

import re

import matplotlib.pyplot as plt
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ks_2samp
from statsmodels.stats.weightstats import DescrStatsW

from dowhy_balancing import BalancingWeights, plots
from dowhy_balancing.progress import progress

RNG = np.random.default_rng(0)
N = 900
X = pd.DataFrame(
    {
        "age": np.where(RNG.random(N) < 0.1, np.nan, RNG.normal(50, 10, N)),
        "cost": RNG.lognormal(2, 1, N),
        "smokes": RNG.integers(2, size=N),
        "site": pd.Series(RNG.choice(["a", "b", "c"], N)).where(RNG.random(N) < 0.9),
        "sex": RNG.choice(["f", "m"], N),
    }
)
T = RNG.binomial(1, expit(X["smokes"] - np.log(X["cost"]) / 4))
SURVEY, EVENT = RNG.uniform(0.5, 3, N), RNG.random(N) < 0.3


def numbers(text):
    return [float(each) for each in re.findall(r"-?\d+\.?\d*", text)]


@pytest.mark.parametrize("t", [T, T + (np.arange(N) % 3 == 0)], ids=["two", "three"])
def test_it_matches_a_direct_computation_with_gaps_and_sampling_weights(t):
    fit = BalancingWeights("stable", tolerance=0.05).fit(X, t, SURVEY)
    table = fit.table_one({"age": "Age", **{arm: f"arm {arm}" for arm in range(3)}}, median=["cost"])
    for when, weights in (("before", SURVEY), ("after", fit.weights_.to_numpy())):
        block = table[f"{when.capitalize()} weighting"]
        for arm in np.unique(t):
            own, w, column = X[t == arm], weights[t == arm] / weights[t == arm].mean(), block[f"arm {arm}"]
            seen = own["age"].notna().to_numpy()
            mean, variance = (
                np.average(own["age"][seen], weights=w[seen]),
                np.cov(own["age"][seen], aweights=w[seen]),
            )
            low, middle, high = DescrStatsW(own["cost"].to_numpy(), w).quantile([0.25, 0.5, 0.75])
            expected = {
                ("Rows", ""): [len(own)],
                ("Effective sample", ""): [w.sum() ** 2 / (w @ w)],
                ("Age", "mean (SD)"): [mean, np.sqrt(variance)],
                ("cost", "median [IQR]"): [middle, low, high],
            }
            for row, chosen in {
                ("Age", "missing, n (%)"): ~seen,
                ("smokes", "n (%)"): own["smokes"] == 1,
                ("site", "b, n (%)"): own["site"] == "b",
                ("site", "missing, n (%)"): own["site"].isna(),
            }.items():
                expected[row] = [w[chosen].sum(), 100 * w[chosen].sum() / w.sum()]
            for row, values in expected.items():
                assert numbers(column[row]) == pytest.approx(values, abs=0.0501), row
        assert block["SMD"][2:].astype(float).to_numpy() == pytest.approx(
            fit.balance_table()[f"smd_{when}"].abs(), abs=0.000501
        )


def test_names_stay_text_in_every_export(tmp_path):
    table = (
        BalancingWeights("entropy").fit(X, T).table_one({"age": "=1+1", "cost": "a_b 5% <i>", 1: "=A1"})[2:]
    )
    assert r"a\_b 5\% <i>" in table.to_latex() and r"n (\%)" in table.to_latex()
    assert "\n{[}x]" in table.rename(index={"smokes": "[x]"}).to_latex()
    assert "&lt;i&gt;" in table.to_html() and "<i>" not in table._repr_html_()
    table.to_excel(tmp_path / "a.xlsx")
    cells = {
        cell.value: cell.data_type
        for row in openpyxl.load_workbook(tmp_path / "a.xlsx").active
        for cell in row
    }
    assert cells["=1+1"] == cells["=A1"] == "s"


def test_each_arm_is_compared_with_a_target_population():
    x, t = pd.DataFrame({"x": RNG.normal(size=N)}), RNG.integers(2, size=N)
    target = pd.DataFrame({"x": RNG.normal(1, 0.5, 300)})
    fit = BalancingWeights("entropy", target).fit(x, t)
    row, arms = fit.balance_table().loc["x"], [x["x"][t == arm] for arm in (1, 0)]
    gaps = [
        (each.mean() - target["x"].mean()) / np.sqrt(np.mean([arm.var() for arm in arms])) for each in arms
    ]
    assert [row["treated_smd_before"], row["control_smd_before"]] == pytest.approx(gaps)
    assert row["smd_before"] == pytest.approx(min(gaps)) and row["target"] == pytest.approx(
        target["x"].mean()
    )
    assert row["ks_before"] == pytest.approx(max(ks_2samp(each, target["x"]).statistic for each in arms))
    assert f"from {-min(gaps):.2g} (x)" in fit.summary().lines["Worst SMD"] and row["ks_after"] > 0.1
    assert numbers(fit.table_one().loc[("x", "mean (SD)"), ("Target", "")]) == pytest.approx(
        [target["x"].mean(), target["x"].std()], abs=0.00501
    )
    points = [each.get_offsets()[0, 0] for each in plots.love_plot(fit, absolute=False).collections]
    assert points == pytest.approx([gaps[0], 0, gaps[1], 0], abs=1e-6)
    assert plots.distribution_plot(fit).get_legend().get_texts()[-1].get_text() == "target"
    plt.close("all")


def test_the_summary_has_the_ks_distance_events_and_capped_weights():
    fit = BalancingWeights("entropy", max_weight=1.4).fit(X, T)
    lines, ks = fit.effect(EVENT).summary().lines, fit.balance_table()["ks_after"]
    assert list(lines).index("Worst KS") == list(lines).index("Worst SMD") + 1
    assert lines["Worst KS"].startswith(f"{ks.max():.2g} ({ks.idxmax()})")
    assert lines["Events"].startswith(f"{EVENT[T == 1].sum()} of {T.sum()} treated")
    assert numbers(lines["At the cap"])[0] == np.isclose(fit.weights_, 1.4).sum() > 0


def test_a_numeric_arm_cannot_be_read_as_a_count():
    line = BalancingWeights("entropy").fit(X, T + EVENT).summary().lines["Effective sample"]
    assert len(re.findall(r"of \d+ with t=\d", line)) == 3


def test_a_ratio_names_its_scale_and_has_a_log_axis():
    effects = BalancingWeights("entropy").fit(X, T).effect_by(EVENT, X["sex"], scale="odds_ratio")
    assert set(effects.to_frame()["scale"]) == {"odds ratio"} == {effects["f"].to_frame().columns.name}
    ax = plots.subgroup_plot(effects)
    assert ax.get_xscale() == "log" and ax.get_xlabel().startswith("Odds ratio")
    plt.close("all")


def test_the_love_plot_has_ks_labels_and_one_row_for_two_levels():
    fit = BalancingWeights("entropy").fit(X, T)
    ax = plots.love_plot(fit, order="data", labels={"age": "Age", "sex": "Sex"})
    names = [each.get_text() for each in ax.get_yticklabels()]
    assert names[0] == "Age" and names[-2:] == ["site_missing", "Sex: m"]
    distances = ax.figure.axes[1].collections[1].get_offsets()[:, 0]
    assert list(distances) == pytest.approx(list(fit.balance_table()["ks_after"].drop("sex_f")))
    plt.close("all")


def test_legends_stay_inside_their_panels():
    fit, (figure, panels) = BalancingWeights("entropy").fit(X, T), plt.subplots(2, 2, figsize=(9, 6))
    draws = (plots.love_plot, plots.weight_plot, plots.distribution_plot, plots.overlap_plot)
    for draw, ax in zip(draws, panels.flat, strict=True):
        draw(fit, ax=ax)
    figure.draw_without_rendering()
    for ax in panels.flat:
        assert all(
            ax.get_window_extent().contains(*each) for each in ax.get_legend().get_window_extent().corners()
        )
    plt.close("all")


def test_a_progress_bar_stays_out_of_a_log(capsys, monkeypatch):
    monkeypatch.setattr("dowhy_balancing.progress.DELAY", 0)
    assert list(progress(range(3), "work")) == [0, 1, 2] and capsys.readouterr().err == ""


def test_the_overlap_plot_reaches_rows_that_have_no_counterpart():
    x = np.r_[RNG.normal(9, 0.3, 40), RNG.normal(size=5000)]
    t = (x > 6) | (RNG.random(len(x)) < expit(0.4 * x))
    treated, control = (
        each.get_xdata().max() for each in plots.overlap_plot(BalancingWeights("logistic").fit(x, t)).lines
    )
    assert treated > 0.95 and control < 0.9
    plt.close("all")
