"""Root mean squared error of the ATT."""

import os
import sys
import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np

from dowhy_balancing import BalancingWeights
from dowhy_balancing.features import Kernel
from dowhy_balancing.methods import METHODS

from . import designs
from .harness import seconds, show, simulate

#: Design, seeds, and the RMSE that the default must reach.
CASES = [
    ("Kang-Schafer", designs.kang_schafer, 40, 1.55),
    ("IHDP", designs.ihdp, 40, 0.14),
    ("rough", designs.rough, 40, 0.055),
    ("quadratic", designs.quadratic, 40, 0.055),
    ("linear", designs.linear, 60, 0.093),
]


def weighted(design, method, seed):
    draw = design(seed)
    return BalancingWeights(method, "att").fit(draw.X, draw.t).effect(draw.y), draw.att, draw.unit


def default():
    rows = [
        {"design": name, "method": method, **simulate(partial(weighted, design, method), runs)}
        | {"target": target if method == "auto" else None}
        for name, design, runs, target in CASES
        for method in ("auto", "entropy")
    ]
    show("Accuracy of the ATT", rows)


def augmented_fit(draw):
    return BalancingWeights(target="att").fit(draw.X, draw.t).effect(draw.y, outcome_model="auto")


def double_ml(draw, score="ATTE", threads=-1):
    """DoubleML's interactive model with LightGBM, in the shape of an `Effect`."""
    from doubleml import DoubleMLData, DoubleMLIRM
    from lightgbm import LGBMClassifier, LGBMRegressor

    warnings.simplefilter("ignore")
    np.random.seed(0)  # noqa: NPY002 (DoubleML draws its folds from the global state)
    trees = {"n_estimators": 200, "num_leaves": 8, "learning_rate": 0.05, "verbose": -1}
    trees["n_jobs"] = int(os.environ.get("OMP_NUM_THREADS", threads))  # joblib sets this in its workers.
    data = DoubleMLData.from_arrays(draw.X, draw.y, draw.t)
    fit = DoubleMLIRM(data, LGBMRegressor(**trees), LGBMClassifier(**trees), score=score).fit()
    return SimpleNamespace(value=fit.coef[0], conf_int=lambda level: fit.confint(level=level).iloc[0])


def on_design(estimator, design, seed):
    draw = design(seed)
    return estimator(draw), draw.att, draw.unit


def augmented():
    rows = []
    for (name, design, runs, _), target in zip(CASES, (0.9, 0.14, 0.035, 0.06, 0.095), strict=True):
        for label, estimator in (("augmented", augmented_fit), ("DoubleML", double_ml)):
            result = simulate(partial(on_design, estimator, design), runs)
            # The peer is timed with one thread and with all, and the faster counts.
            settings = [{"threads": 1}, {}] if estimator is double_ml else [{}]
            taken = min(seconds(partial(estimator, design(0), **each))[0] for each in settings)
            rows.append({"design": name, "method": label, **result, "seconds": taken, "target": target})
    show("Accuracy of the augmented ATT", rows)


def methods():
    cases = [("Kang-Schafer", designs.kang_schafer), ("linear", designs.linear), ("skewed", designs.skewed)]
    rows = [
        {"design": name, "method": method, **simulate(partial(weighted, design, method), 40)}
        for name, design in cases
        for method in METHODS
    ]
    show("Accuracy of the ATT by method", rows)
    wide = [
        {"method": each, **simulate(partial(weighted, designs.wide, each), 100)} for each in ("auto", "lasso")
    ]
    show("500 rows and 1,000 covariates", wide)


def low_rank():
    """How far the estimate moves, in its standard errors, when landmarks stand in for the exact kernel."""
    rows = []
    for kind, penalty in [("gaussian", 0.1), ("energy", 5e-5)]:
        for name, design in [("Kang-Schafer", designs.kang_schafer), ("linear", designs.linear)]:
            shifts = []
            for draw in (design(seed, n=4000) for seed in range(5)):
                blocks = [Kernel(kind, rank) for rank in ("exact", 1000, 500)]
                fits = [BalancingWeights("stable", "att", features=each, penalty=penalty) for each in blocks]
                exact, *others = (fit.fit(draw.X, draw.t).effect(draw.y) for fit in fits)
                shifts.append([(each.value - exact.value) / exact.std_error for each in others])
            larger, smaller = np.sqrt(np.mean(np.square(shifts), axis=0))
            rows.append({"kernel": kind, "design": name, "rank 1000": larger, "rank 500": smaller})
    show("Error of low-rank kernels at 4,000 rows", rows)


PARTS = {"default": default, "augmented": augmented, "methods": methods, "low-rank": low_rank}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
