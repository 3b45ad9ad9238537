"""The deconfounding-scores paper's Table 1 and Figure 2, and our default beside them."""

import sys
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

from dowhy_balancing import DeconfoundingScore
from dowhy_balancing.diagnostics.result import effect_of
from dowhy_balancing.estimation.estimate import Estimate
from dowhy_balancing.estimation.options import Options
from dowhy_balancing.scores.penalised import penalty_grid

from . import designs
from .harness import seconds, show, simulate
from .random_designs import Design
from .score_figures import ALPHA, BETA, SETTINGS, TABLE_1

METHODS = {"IPW": "ipw", "AIPW": "aipw", "Regr": "regression"}
POSITIONS = {"beta": 1.0, "delta": 0.0, "alpha": -1.0}
SWEEP = np.linspace(-1, 1, 21).round(1)


def slopes(shape):
    """Unit slopes of the outcome and of the treatment."""
    if shape == "paper":
        return np.pad(ALPHA, (0, 980)), np.pad(BETA, (0, 980))
    j = np.arange(1, 1001)
    both = {"1/j": 1 / j, "1/sqrt(j)": j**-0.5, "100 equal": 1.0 * (j <= 100)}[shape]
    return both / np.linalg.norm(both), both / np.linalg.norm(both)


def paper_design(seed, setting="low overlap, high SNR", shape="paper", n=500):
    rng, (alpha, beta), (treatment, outcome) = np.random.default_rng(seed), slopes(shape), SETTINGS[setting]
    X = rng.normal(size=(n, 1000))
    t = (rng.random(n) < special.expit(treatment * X @ beta)).astype(int)
    return designs.Draw(X, t, outcome * X @ alpha + rng.normal(size=n), 0.0, 0.0)


def paper_estimates(draw, seed, positions):
    """Every estimator of the paper on one draw. Each of the four indices is fitted once."""
    fits = {
        kind: DeconfoundingScore(-1, "att", kind, kind, False, random_state=seed).fit(draw.X, draw.t, draw.y)
        for kind in ("lasso", "ridge")
    }
    treatments = {kind: fit._indices.treatment for kind, fit in fits.items()}
    found = {}
    for outcome, fit in fits.items():
        for propensity, index in treatments.items():
            fit._indices.treatment = index
            for label, estimator in METHODS.items():
                found[outcome, propensity, label, np.inf] = fit.effect(estimator, "covariates").value
            for score in map(fit.at, positions):
                found |= {
                    (outcome, propensity, label, score.position): score.effect(each).value
                    for label, each in METHODS.items()
                }
    return found


def paper_errors(setting, shape, runs, positions):
    jobs = (
        delayed(paper_estimates)(paper_design(seed, setting, shape), seed, positions) for seed in range(runs)
    )
    return pd.DataFrame(Parallel(n_jobs=-1)(jobs))


def table(runs=100):
    """Each cell's distance from the paper's, in Monte-Carlo errors of the difference. Also draws Figure 2."""
    rows = []
    for column, setting in enumerate(SETTINGS):
        errors = paper_errors(setting, "paper", runs, SWEEP if column == 3 else POSITIONS.values())
        for (outcome, propensity, method), (published, spread) in TABLE_1.items():
            label, _, place = method.partition("-")
            squares = errors[outcome, propensity, label, POSITIONS.get(place, np.inf)] ** 2
            rmse = np.sqrt(squares.mean())
            # The paper rounds to two decimals.
            error = np.sqrt((squares.sem() / (2 * rmse)) ** 2 + spread[column] ** 2 + 0.01**2 / 12)
            cell = {"setting": setting, "models": f"{outcome}/{propensity}", "method": method}
            rows.append(
                cell | {"ours": rmse, "paper": published[column], "z": (rmse - published[column]) / error}
            )
    show("Table 1", rows)
    z = np.abs([row["z"] for row in rows])
    print(
        f"{len(z)} cells: {np.sum(z < 2)} within two errors, {np.sum(z < 3)} within three, largest "
        f"{z.max():.1f}"
    )
    figure(errors)


def figure(errors):
    import matplotlib.pyplot as plt

    models = [(outcome, propensity) for outcome in ("lasso", "ridge") for propensity in ("lasso", "ridge")]
    measures = {"RMSE": np.sqrt((errors**2).mean()), "Absolute bias": errors.mean().abs(), "SD": errors.std()}
    canvas, axes = plt.subplots(3, 4, figsize=(12, 7.5), sharex=True, sharey="row", layout="constrained")
    for row, (measure, values) in zip(axes, measures.items(), strict=True):
        row[0].set_ylabel(measure)
        for ax, pair in zip(row, models, strict=True):
            for label, colour in zip(METHODS, ("#0072B2", "#D55E00", "#009E73"), strict=True):
                ax.plot(
                    SWEEP,
                    [values[(*pair, label, w)] for w in SWEEP],
                    color=colour,
                    label=f"{label} on the score",
                )
                ax.axhline(values[(*pair, label, np.inf)], color=colour, linestyle=":", label=f"{label} on X")
    for top, bottom, pair in zip(axes[0], axes[-1], models, strict=True):
        top.set_title("{} outcome, {} propensity".format(*pair), fontsize=10)
        bottom.set_xlabel("position w")
    canvas.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    canvas.savefig(
        sys.argv[sys.argv.index("--figure") + 1] if "--figure" in sys.argv else "docs/images/scores.png",
        dpi=80,
    )


def default_trial(design, seed):
    draw = design(seed)
    return DeconfoundingScore().fit(draw.X, draw.t, draw.y).effect(), draw.att, draw.unit


def default(runs=200):
    rows = []
    for column, setting in enumerate(SETTINGS):
        best = min(published[column] for published, _ in TABLE_1.values())
        result = simulate(partial(default_trial, partial(paper_design, setting=setting)), runs)
        rows.append({"design": setting, **result, "paper's best": best})
    for shape in ("1/j", "100 equal"):
        errors = paper_errors("low overlap, high SNR", shape, 30, POSITIONS.values())
        result = simulate(partial(default_trial, partial(paper_design, shape=shape)), runs)
        rows.append({"design": shape, **result, "paper's best": np.sqrt((errors**2).mean()).min()})
    for name, design, count in [
        ("1/sqrt(j)", partial(paper_design, shape="1/sqrt(j)"), runs),
        ("wide and curved", designs.wide_curved, runs),
        ("IHDP", designs.ihdp, 40),
        ("ACIC", designs.acic, 10),
        ("Kang-Schafer", designs.kang_schafer, runs),
        ("skewed", designs.skewed, runs),
        ("linear", designs.linear, runs),
    ]:
        rows.append({"design": name, **simulate(partial(default_trial, design), count)})
    show("The default score", rows)


def wide_random(seed):
    """A random design cut to 500 rows, with 600 more columns of noise."""
    design = Design(1000 + seed)
    design.rows = 500
    draw = design.draw(0)
    return replace(draw, X=np.c_[draw.X, np.random.default_rng(seed).normal(size=(500, 600))])


def general_trial(design, seed):
    """The score's weights, with the interval that balancing weights get."""
    draw = design(seed)
    weighting = DeconfoundingScore().fit(draw.X, draw.t, draw.y)._weighting()
    return effect_of(Estimate.of(weighting, draw.y, Options())), draw.att, draw.unit


def intervals(runs=60):
    cases = {
        "wide random": wide_random,
        **{shape: partial(paper_design, shape=shape) for shape in ("1/j", "100 equal", "1/sqrt(j)")},
        **{setting: partial(paper_design, setting=setting) for setting in SETTINGS},
        **{each.__name__: each for each in (designs.wide_curved, designs.kang_schafer, designs.ihdp)},
    }
    rows = [
        {"design": name, "interval": label, **simulate(partial(trial, design), runs)}
        for name, design in cases.items()
        for label, trial in (("as reported", default_trial), ("the weights' alone", general_trial))
    ]
    show("Two intervals for the score", rows)


def speed():
    from sklearn.linear_model import LassoCV, LogisticRegressionCV
    from sklearn.model_selection import PredefinedSplit
    from sklearn.preprocessing import scale

    draw = paper_design(0)
    data, controls = (draw.X, draw.t, draw.y), draw.t == 0
    recipe = partial(DeconfoundingScore(0, "att", "lasso", "lasso", False).fit, *data)
    folds = recipe()._indices.folds

    def scikit_learn():
        X, y = draw.X[controls], draw.y[controls]
        LassoCV(alphas=y.std() * penalty_grid(X, y, False, True), cv=PredefinedSplit(folds[controls])).fit(
            scale(X), y
        )
        strengths = 1 / (0.9 * len(folds) * penalty_grid(draw.X, draw.t, True, True))
        options = {"solver": "liblinear", "scoring": "neg_log_loss", "cv": PredefinedSplit(folds)}
        LogisticRegressionCV(Cs=strengths, l1_ratios=(1.0,), **options).fit(scale(draw.X), draw.t)

    warnings.simplefilter("ignore")
    ours, theirs = seconds(recipe)[0], seconds(scikit_learn)[0]
    row = {"default": seconds(lambda: DeconfoundingScore().fit(*data).effect())[0], "lasso recipe": ours}
    show("Seconds at 500 x 1,000", [row | {"scikit-learn": theirs, "ratio": theirs / ours}])


if __name__ == "__main__":
    parts = {"table": table, "default": default, "intervals": intervals, "speed": speed}
    for part in [each for each in sys.argv[1:] if each in parts] or parts:
        parts[part]()
