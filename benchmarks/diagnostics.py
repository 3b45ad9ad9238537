"""The balance test's level and power, agreement with DoubleML's sensitivity analysis, and the table's
speed."""

import sys
import warnings
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from dowhy_balancing import BalancingWeights
from dowhy_balancing.inference.sensitivity import Sensitivity

from . import designs
from .harness import seconds, show


def p_value(design, method, target, seed):
    draw = design(seed)
    return BalancingWeights(method, target).fit(draw.X, draw.t).effect(draw.y).balance_test().p_value


def rejections(runs=100):
    """Entropy weights are the true ones for the ATT under a logistic model, and calibrated ones for the
    ATE."""
    cases = [("Kang-Schafer", designs.kang_schafer, "entropy", target) for target in ("att", "ate")]
    for name, design in [("linear", designs.linear), ("heteroskedastic", designs.heteroskedastic)]:
        cases += [
            (name, design, "entropy", "att"),
            (name, design, "calibrated", "ate"),
            (name, design, "auto", "att"),
        ]
    rows = []
    for name, *case in cases:
        found = np.array(Parallel(n_jobs=-1)(delayed(p_value)(*case, seed) for seed in range(runs)))
        rows.append(
            {"design": name, "method": case[1], "target": case[2], "rejected at 5%": np.mean(found < 0.05)}
        )
    show(f"The balance test, {runs} runs", rows)


def double_ml():
    """Our bounds from DoubleML's own nuisance values, against its bounds."""
    from doubleml import DoubleMLData, DoubleMLIRM
    from sklearn.linear_model import LinearRegression, LogisticRegression

    warnings.simplefilter("ignore")
    draw, rows = designs.heteroskedastic(0), []
    t, y, shares = draw.t, draw.y, np.full(len(draw.t), 1 / len(draw.t))
    for score in ("ATE", "ATTE"):
        data = DoubleMLData.from_arrays(draw.X, y, t)
        peer = (
            DoubleMLIRM(data, LinearRegression(), LogisticRegression(), score=score)
            .fit()
            .sensitivity_analysis(0.04, 0.03)
        )
        low, high, e = (peer.predictions[name].ravel() for name in ("ml_g0", "ml_g1", "ml_m"))
        mass, tilt = (1.0, 1.0) if score == "ATE" else (t / t.mean(), e / t.mean())
        riesz, residuals = tilt * (t / e - (1 - t) / (1 - e)), y - np.where(t, high, low)
        scores = mass * (high - low) + riesz * residuals
        influence = shares * (scores - mass * scores.mean())
        ours = Sensitivity.of(
            scores.mean(), influence, residuals**2, 2 * mass * tilt / (e * (1 - e)) - riesz**2, shares
        )
        theirs = peer.sensitivity_params
        mine = [*ours.bounds(0.04, 0.03), *ours.bounds(0.04, 0.03, level=0.95), ours.robustness_value()]
        expected = [theirs[kind][end][0] for kind in ("theta", "ci") for end in ("lower", "upper")]
        gaps = np.abs(np.subtract(mine, [*expected, theirs["rv"][0]]))
        # DoubleML divides its score by a derivative of −1, so its influence values have the opposite sign.
        flipped = replace(ours, covariance=ours.covariance * np.outer([-1, 1, 1], [-1, 1, 1])).bounds(
            0.04, 0.03, level=0.95
        )
        row = {
            "score": score,
            "bounds": gaps[:2].max(),
            "robustness value": gaps[4],
            "95% bounds": gaps[2:4].max(),
        }
        rows.append(row | {"with its sign": np.abs(np.subtract(flipped, expected[2:])).max()})
    show("Differences from DoubleML", rows)


def speed():
    X, t = designs.timing_data(1_000_000, 50)
    table = seconds(BalancingWeights("entropy", "att").fit(X, t).balance_table)[0]
    sorts = {
        name: seconds(lambda sort=sort: sort(X, axis=0))[0]
        for name, sort in (("sort", np.sort), ("argsort", np.argsort))
    }
    show("Seconds for a balance table at 1,000,000 x 50", [{"table": table, **sorts}])


if __name__ == "__main__":
    parts = {"rejections": rejections, "doubleml": double_ml, "speed": speed}
    for part in sys.argv[1:] or parts:
        parts[part]()
