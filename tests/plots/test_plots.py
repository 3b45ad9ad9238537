import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from dowhy_balancing import BalancingWeights, DeconfoundingScore, plots
from dowhy_balancing.estimands import DoseResponse
from tests import datasets
from tests.diagnostics.test_robustness import ESTIMATORS
from tests.dowhy.helpers import modelled
from tests.estimands.test_estimands import dosed

BROKEN_FORMULA = r"_pay in $\nonsense{$"


@pytest.fixture(autouse=True)
def never_shown(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("A plot called show."))
    yield
    plt.close("all")


def test_the_love_plot_draws_the_table():
    fit = BalancingWeights().fit(*datasets.simulated()[:2])
    ax, before = plots.love_plot(fit), fit.balance_table()["smd_before"].abs().sort_values(ascending=False)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(before.index)
    np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 0], before)


@pytest.mark.parametrize("own_axes", [False, True])
def test_a_hundred_long_names_do_not_overlap_or_leave_the_figure(own_axes):
    X, t, _ = datasets.normal(n=1000, p=100)
    X = pd.DataFrame(X).add_prefix("a covariate whose name goes on and on for far too long, number ")
    ax = plots.love_plot(
        BalancingWeights("entropy").fit(X, t), plt.subplots(layout="constrained")[1] if own_axes else None
    )
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert all(upper.y0 >= lower.y1 for upper, lower in zip(boxes, boxes[1:], strict=False))
    assert min(box.x0 for box in boxes) >= 0
    assert ("of 100" in ax.get_xlabel()) == own_axes


def test_every_plot_takes_an_axes_and_keeps_names_as_text():
    X, t, y = datasets.simulated()
    X = X.rename(columns={"age": BROKEN_FORMULA}).replace({"region": {"west": BROKEN_FORMULA}})
    fit = BalancingWeights().fit(X, t)
    calls = [
        (plots.love_plot, fit.balance_table(compare={BROKEN_FORMULA: t * 0 + 1})),
        (plots.weight_plot, fit),
        (lambda fit, ax: plots.distribution_plot(fit, BROKEN_FORMULA, ax), fit),
        (lambda fit, ax: plots.distribution_plot(fit, "region", ax), fit),
        (plots.path_plot, fit.path(X, t, penalties=4)),
        (plots.subgroup_plot, fit.effect_by(y, X["region"].rename(BROKEN_FORMULA))),
        (plots.sensitivity_plot, fit.effect(y).omitted_variable(benchmarks=[BROKEN_FORMULA])),
        (plots.sweep_plot, DeconfoundingScore().fit(X, t, y).sweep([-1, 0, 1])),
        (
            plots.dose_response_plot,
            BalancingWeights(target=DoseResponse([0, 1])).fit(*dosed(400)[:2]).effect(dosed(400)[2]),
        ),
    ]
    for plot, subject in calls:
        ax = plt.subplots()[1]
        assert plot(subject, ax=ax) is ax
        ax.figure.canvas.draw()
        assert ax.has_data()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_interpreters(name):
    model, estimand = modelled()
    estimate = model.estimate_effect(estimand, f"backdoor.{name}")
    for interpreter in ("love_plot", "weight_plot", "distribution_plot"):
        ax = plt.subplots()[1]
        estimate.interpret(method_name=interpreter, ax=ax)
        assert ax.has_data()
