"""What the benchmarks share: running seeds in parallel, timing, and printing tables."""

import os
import platform
import time
import tracemalloc

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from dowhy_balancing import BalanceError, DataError


def simulate(trial, runs):
    """Summarise `trial(seed)`, which returns an effect with `value` and `conf_int`, the truth and a unit."""

    def row(seed):
        try:
            effect, truth, unit = trial(seed)
        except BalanceError:
            return None
        low, high = effect.conf_int(0.95)
        return (effect.value - truth) / unit, low <= truth <= high, (high - low) / 2 / unit

    rows = [each for each in Parallel(n_jobs=-1)(delayed(row)(seed) for seed in range(runs)) if each]
    errors, covered, reach = np.array(rows, dtype=float).reshape(-1, 3).T
    if not rows:
        return {"runs": runs, "refused": runs}
    return {
        "runs": runs,
        "refused": runs - len(rows),
        "bias": errors.mean(),
        "rmse": np.sqrt(np.mean(errors**2)),
        "coverage": covered.mean(),
        # One means as narrow as an interval of fixed width could be and still cover 95%.
        "width/needed": reach.mean() / np.quantile(np.abs(errors), 0.95),
    }


def simulate_each(trial, runs, first=0):
    """The same for a `trial` that returns several effects by name, each with its truth. A table's rows must
    all cover."""

    def rows(seed):
        try:
            found = trial(seed)
        except (BalanceError, DataError):
            return []
        tables = {
            name: each if isinstance(each, pd.DataFrame) else each.to_frame()
            for name, (each, _) in found.items()
        }
        return [
            (
                name,
                np.mean(table["estimate"] - truth),
                ((table["lower"] <= truth) & (truth <= table["upper"])).all(),
                np.mean(table["upper"] - table["lower"]) / 2,
            )
            for (name, table), (_, truth) in zip(tables.items(), found.values(), strict=True)
        ]

    found = Parallel(n_jobs=-1)(delayed(rows)(seed) for seed in range(first, first + runs))
    table = pd.DataFrame(
        [row for each in found for row in each], columns=["name", "error", "covered", "reach"]
    )
    return [
        {
            "estimate": name,
            "runs": runs,
            "refused": runs - len(own),
            "bias": own["error"].mean(),
            "rmse": np.sqrt(np.mean(own["error"] ** 2)),
            "coverage": own["covered"].mean(),
            "width/needed": own["reach"].mean() / own["error"].abs().quantile(0.95),
        }
        for name, own in table.groupby("name", sort=False)
    ]


def seconds(call, budget=2.0):
    """The least time of `call` over as many runs as fit in `budget` seconds, and its last result."""
    times, began = [], time.perf_counter()
    while not times or (time.perf_counter() - began < budget and len(times) < 500):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def show(title, rows):
    print(f"\n{title} ({platform.machine()}, {os.cpu_count()} cores)")
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format, na_rep=""), flush=True)
