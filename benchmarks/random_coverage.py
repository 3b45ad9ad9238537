"""Coverage and width on random designs: `python -m benchmarks.random_coverage FIRST COUNT RUNS`.

Seeds below 1,000 were looked at while the defaults were chosen. The reported ones start at 1,000.
"""

import sys

import pandas as pd
from scipy.stats import foldnorm

from dowhy_balancing import BalanceError, BalancingWeights

from .random_designs import Design

ESTIMATORS = {"auto": ("auto", None), "augmented": ("auto", "auto"), "entropy": ("entropy", None)}


def runs_of(seed, runs):
    design, target = Design(seed), ("att", "ate")[seed // 6 % 2]
    size = (
        "under 1,000 rows"
        if design.rows < 1000
        else "1,000 to 5,000 rows"
        if design.rows < 5000
        else "over 5,000 rows"
    )
    kinds = {"seed": seed, "shape": design.shape, "noise": design.noise, "size": size, "target": target}
    for draw in map(design.draw, range(runs)):
        fits, truth = {}, getattr(draw, target)
        for name, (method, model) in ESTIMATORS.items():
            try:
                fits[method] = fits.get(method) or BalancingWeights(method, target).fit(draw.X, draw.t)
            except BalanceError:
                yield {**kinds, "estimator": name}
                continue
            effect = fits[method].effect(draw.y, model)
            low, high = effect.conf_int()
            yield {
                **kinds,
                "estimator": name,
                "error": effect.value - truth,
                "covers": float(low <= truth <= high),
                "length": high - low,
            }


def summarised(runs):
    """Width is over that of a normal interval with the design's true RMSE or, under bias, the least fixed
    one."""
    by_design = runs.groupby(["estimator", "seed"])
    least = by_design["error"].transform(lambda errors: _least_half_width(errors.mean(), errors.std()))
    runs = runs.assign(width=runs["length"] / 2 / least, refused=runs["error"].isna(), all="all")
    tables = [
        runs.groupby([kind, "estimator"]).agg(
            coverage=("covers", "mean"), width=("width", "median"), refused=("refused", "mean")
        )
        for kind in ("all", "shape", "noise", "size", "target")
    ]
    return pd.concat(tables).unstack(sort=False).swaplevel(axis=1).sort_index(axis=1).round(3)


def _least_half_width(bias, spread):
    return foldnorm.ppf(0.95, abs(bias) / spread, scale=spread)


if __name__ == "__main__":
    first, count, runs = map(int, sys.argv[1:4])
    table = pd.DataFrame(row for seed in range(first, first + count) for row in runs_of(seed, runs))
    print(summarised(table).to_string())
    print(table.groupby(["estimator", "seed"])["covers"].mean().nsmallest(8).to_string())
