"""Draws the pictures beside this file, on the data of `examples/nhefs.py`. `report.png` is a screenshot."""

from pathlib import Path

import matplotlib.pyplot as plt
from causaldata import nhefs_complete

from dowhy_balancing import BalancingWeights, DeconfoundingScore, plots
from dowhy_balancing.estimands import DoseResponse

data = nhefs_complete.load_pandas().data.astype({"sex": int, "race": int})
X = data[["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]]
t, y = data["qsmk"], data["wt82_71"]
fit, smokers = BalancingWeights().fit(X, t), t == 0
curve = BalancingWeights(target=DoseResponse()).fit(X[smokers], data.loc[smokers, "smkintensity82_71"])

for name, subject in {
    "love_plot": fit,
    "overlap_plot": fit,
    "weight_plot": fit,
    "distribution_plot": fit,
    "sensitivity_plot": fit.effect(y).omitted_variable(benchmarks=["age", "smokeintensity"]),
    "subgroup_plot": fit.effect_by(y, data["age"], bins=4),
    "path_plot": BalancingWeights("entropy").path(X, t),
    "sweep_plot": DeconfoundingScore().fit(X, t, y).sweep(),
    "dose_response_plot": curve.effect(y[smokers]),
}.items():
    getattr(plots, name)(subject).figure.savefig(Path(__file__).with_name(f"{name}.png"), dpi=90)
    plt.close()
