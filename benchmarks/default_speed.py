"""Seconds for the default with its interval, and for the augmented estimate, beside DoubleML."""

import numpy as np

from dowhy_balancing import BalancingWeights

from . import designs
from .accuracy import double_ml
from .harness import seconds, show


def curved(rows):
    X, t = designs.timing_data(rows, 50)
    y = t + X[:, :5].sum(axis=1) + X[:, 0] * X[:, 2] + np.random.default_rng(0).normal(size=rows)
    return designs.Draw(X, t, y, 1.0, 1.0)


def timed(name, draw):
    row, model = {"data": name}, BalancingWeights(target="att")
    row["fit"], fit = seconds(lambda: model.fit(draw.X, draw.t))
    for label, outcome_model in (("interval", None), ("augmented", "auto")):
        row[label] = seconds(lambda each=outcome_model: fit.effect(draw.y, each), budget=1.0)[0]
    if len(draw.y) <= 100_000:
        row["DoubleML"] = seconds(lambda: double_ml(draw), budget=1.0)[0]
    return row


if __name__ == "__main__":
    cases = {f"ACIC {seed}": designs.acic(seed) for seed in (0, 4)}
    cases |= {f"{rows:,} x 50": curved(rows) for rows in (100_000, 1_000_000)}
    timed("warm", curved(12_000))
    show("Seconds", [timed(*case) for case in cases.items()])
