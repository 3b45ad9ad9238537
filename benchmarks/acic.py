"""The ATT on the ACIC 2016 competition's sets: `python -m benchmarks.acic FOLDER`.

The folder has `x.csv` with the covariates, and a file for each set with the columns z, y, mu.0 and mu.1.
Errors and lengths are in SDs of the outcome, against the effect on the sample's treated.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from dowhy_balancing import BalancingWeights

from .harness import show


def sets_in(folder):
    X = pd.read_csv(folder / "x.csv")
    for path in sorted(set(folder.glob("*.csv")) - {folder / "x.csv"}):
        table = pd.read_csv(path)
        yield X, table["z"], table["y"], (table["mu.1"] - table["mu.0"])[table["z"] == 1].mean()


def measured(X, t, y, truth):
    fit, rows = BalancingWeights(target="att").fit(X, t), []
    for model in (None, "auto"):
        effect = fit.effect(y, model, scope="sample")
        low, high = effect.conf_int()
        rows.append([(effect.value - truth) / y.std(), low <= truth <= high, (high - low) / y.std()])
    return rows


if __name__ == "__main__":
    found = np.array(Parallel(n_jobs=-1)(delayed(measured)(*each) for each in sets_in(Path(sys.argv[1]))))
    rows = [
        {
            "estimator": name,
            "rmse": np.sqrt(np.mean(errors**2)),
            "coverage": covers.mean(),
            "length": lengths.mean(),
        }
        for name, (errors, covers, lengths) in zip(
            ("weights alone", "augmented"), found.transpose(1, 2, 0), strict=True
        )
    ]
    show(f"{len(found)} sets", rows)
