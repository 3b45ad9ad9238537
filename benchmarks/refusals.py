"""Times a refusal, with its explanation, beside a successful fit of the same size."""

import numpy as np
import pandas as pd
from scipy.special import expit

from dowhy_balancing import BalanceError, BalancingWeights

from .harness import seconds


def arms(rows: int, width: int, strength: float) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, width))
    return X, rng.random(rows) < expit(strength * X.sum(axis=1) / np.sqrt(width))


def one_sided(rows: int, width: int, strength: float) -> tuple[np.ndarray, np.ndarray]:
    """One covariate separates the arms, where `strength` is large."""
    X, t = arms(rows, width, 0.3)
    X[:, 0] += t * strength / 2
    return X, t


def dose(rows: int, levels: int, strength: float) -> tuple[pd.DataFrame, np.ndarray]:
    """A skewed dose that a category all but fixes, where `strength` is large."""
    rng = np.random.default_rng(0)
    level, X = rng.integers(levels, size=rows), pd.DataFrame(rng.normal(size=(rows, 5))).add_prefix("x")
    log_dose = (strength * rng.normal(size=levels)[level] + rng.normal(size=rows)) / np.hypot(1, strength)
    return X.assign(site=pd.Categorical(level)), np.exp(log_dose)


def refused(fit: BalancingWeights, X: object, t: object) -> bool:
    try:
        fit.fit(X, t)
    except BalanceError:
        return True
    return False


def main() -> None:
    print("| Data | Method | Target | Fit, s | Refusal, s | Ratio |\n|---|---|---|---|---|---|")
    for design, rows, width in [
        (arms, 2000, 10),
        (arms, 10_000, 100),
        (arms, 5000, 1000),
        (one_sided, 100_000, 50),
        (one_sided, 20_000, 500),
        (dose, 10_000, 180),
    ]:
        for method, target in [("entropy", "ate"), ("entropy", "att"), ("auto", "ate")]:
            if design is dose and target == "att":
                continue
            fit, easy, hard = (
                BalancingWeights(method, target),
                design(rows, width, 0.2),
                design(rows, width, 40),
            )
            times, outcomes = zip(
                *[seconds(lambda fit=fit, data=data: refused(fit, *data), 0.5) for data in (easy, hard)],
                strict=True,
            )
            if outcomes == (False, True):
                name = f"{design.__name__.replace('_', '-')}, {rows:,} × {width:,}"
                figures = f"{times[0]:.2g} | {times[1]:.2g} | {times[1] / times[0]:.1f}"
                print(f"| {name} | `{method}` | {target.upper()} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
